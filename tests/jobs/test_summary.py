"""The summary counts what the label files hold, and names the cause when labels and images do not go together."""

from functools import partial

import pytest

from boxadjuster import Box, Options, RefinedBox, Result, refine_dataset
from boxadjuster.jobs.diagnosis import Diagnosis
from boxadjuster.jobs.log import Entry
from boxadjuster.jobs.summary import Summary
from boxadjuster.refinement.verdicts import OFF_PATTERN
from boxadjuster_client.store import Record
from drawing import MARKET, rectangle, row
from outs import SIGNS, WORDS, contents, edit, lay_out, regions, rough


@pytest.fixture
def run(refiner):
    return partial(refine_dataset, refiner=refiner)


@pytest.mark.parametrize("options", [{}, {"only_reliable": True}, {"keep_above": 1}, {"min_quality": 0.7}])
def test_the_counts_are_those_of_the_label_files(run, tmp_path, options):
    images, labels, out = lay_out(tmp_path, names="abcd")
    odd = row(rectangle(150, 10, 230, 40)) + row(rectangle(5, 5, 9, 9), "###") + "nan,1,2,3,4,5,6,7\n"
    (labels / "res_a.txt").write_text(row(rough("a")[0]) + odd)
    (labels / "res_d.txt").write_text("")
    run(images, labels, out, to="mmocr")
    edit(out / "textspotting_train.json", "GARDEN", "mine")
    (images / "c.png").write_bytes(b"junk")
    summary = run(images, labels, out, to="coco", **options)
    rows = regions(out / "instances.json")
    assert [summary.counts[name] for name in ("keep", "ignore", "reliable")] == [
        sum(not r.ignore for r in rows),
        sum(r.ignore for r in rows),
        sum(bool(r.reliable) for r in rows),
    ]
    assert ("d.png" in summary.low_quality) == ("min_quality" in options)
    assert "will be learnt as background: --find" in str(summary)


def test_trusted_texts_of_other_images_are_counted_and_explained(run, tmp_path):
    images, labels, out = lay_out(tmp_path)
    for name, other in zip("abc", "bca", strict=True):
        (labels / f"res_{name}.txt").write_text("".join(map(row, SIGNS[name][1].values(), WORDS[other])))
    summary = run(images, labels, out, text="trusted")
    assert summary.counts["trusted contradicted"] == 6 - summary.counts["reliable"] > 3
    assert "The texts do not match the images" in str(summary)


def test_a_text_that_the_format_cannot_hold_is_counted_as_ignored(run, tmp_path):
    images, labels, out = lay_out(tmp_path, names="a")
    (labels / "res_a.txt").write_text(row(rough("a")[0], "x" * 30) + row(rough("a")[1], "Station"))
    summary = run(images, labels, out, to="abcnet", text="trusted")
    assert [r.ignore for r in regions(out)] == [True, False]
    assert (summary.counts["keep"], summary.counts["ignore"]) == (1, 1) and "cannot hold their text" in str(summary)


def test_boxes_that_are_mostly_unusable_fail_the_run_and_spare_out(run, tmp_path):
    images, labels, out = lay_out(tmp_path)
    run(images, labels, out)
    before = contents(out)
    for name in "abc":
        (labels / f"res_{name}.txt").write_text(row(rectangle(900, 900, 990, 930)) * 2)
    (error,) = run(images, labels, out).errors
    assert "6 of 6 boxes are unusable" in error and "for larger images" in error
    assert before.items() <= contents(out).items()


def record(*groups):
    """Each group is a count, and the fields of that many boxes."""
    boxes = [
        RefinedBox(**{"sources": [0], "points": MARKET, "verdict": "keep"} | fields)
        for count, fields in groups
        for _ in range(count)
    ]
    result = Result(width=480, height=200, model_version="", quality=1, boxes=boxes)
    return Record(key="", image="a.png", options=Options(unit="word"), boxes=[Box(points=MARKET)], result=result)


def contradicted(*texts):
    return [(1, {"text_mode": "trusted", "given_text": text, "text": text, "contradicted": True}) for text in texts]


GOOD = {"text_mode": "trusted", "given_text": "a", "text": "a", "text_reliable": True}
UNUSABLE = {"outcome": "unusable", "verdict": "ignore", "reason": "it has no area"}


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        ([(2, UNUSABLE), (1, GOOD)], "because it has no area. The columns"),
        ([*contradicted("text 0", "text 0"), (1, GOOD)], "class names, such as 'text 0'"),
        (contradicted("0.93", "0.5"), "scores, such as '0.93'"),
        (contradicted("one", "two"), "2 of 2 trusted ones are contradicted. The labels may be for other images"),
        ([(19, {"verdict": "drop"}), (1, GOOD)], "19 of 20 boxes are not on text"),
        ([(19, {"verdict": "ignore"}), (1, GOOD)], "Little of this data set is readable: 1 of 20"),
        ([(19, {"verdict": "ignore", "outcome": "found"})], "Little of this data set is readable: 0 of 19"),
        ([(19, {"text_reason": OFF_PATTERN}), (1, GOOD)], ""),
        ([(19, {"verdict": "ignore", "foreign": True})], "another recognizer is needed"),
        ([(1, UNUSABLE), *contradicted("one"), (3, GOOD), (9, {"verdict": "ignore"}), (30, {"outcome": "passed"})], ""),
    ],
)
def test_the_likely_cause_is_named(groups, words):
    diagnosis = Diagnosis()
    diagnosis.add(record(*groups))
    said = [*filter(None, [diagnosis.misread()]), *diagnosis.warnings()]
    assert [words in line for line in said] == ([True] if words else [])


def test_contradicted_and_found_boxes_are_counted():
    summary, found = Summary(), {"outcome": "found", "sources": []}
    groups = *contradicted("one"), (3, GOOD), (2, found), (5, found | {"verdict": "drop"})
    summary.add(Entry("a.png", format="coco"), record(*groups))
    assert "0 of 4 texts changed; 1 are contradicted" in str(summary) and " 2 found" in str(summary)
