import io
import json
from collections import Counter
from contextlib import contextmanager

import lmdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from boxadjuster.datasets.guard import Files, Guard
from boxadjuster.imaging.decoding import decode
from boxadjuster.jobs.crop_notes import crop_notes
from boxadjuster.jobs.crops import CropSettings, crop_writer
from boxadjuster.jobs.crops_lmdb import writing_lmdb
from boxadjuster.jobs.log import Entry, Logged
from boxadjuster.jobs.split import split
from boxadjuster.jobs.trainer_images import for_trainer, paint_out
from boxadjuster_client import InputError, Options, RefinedBox, Result
from boxadjuster_client.formats import FORMATS, Page, Region
from boxadjuster_client.store import Record
from drawing import MARKET, SIGN, SIGN_PNG, STATION, encoded, rectangle, shifted

TEXTS = ["MARKET", "two words", "Größe", "garçon", "x" * 31]


@contextmanager
def create(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        yield file


def crops(folder, settings, copies=1):
    boxes = [RefinedBox(sources=[], points=MARKET, text=text, text_reliable=True, verdict="keep") for text in TEXTS]
    boxes += [boxes[0].model_copy(update=change) for change in ({"text_reliable": False}, {"verdict": "ignore"})]
    result = Result(width=SIGN.width, height=SIGN.height, model_version="", quality=1, boxes=boxes)
    record = Record(key="0" * 32, image="a.png", options=Options(), boxes=[], result=result)
    counts, logged = Counter(), Logged(Entry("a.png"), record, None)
    logged.data = SIGN_PNG
    with Guard(folder, folder / ".ledger", False) as guard:
        with crop_writer(Files(guard, "crops"), folder, settings, counts) as add:
            for _ in range(copies):
                add(logged)
        guard.commit({})
    listed = dict(line.split("\t") for line in (folder / "rec_gt.txt").read_text("utf-8").splitlines())
    return counts, listed, list(json.loads((folder / "labels.json").read_bytes()).values())


def samples(folder):
    with lmdb.open(str(folder), readonly=True, lock=False) as database, database.begin() as entries:
        numbers = range(1, int(entries.get(b"num-samples")) + 1)
        return [(entries.get(b"image-%09d" % n), entries.get(b"label-%09d" % n).decode()) for n in numbers]


def test_doctr_gets_only_the_texts_that_it_can_encode_and_the_others_get_all(tmp_path):
    counts, listed, for_doctr = crops(tmp_path, CropSettings(lmdb=True), copies=2)
    assert list(listed.values()) == TEXTS and for_doctr == ["MARKET", "garçon"]
    assert samples(tmp_path / "lmdb") == [((tmp_path / name).read_bytes(), text) for name, text in listed.items()]
    table = [line.split(",", 1) for line in (tmp_path / "images/labels.csv").read_text("utf-8").splitlines()]
    assert table == [["filename", "words"], *([name.removeprefix("images/"), text] for name, text in listed.items())]
    assert counts["crops"] == 5 and crop_notes(counts)[0].startswith("3 of them are not in docTR's")


@pytest.mark.parametrize("saved", ["{}", "\ufeff{}\r\n"])
@pytest.mark.parametrize("separator", ["", "\n", "\r\n"])
def test_a_charset_chooses_the_crops(tmp_path, saved, separator):
    (tmp_path / "dictionary").write_bytes(saved.format(separator.join("Größetwods")).encode())
    counts, listed, for_doctr = crops(tmp_path, CropSettings.checked(False, tmp_path / "dictionary"))
    assert list(listed.values()) == ["two words", "Größe"] and for_doctr == ["Größe"]
    assert len(list(tmp_path.glob("images/*.png"))) == 2 and counts["crops outside charset"] == 3


@pytest.mark.parametrize("content, cause", [(None, "No such file"), (b" \n", "no characters"), (b"\xe9", "not UTF-8")])
def test_a_bad_charset_is_refused(tmp_path, content, cause):
    if content:
        (tmp_path / "dictionary").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        CropSettings.checked(False, tmp_path / "dictionary")


@pytest.mark.parametrize("count", [0, 1500])
def test_an_lmdb_grows_as_far_as_it_must(tmp_path, count):
    written = [(bytes([n % 256]) * 3000, f"ü{n}") for n in range(count)]
    with create(tmp_path / "data.mdb") as file, writing_lmdb(file) as add:
        for sample in written:
            add(*sample)
    assert samples(tmp_path) == written


@given(st.sets(st.text(), min_size=2, max_size=40), st.floats(0.001, 0.999), st.integers())
def test_a_split_has_both_parts_in_any_order_and_barely_moves_with_one_more_image(names, share, seed):
    parts = split(sorted(names), share, seed)
    held_out = list(parts.values()).count("val")
    assert parts == split(sorted(names, reverse=True), share, seed) and parts.keys() == names
    assert 0 < held_out < len(names) and abs(held_out - share * len(names)) <= 1
    later = split([*names, "one more"], share, seed)
    assert sum(later[name] != part for name, part in parts.items()) <= 1


def test_the_seed_chooses_the_split_and_one_image_cannot_be_split():
    names = [f"{n}.jpg" for n in range(30)]
    assert split(names, 0.3, 0) != split(names, 0.3, 1)
    with pytest.raises(InputError, match="at least two"):
        split(["a.jpg"], 0.5, 0)


def area(image, box):
    (left, top), _, (right, bottom), _ = box
    return np.asarray(image)[top:bottom, left:right]


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_painting_removes_an_ignored_word_and_spares_a_kept_one_under_it(mode):
    image = np.asarray(SIGN.convert(mode))
    everything = Region(rectangle(-1e12, -50, 1e12, 400), ignore=True)
    for ignored in (Region(shifted(STATION, 4, 4, -4, -4), ignore=True), everything):
        painted = paint_out(image, [Region(MARKET), ignored, Region([(5, 5)], ignore=True)])
        assert (area(painted, STATION) == image[0, 0]).all() and (area(painted, MARKET) == area(image, MARKET)).all()


@pytest.mark.parametrize("kind", ["doctr", "abcnet", "mmocr"])
@pytest.mark.parametrize("second", [Region(STATION, ignore=True), Region(STATION, "x" * 26)], ids=["ignored", "long"])
def test_what_a_trainer_would_take_for_background_is_painted_out(tmp_path, kind, second):
    page = Page("a.png", [Region(MARKET, "MARKET"), second])
    for_trainer(page, FORMATS[kind], SIGN_PNG, "displayed", tmp_path, create, "a.png")
    seen = Image.open(copy) if (copy := tmp_path / "images/a.png").exists() else SIGN
    assert (area(seen.convert("L"), STATION).std() == 0) == (kind == "abcnet" or (kind == "doctr" and second.ignore))


def phone_photograph():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return encoded(SIGN.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif, quality=95)


def on_nothing():
    ink = Image.new("RGBA", SIGN.size)
    ink.putalpha(SIGN.convert("L").point(lambda level: 255 * (level < 128)))
    return encoded(ink)


@pytest.mark.parametrize(
    "kind, pixels, name, data, copied",
    [
        ("mmocr", "displayed", "a.jpg", phone_photograph(), True),
        ("mmocr", "stored", "a.jpg", phone_photograph(), False),
        ("mmocr", "displayed", "a.png", encoded(SIGN.convert("RGBA")), False),
        ("mmocr", "displayed", "a.png", on_nothing(), True),
        ("paddleocr", "displayed", "a.jpg", phone_photograph(), False),
        ("paddleocr", "stored", "a.jpg", phone_photograph(), True),
        ("paddleocr", "displayed", "deep/a.tif#2", SIGN_PNG, True),
        ("doctr", "displayed", "a.jpg", phone_photograph(), True),
        ("doctr", "displayed", "a.png", SIGN_PNG, True),
        ("icdar2015", "displayed", "a.jpg", phone_photograph(), False),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_trainer_loads_the_pixels_that_were_labelled(tmp_path, kind, pixels, name, data, copied):
    page = for_trainer(Page(name, [Region(MARKET)]), FORMATS[kind], data, pixels, tmp_path, create, name)
    assert (tmp_path / "images").exists() == copied
    if not copied:
        assert page.image == name
        return
    copy = Image.open(io.BytesIO((tmp_path / ("images" if kind == "doctr" else "originals") / page.image).read_bytes()))
    labelled = decode(data, pixels == "displayed").grey
    assert not copy.getexif() and np.abs(np.asarray(copy.convert("L"), int) - labelled).mean() < 1
