"""Other OCR systems' results, saved and in memory."""

import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from boxadjuster_client import InputError, LabelError, shapes
from boxadjuster_client.adapters import adapted
from boxadjuster_client.schemas import as_boxes
from drawing import iou, rectangle
from label_cases import LINES, OCR, WORDS, read, saved

READINGS = json.loads((OCR / "easyocr/page.json").read_text())
POLYGONS, _, SCORES = map(list, zip(*READINGS, strict=True))
TSV = (OCR / "tesseract-tsv/page.tsv").read_text()
DOCTR = json.loads((OCR / "doctr/page.json").read_text())
PADDLE = {"rec_polys": [np.int16(p) for p in POLYGONS], "rec_texts": LINES, "rec_scores": np.float32(SCORES)}


def boxes_of(result, unit="keep", size=(520, 200)):
    return as_boxes(adapted(result, unit, lambda: size))


def check(boxes, texts):
    assert [box.text for box in boxes] == texts
    assert all(0.94 < box.score < 1 for box in boxes)
    assert iou(boxes[0].points, rectangle(32, 30, 122 if texts == WORDS else 321, 50)) > 0.6


@pytest.mark.parametrize("unit", ["keep", "word"])
@pytest.mark.parametrize(
    ("name", "texts"),
    [
        *((name, None) for name in ("tesseract-tsv", "hocr", "alto", "page-xml", "doctr")),
        *(("rapidocr", LINES), ("easyocr", LINES), ("api-boxes", WORDS)),
    ],
)
def test_saved_output_is_read_as_hints_with_scores(name, texts, unit):
    _, (page,), images = read(OCR / name, OCR / "images", unit=unit)
    check(page.boxes(), texts or (WORDS if unit == "word" else LINES))
    assert (images, page.by_a_person) == (["page.png"], False)


def test_tesseracts_table_as_pandas_saves_it(tmp_path):
    with (tmp_path / "page.csv").open("w", newline="") as file:
        csv.writer(file).writerows([index or "", *line.split("\t")] for index, line in enumerate(TSV.splitlines()))
    check(read(tmp_path, unit="word")[1][0].boxes(), WORDS)


def numpy_2(points):
    return "[" + ", ".join(f"[np.int32({x}), np.int32({y})]" for x, y in points) + "]"


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("page.txt", lambda *reading: repr(reading)),
        ("page.txt", lambda points, text, score: f"({numpy_2(points)}, {text!r}, np.float64({score}))"),
        ("page.txt", lambda *reading: repr(dict(zip(("boxes", "text", "confident"), reading, strict=True)))),
        ("page.json", lambda *reading: json.dumps(dict(zip(("boxes", "text", "confident"), reading, strict=True)))),
    ],
)
def test_what_easyocrs_command_prints(tmp_path, name, line):
    saved(tmp_path, name, "".join(line(*reading) + "\n" for reading in READINGS))
    saved(tmp_path, name.replace("page", "without_text"), "")
    file, (page, empty), _ = read(tmp_path)
    check(page.boxes(), LINES)
    assert (file.format.name, empty.regions) == ("easyocr", [])


def test_a_printed_line_is_never_run(tmp_path):
    with pytest.raises(LabelError, match="line 1: not a value as Python prints it"):
        read(saved(tmp_path, "a.txt", "([[1, 2], [3, 4]], text, 0.5)"))


@pytest.mark.parametrize("nothing", ["null", "[]"])
def test_an_image_without_text_has_the_format_of_its_neighbours(tmp_path, nothing):
    saved(tmp_path, "a.json", nothing)
    saved(tmp_path, "b.json", READINGS)
    file, (page, _), _ = read(tmp_path)
    assert (file.format.name, page.image, page.regions) == ("readings", "a", [])


def test_doctrs_turned_boxes(tmp_path):
    words = [shapes.turned_rectangle(origin, 50, 20, 30) for origin in ((100, 50), (151.96, 80))]
    items = [{"value": "ab", "confidence": 0.9, "geometry": (np.array(w) / (400, 200)).tolist()} for w in words]
    path = saved(tmp_path, "a.json", {"dimensions": [200, 400], "blocks": [{"lines": [{"words": items}]}]})
    assert [box.points for box in read(path, unit="word")[1][0].regions] == words
    (line,) = read(path)[1][0].regions
    assert np.allclose(line.points, shapes.turned_rectangle((100, 50), 110, 20, 30), atol=0.05)


def table():
    return {column[0]: column[1:] for column in zip(*csv.reader(TSV.splitlines(), delimiter="\t"), strict=True)}


@pytest.mark.parametrize(
    ("result", "has_words"),
    [
        (READINGS, False),
        ([([np.int32(point) for point in points], text, np.float32(score)) for points, text, score in READINGS], False),
        ([{"boxes": points, "text": text, "confident": score} for points, text, score in READINGS], False),
        ([[[points, (text, score)] for points, text, score in READINGS]], False),
        ([PADDLE], False),
        ((READINGS, [0.1, 0.0, 0.2]), False),
        (SimpleNamespace(boxes=np.float32(POLYGONS), txts=LINES, scores=SCORES, word_results=(("", 1, None),)), False),
        (json.loads((OCR / "rapidocr/page.json").read_text()), False),
        (TSV, True),
        (table(), True),
        (SimpleNamespace(export=lambda: DOCTR), True),
    ],
)
def test_a_result_in_memory(result, has_words):
    check(boxes_of(result), LINES)
    check(boxes_of(result, "word"), WORDS if has_words else LINES)


@pytest.mark.parametrize("result", [None, [None], (None, None), [], SimpleNamespace(boxes=None, scores=None)])
def test_a_result_without_text(result):
    assert boxes_of(result) == []


def test_ultralytics_results():
    upright = SimpleNamespace(xyxy=np.float32([[1, 2, 30, 12]]), conf=np.float32([0.5]))
    turned = SimpleNamespace(xyxyxyxy=np.float32([rectangle(1, 2, 30, 12)]), conf=np.float32([0.5]))
    for results in (SimpleNamespace(boxes=upright, obb=None), SimpleNamespace(boxes=None, obb=turned)):
        assert [(box.points, box.score) for box in boxes_of([results])] == [(rectangle(1, 2, 30, 12), 0.5)]


@pytest.mark.parametrize("angle", [0, 90, 180, 270])
def test_paddleocrs_turn_is_undone(angle):
    image = Image.new("L", (40, 20))
    image.paste(255, (4, 2, 14, 8))
    turned = rectangle(*image.rotate(angle, expand=True).getbbox())
    (box,) = boxes_of({"dt_polys": [turned], "doc_preprocessor_res": {"angle": angle}}, size=image.size)
    assert shapes.bounds(box.points) == (4, 2, 14, 8)


@pytest.mark.parametrize(
    "box", [[1, 2, 30, 12], [(30, 2), (1, 12)], np.float32([1, 2, 30, 12]), {"box": [1, 2, 30, 12]}]
)
def test_two_corners_are_a_box(box):
    assert boxes_of([box])[0].points == rectangle(1, 2, 30, 12)


def test_a_text_under_another_key_is_used_and_comes_back():
    (box,) = boxes_of([{"points": POLYGONS[0], "txt": "Invoice", "conf": 96}])
    assert (box.text, box.score, box.model_extra) == ("Invoice", None, {"txt": "Invoice", "conf": 96})


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ([rectangle(0.1, 0.2, 0.3, 0.25)], "fractions of the image's size"),
        ([[200, 100, 60, 20]], "a width and a height"),
        ([{"bbox": [1, 2, 30, 12]}], "`bbox` may hold"),
        (LINES, "only texts"),
        ([PADDLE, PADDLE], "the result of 2 pages"),
        ({"pages": DOCTR["pages"] * 2}, "the result of 2 pages"),
        ({"points": POLYGONS[0]}, "not this dictionary"),
    ],
)
def test_what_cannot_be_used_says_why(result, cause):
    with pytest.raises(InputError, match=cause):
        boxes_of(result)


def test_a_refiner_takes_a_result_and_its_unit_chooses_the_words(refiner):
    one = refiner.refine(OCR / "images/page.png", TSV, unit="word")
    (many,) = refiner.refine_many([(OCR / "images/page.png", TSV)])
    assert [[box.given_text for box in result.boxes] for result in (one, many)] == [WORDS, LINES]
