"""What a job makes of several spotters, of no labels, of our own files, and of odd names."""

import json
import os
import shutil
from functools import partial

import pytest

from boxadjuster import InputError, refine_dataset
from boxadjuster.jobs import log
from boxadjuster.jobs.log import read_log
from boxadjuster_client.formats import LabelFile
from drawing import EXAMPLES, row
from outs import LOG, SIGNS, WORDS, contents, edit, lay_out, rough, texts


@pytest.fixture
def run(refiner):
    return partial(refine_dataset, refiner=refiner)


def test_other_spotters_boxes_follow_as_hints_and_become_rows(run, tmp_path):
    images, labels, out = lay_out(tmp_path, names="ab")
    (labels / "res_a.txt").write_text(row(rough("a")[0]))
    (person := tmp_path / "gt_a.txt").write_text(row(rough("a")[1], "###"))
    coco = lay_out(tmp_path / "coco", "coco", "b")[1]
    assert not run(images, labels, out, also=[person, coco], text="trusted").errors
    assert [[(b.spotter, b.text_mode, b.text or "", b.score) for b in r.boxes] for r in read_log(out / LOG)] == [
        [(None, None, "", None), (1, "hint", "", None)],
        [(None, None, "", None)] * 2 + [(2, "hint", "", 0.9)] * 2,
    ]
    assert texts(out) == [*WORDS["a"], *WORDS["b"]]


def test_another_spotter_that_does_not_fit_is_named(run, tmp_path):
    images, labels, out = lay_out(tmp_path, names="ab")
    with pytest.raises(InputError, match=r"--also .*no label names an image"):
        run(images, labels, out, also=lay_out(tmp_path / "c", names="c")[1])
    other = lay_out(tmp_path / "coco", "coco", "b")[1] / "instances.json"
    with pytest.raises(InputError, match="overwrite the input file"):
        run(images, labels, other.parent, also=other, to="coco", overwrite=True)
    edit(other, '"width": 240', '"width": 480')
    assert "the labels are for 480 x 130" in run(images, labels, out, also=other).errors[0]


def test_without_labels_words_are_sought_in_every_image(run, tmp_path):
    images, _, out = lay_out(tmp_path, names="ab")
    summary = run(images, None, out)
    assert sorted(contents(out)) == [LOG, "gt_a.txt", "gt_b.txt"] and "background" not in str(summary)
    assert {(r.options.find, r.options.unit, len(r.boxes)) for r in read_log(out / LOG)} == {(True, "word", 0)}
    assert texts(out) == [*WORDS["a"], *WORDS["b"]] and summary.counts["found"] == 4


def test_without_labels_two_images_of_one_name_are_not_mixed(run, tmp_path):
    images, _, out = lay_out(tmp_path, names="a")
    SIGNS["b"][0].save(images / "a.jpg")
    assert "already written to gt_a.txt" in run(images, None, out).errors[0]
    assert not run(images, None, out, to="coco").errors


@pytest.fixture(scope="module")
def doubtful(refiner, tmp_path_factory):
    """Thresholds at which the examples have kept rows with and without reliable text."""
    out = tmp_path_factory.mktemp("doubtful")
    job = EXAMPLES / "images/signs_1.jpg", EXAMPLES / "boxes/res_signs_1.txt"
    counts = refine_dataset(*job, out, refiner=refiner).counts
    assert counts["keep"] > counts["reliable"] > 0
    return job, out


def kept(out):
    return [box for record in read_log(out / LOG) for box in record.result.boxes if box.verdict == "keep"]


@pytest.mark.parametrize("to", [None, "icdar2013", "totaltext", "cvat", "abcnet", "label-studio"])
@pytest.mark.parametrize("ledger", [True, False])
def test_our_own_files_keep_their_flags_when_read_again(run, doubtful, tmp_path, to, ledger):
    (images, labels), first = doubtful
    out = shutil.copytree(first, tmp_path / "out")
    (out / labels.name).unlink()
    run(images, labels, out, to=to)
    if not ledger:
        shutil.rmtree(out / ".boxadjuster")
    run(images, out, again := tmp_path / "again", text="trusted")
    (record,) = read_log(again / LOG)
    doubted = [box.text for box in record.boxes if (box.text_mode, box.text_reliable) == ("check", False)]
    assert doubted == [box.text for box in kept(out) if not box.text_reliable]
    assert sum(box.text_reliable for box in kept(again)) <= sum(box.text_reliable for box in kept(out))


def test_a_row_that_a_person_changed_loses_its_flag(run, doubtful, tmp_path):
    (images, labels), first = doubtful
    out = shutil.copytree(first, tmp_path / "out")
    doubted = [box.text for box in kept(out) if not box.text_reliable]
    edit(out / labels.name, f",{doubted[0]}\n", ",mine\n")
    run(images, out / labels.name, tmp_path / "again")
    (record,) = read_log(tmp_path / "again" / LOG)
    assert [box.text for box in record.boxes if box.text_reliable is False] == [t for t in doubted if t != doubted[0]]


def test_labels_under_out_are_not_taken_for_its_own(run, doubtful, tmp_path):
    images, _ = doubtful[0]
    truth = shutil.copytree(doubtful[1], tmp_path / "truth", ignore=shutil.ignore_patterns("*boxadjuster*"))
    assert [run(images, truth, tmp_path, to="coco").counts["reused"] for _ in range(2)] == [0, 1]


def test_only_reliable_ignores_the_other_rows_without_a_model_run(run, doubtful, tmp_path):
    job, first = doubtful
    out = shutil.copytree(first, tmp_path / "out")
    assert run(*job, out, only_reliable=True).counts["reused"] == 1
    assert [text for text in texts(out) if text != "###"] == [box.text for box in kept(first) if box.text_reliable]
    assert len(texts(out)) == len(texts(first))
    assert run(*job, out).counts["reused"] == 1 and contents(out) == contents(first)


@pytest.mark.parametrize("name", ["a\tb", "a\nb", os.fsdecode(b"caf\xe9"), "a\u2028b"], ids=ascii)
@pytest.mark.parametrize("to", [None, "coco", "paddleocr", "cvat", "doctr", "label-studio", "labelme"])
def test_an_odd_name_breaks_nothing(run, tmp_path, name, to):
    images, labels, out = lay_out(tmp_path, names="ab")
    (images / "a.png").rename(images / f"{name}.png")
    (labels / "res_a.txt").rename(labels / f"res_{name}.txt")
    refused = (to == "paddleocr" and name != "a\u2028b") or (to in {"cvat", "label-studio"} and "caf" in name)
    for reused in (0, 2 - refused):
        summary = run(images, labels, out, to=to, crops=True, report=out / "r.html")
        assert ["cannot hold" in error for error in summary.errors] == [True] * refused
        assert (summary.counts["reused"], summary.counts["crops"]) == (reused, 4 - 2 * refused) and str(
            summary
        ).encode()
    assert len([json.loads(line) for line in (out / LOG).read_bytes().splitlines()]) == 2 - refused
    if to != "doctr":
        assert run(images, out, tmp_path / "again").counts["keep"] == 4 - 2 * refused


@pytest.mark.parametrize("field", ["text", "id", "note"])
def test_a_lone_surrogate_in_a_label_file_breaks_nothing(run, tmp_path, field):
    images, labels, out = lay_out(tmp_path, "coco", "ab")
    document = json.loads((labels / "instances.json").read_text())
    document["annotations"][0][field] = "x\ud83d"
    (labels / "instances.json").write_text(json.dumps(document))
    summary = run(images, labels, out)
    assert "".join(summary.errors).isprintable() and (summary.errors or summary.counts["images"] == 2)
    if field == "note":
        assert json.loads((out / "instances.json").read_text("utf-8"))["annotations"][0]["note"] == "x\ud83d"


def test_a_file_is_read_once_and_an_image_decoded_once_for_crops_and_report(run, tmp_path, monkeypatch):
    calls = []
    for owner, name in ((LabelFile, "pages"), (log, "decode")):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, real=real, name=name, **k: calls.append(name) or real(*a, **k))
    job = lay_out(tmp_path, "coco")
    run(*job, crops=True, report=tmp_path / "r.html", val=0.5)
    assert calls == ["pages"] + ["decode"] * 3
