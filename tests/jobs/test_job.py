"""`boxadjuster refine`."""

import json
import resource
import shutil
import signal
import subprocess

import pytest
from PIL import Image

from boxadjuster import Refiner
from boxadjuster.jobs.job import Job
from boxadjuster.jobs.log import read_log
from boxadjuster.models.repository import SHIPPED
from boxadjuster_client import InputError, Options
from boxadjuster_client.formats import FORMATS
from drawing import MARKET, ROUGH_MARKET, SIGN, SIGN_PNG, encoded, iou, row
from outs import LOG, UNFINISHED, contents, regions
from servers import CLI, cli, wait_until


@pytest.fixture(scope="module")
def run(refiner):
    yield lambda images, labels, out, options=None, **more: Job(images, labels, out, options or Options(), **more).run(
        refiner
    )


def test_the_command_writes_labels_a_log_and_a_summary(folders):
    images, labels, out = folders
    before = contents(labels)
    done = cli("refine", images, labels, "--out", out, "--crops")
    assert done.returncode == 0 and "2 keep" in done.stdout
    assert [r.text for r in regions(out)] == ["MARKET", "Station"] and iou(regions(out)[0].points, MARKET) > 0.8
    (record,) = read_log(out / LOG)
    assert (record.image, len(record.boxes), len(record.result.boxes)) == ("a.png", 2, 2)
    crops = json.loads((out / "crops/labels.json").read_text())
    assert list(crops.values()) == ["MARKET", "Station"] and all(
        (out / "crops/images" / name).exists() for name in crops
    )
    assert contents(labels) == before


def test_bad_files_are_named_and_the_others_are_done(folders):
    images, labels, out = folders
    (images / "b.jpg").write_bytes(b"junk")
    (labels / "res_b.txt").write_text(row(MARKET))
    (images / "0.png").write_bytes(SIGN_PNG)
    (labels / "res_0.txt").write_text(row(MARKET) + "1,2,x\n")
    (labels / "res_\x1b[31mlost.txt").write_text(row(MARKET))
    (images / "bare.png").write_bytes(SIGN_PNG)
    done = cli("refine", images, labels, "--out", out)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "b.jpg: not an image" in done.stderr and "res_0.txt, line 2" in done.stderr
    assert r"no image, not refined: 1 (res_\x1b[31mlost.txt)" in done.stdout and "bare.png" in done.stdout
    assert sorted(contents(out)) == [LOG, "res_a.txt"]


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("a.png", "gt_a.txt"),
        ("a.JPG", "a.csv"),
        ("a.jpg", "a.jpg.txt"),
        ("a.jpg.jpg", "a.jpg.txt"),
        ("é ü/1.5 字.png", "é ü/1.5 字.txt"),
        ("res_a.png", "res_a.txt"),
    ],
)
def test_images_are_found_under_every_naming(run, tmp_path, image, label):
    for name, content in ((f"i/{image}", SIGN_PNG), (f"l/{label}", row(ROUGH_MARKET).encode())):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(content)
    run(tmp_path / "i", tmp_path / "l", tmp_path / "out")
    assert (tmp_path / "out" / label).read_text().endswith(",MARKET\n")


def test_the_same_name_in_two_folders_is_two_images(run, tmp_path):
    for folder in ("i/x", "i/y", "l/x", "l/y", "l/z"):
        (tmp_path / folder).mkdir(parents=True)
    SIGN.save(tmp_path / "i/x/a.png")
    Image.new("L", SIGN.size).save(tmp_path / "i/y/a.png")
    for folder in "xyz":
        (tmp_path / f"l/{folder}/res_a.txt").write_text(row(MARKET))
    summary = run(tmp_path / "i", tmp_path / "l", tmp_path / "out")
    assert [(tmp_path / f"out/{folder}/res_a.txt").read_text() for folder in "xy"] == [row(MARKET, "MARKET"), ""]
    assert summary.without_image == ["z/res_a.txt"]


def test_a_label_that_fits_two_images_is_an_error(run, folders):
    SIGN.save(folders[0] / "a.jpg")
    assert "could be the image 'a.jpg' or 'a.png'" in run(*folders).errors[0]


@pytest.mark.parametrize(
    ("name", "mode", "text"),
    [("gt_a.txt", None, "MARKFT"), ("res_a.txt", None, "MARKET"), ("gt_a.txt", "hint", "MARKET")],
)
def test_a_persons_text_is_not_replaced_unasked(run, folders, name, mode, text):
    images, labels, out = folders
    (labels / name).write_text(row(MARKET, "MARKFT"))
    summary = run(images, labels / name, out, text=mode)
    assert regions(out)[0].text == text
    assert ("hint: 1 of 1 texts changed" if text == "MARKET" else "trusted: 0 of 1") in "".join(summary.lines())


@pytest.mark.parametrize(
    "name",
    [name for name, kind in FORMATS.items() if kind.writable and name not in {"doctr", "dota", "yolo", "yolo-obb"}],
)
def test_each_format_can_be_converted_to_and_refined_again(run, folders, name):
    images, labels, out = folders
    assert not run(images, labels, out, to=name).errors
    assert not run(images, out, out.with_name("again")).errors
    again = regions(out.with_name("again"))
    assert [r.text for r in again] == ["MARKET", "Station"] and iou(again[0].polygon, MARKET) > 0.75


def test_predictions_become_one_training_file(run, folders):
    images, labels, out = folders
    (labels / "res_a.txt").unlink()
    for name in "ab":
        (images / f"{name}.png").write_bytes(SIGN_PNG)
        (labels / f"{name}.json").write_text(json.dumps({"polygons": [sum(ROUGH_MARKET, [])], "scores": [0.8]}))  # noqa: RUF017
    run(images, labels, out / "train.json")
    entries = json.loads((out / "train.json").read_text())["data_list"]
    assert [(e["img_path"], e["width"], e["instances"][0]["text"]) for e in entries] == [
        (f"{n}.png", 480, "MARKET") for n in "ab"
    ]


def test_a_declared_size_that_disagrees_names_the_cause(run, folders):
    images, labels, out = folders
    exif = Image.Exif()
    exif[0x0112] = 6
    (images / "b.jpg").write_bytes(encoded(SIGN, "JPEG", exif=exif))
    document = {"shapes": [{"label": "MARKET", "points": MARKET}], "imageWidth": 480, "imageHeight": 200}
    (labels / "b.json").write_text(json.dumps(document))
    assert "480 x 200 pixels, but it is 200 x 480: EXIF" in run(images, labels / "b.json", out).errors[0]
    assert not run(images, labels / "b.json", out, Options(pixels="stored")).errors


def test_out_never_overwrites_what_is_not_ours(run, folders):
    images, labels, out = folders
    out.symlink_to(labels)
    shutil.copytree(labels, other := labels.with_name("truth"))
    for place, message in (
        (labels, "the input"),
        (out, "the input"),
        (labels / "res_a.txt", "the input"),
        (other, "no run into this OUT wrote"),
    ):
        with pytest.raises(InputError, match=f"overwrite .*{message}"):
            run(images, labels, place)
    assert contents(labels) == contents(other)


def test_out_inside_labels_is_not_read_as_input(run, folders):
    images, labels, _ = folders
    assert [run(images, labels, labels / "refined").counts["images"] for _ in range(2)] == [1, 1]


def test_only_results_of_the_same_image_boxes_and_options_are_reused(run, folders):
    images, labels, out = folders

    def reused(**options):
        return run(images, labels, out, Options(**options)).counts["reused"]

    assert (reused(), reused(), reused(keep_above=1, reliable_above=1)) == (0, 1, 1)
    assert (reused(unit="word"), reused(unit="word")) == (0, 1)
    SIGN.convert("L").save(images / "a.png")
    assert reused(unit="word") == 0
    (labels / "res_a.txt").write_text(row(MARKET))
    assert reused(unit="word") == 0


def test_results_from_other_numbers_are_not_reused(refiner, folders, tmp_path):
    Job(*folders, Options()).run(refiner)
    card = shutil.copytree(SHIPPED / "boxdqn", tmp_path / "models/boxdqn") / "card.json"
    card.write_text(card.read_text().replace('"join_gap":0.25', '"join_gap":0.3'))
    assert Job(*folders, Options()).run(Refiner(tmp_path / "models")).counts["reused"] == 0


def test_a_quality_filter_also_removes_an_earlier_runs_file(run, folders):
    run(*folders)
    assert run(*folders, min_quality=1).low_quality == ["a.png"]
    assert list(contents(folders[2])) == [LOG]


def test_a_job_killed_half_way_resumes_to_the_same_files(many, tmp_path):
    images, labels, unbroken = many
    process = subprocess.Popen([*CLI, "refine", images, labels, "--out", tmp_path])
    wait_until(lambda: len(list(tmp_path.glob("res_*"))) > 40)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    with (tmp_path / UNFINISHED).open("a") as journal:
        journal.write('{"key":"a line that was cut off')
    assert "images were already done" in cli("refine", images, labels, "--out", tmp_path).stdout
    assert contents(tmp_path) == contents(unbroken)


def test_a_full_disk_gives_a_clear_error_and_no_half_written_file(many, tmp_path):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    images, labels, unbroken = many
    done = cli("refine", images, labels, "--out", tmp_path, preexec_fn=little_room)
    assert done.returncode == 1 and "File too large" in done.stderr and "Traceback" not in done.stderr
    written = {name: content for name, content in contents(tmp_path).items() if name != UNFINISHED}
    assert written and written.items() <= contents(unbroken).items()
    cli("refine", images, labels, "--out", tmp_path)
    assert contents(tmp_path) == contents(unbroken)


def test_an_unwritable_out_is_a_clear_error(folders):
    images, labels, _ = folders
    done = cli("refine", images, labels, "--out", images / "a.png" / "out")
    assert done.returncode == 1 and "a.png/out: Not a directory" in done.stderr
