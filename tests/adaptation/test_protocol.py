import sys
from pathlib import Path

import pytest

from boxadjuster.adaptation.loop import adapt
from boxadjuster.adaptation.protocol import import_class
from boxadjuster_client import InputError
from drawing import BOXES, SIGN, draw, row
from servers import cli

FILE = Path(__file__).with_name("margin_spotter.py")


@pytest.fixture
def spotter_class(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return import_class(f"{FILE}:MarginSpotter")


@pytest.fixture
def images(tmp_path):
    (folder := tmp_path / "images").mkdir()
    SIGN.convert("L").save(folder / "a.png")
    (folder / "gt_a.txt").write_text("".join(row(box, text) for text, box in BOXES.items()))
    return folder


def test_a_class_named_on_the_command_line_learns_from_its_refined_boxes(images, tmp_path):
    options = "--class", "margin_spotter:MarginSpotter", "--test", images, images
    done = cli("adapt", images, "--out", tmp_path / "out", *options, cwd=FILE.parent)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[2].split()[:5] == ["round", "1", "100.0", "100.0", "100.0"]
    assert 0 < float((tmp_path / "out/round-1/spotter/margin.txt").read_text()) < 7


def test_a_failed_save_leaves_no_spotter_and_the_next_run_spots_nothing_twice(spotter_class, images, refiner, tmp_path):
    calls = []

    class Fragile(spotter_class):
        def spot(self, image):
            calls.append(image.shape)
            return super().spot(image)

        def save(self, folder):
            super().save(folder)
            calls.append("save")
            if calls.count("save") == 1:
                raise MemoryError

    with pytest.raises(MemoryError):
        adapt(images, tmp_path / "out", Fragile, refiner=refiner)
    assert not (tmp_path / "out/round-1/spotter").exists()
    results = [adapt(images, tmp_path / "out", Fragile, refiner=refiner) for _ in range(2)]
    assert calls == [(200, 480, 3), "save", "save"] and results[0] == results[1]
    assert Fragile(results[0].spotter).margin < 7


def test_another_class_or_other_weights_do_not_resume_a_run(spotter_class, images, refiner, tmp_path):
    (tmp_path / "start").mkdir()
    (tmp_path / "start/margin.txt").write_text("9")
    settings = {"rounds": 0, "refiner": refiner, "spotter": tmp_path / "start"}
    adapt(images, tmp_path / "out", spotter_class, **settings)
    with pytest.raises(InputError, match="differs in its spotter"):
        adapt(images, tmp_path / "out", type("Other", (spotter_class,), {}), **settings)
    (tmp_path / "start/margin.txt").write_text("8")
    with pytest.raises(InputError, match="differs in its spotter"):
        adapt(images, tmp_path / "out", spotter_class, **settings)


@pytest.mark.parametrize(
    "name, cause",
    [
        ("MarginSpotter", "takes FILE.py:CLASS"),
        ("nowhere.py:A", "nowhere.py does not exist"),
        ("nowhere:A", "No module named 'nowhere'"),
        (f"{FILE}:Margin", "has no class Margin"),
        (f"{FILE}:CannotSave", "has no method save"),
    ],
)
def test_a_wrong_class_is_refused_before_anything_is_written(spotter_class, images, tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        adapt(images, tmp_path / "out", import_class(name))
    assert not (tmp_path / "out").exists()


def test_a_second_run_into_a_busy_folder_is_refused(spotter_class, images, refiner, tmp_path):
    class Twice(spotter_class):
        def finetune(self, data):
            adapt(images, tmp_path / "out", Twice, refiner=refiner)

    with pytest.raises(InputError, match="another run is writing"):
        adapt(images, tmp_path / "out", Twice, refiner=refiner)


def test_each_page_of_a_tiff_is_learnt_from(spotter_class, refiner, tmp_path):
    SIGN.save(tmp_path / "scan.tif", save_all=True, append_images=[draw({"GARDEN": (200, 60)})[0]])
    texts = {}

    class Reader(spotter_class):
        def finetune(self, data):
            texts.update({name: {r.text for r in regions if not r.ignore} for name, regions in data.labels.items()})

    adapt(tmp_path / "scan.tif", tmp_path / "out", Reader, refiner=refiner)
    assert texts == {"scan.tif": set(BOXES), "scan.tif#2": {"GARDEN"}}


def test_boxes_in_no_known_form_are_blamed_on_spot(spotter_class, images, refiner, tmp_path):
    odd = type("Odd", (spotter_class,), {"spot": lambda self, image: ["MARKET"]})
    with pytest.raises(InputError, match=r"what Odd\.spot returned for a\.png"):
        adapt(images, tmp_path / "out", odd, refiner=refiner)
