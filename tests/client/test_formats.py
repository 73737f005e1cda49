import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxadjuster_client import LabelError, RefinedBox, Result, shapes
from boxadjuster_client.formats import FORMATS, Page, Region, find_label_files
from drawing import iou, rectangle

WITHOUT_TEXT = {"doctr", "dota", "yolo", "yolo-obb"}
WRITABLE = [name for name, kind in FORMATS.items() if kind.writable and name not in {*WITHOUT_TEXT, "label-studio-min"}]
QUAD, OTHER = rectangle(20, 10, 80, 30), rectangle(100, 50, 160, 80)
MOVED = [(21, 12), (83, 9), (84, 31), (22, 33)]


def write(folder, name, regions):
    path = folder / FORMATS[name].file_name.format(stem="a")
    path.write_text("".join(FORMATS[name].write([Page("a.jpg", regions, (200, 100))])), "utf-8")
    return path


def read(path, format=None):
    (file,) = find_label_files(path, format)
    return file, list(file.pages())


def result(*boxes):
    return Result(width=200, height=100, model_version="", quality=1, boxes=[RefinedBox(**box) for box in boxes])


def rewritten(tmp_path, name, content, *boxes):
    """The file after its first page got these results."""
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    file, (page, *_) = read(tmp_path / name)
    return "".join(file.format.write([page.refined(result(*boxes))], file))


@pytest.mark.parametrize("name", WRITABLE)
def test_each_format_recognises_and_reads_what_it_writes(tmp_path, name):
    polygon = [(10, 60), (40, 55), (70, 60), (70, 80), (40, 75), (10, 80)]
    regions = [Region(QUAD, "EXIT"), Region(OTHER, "gone", ignore=True), Region(polygon, "arc")]
    file, (page,) = read(write(tmp_path, name, regions))
    assert file.format.name == {"abcnet": "coco", "abcnet-lines": "coco"}.get(name, name)
    assert page.image.removesuffix(".jpg").endswith("a")
    assert [r.label for r in page.regions] == ["EXIT", "###", "arc"]
    assert all(iou(a.polygon, b.polygon) > 0.75 for a, b in zip(page.regions, regions, strict=True))


@pytest.mark.parametrize("name", WRITABLE)
@given(
    text=st.text(st.sampled_from(list("aZ09,.;\"'\\<>&# é薄[]")), min_size=1, max_size=8).map(str.strip).filter(bool)
)
def test_any_text_survives_a_round_trip(tmp_path, name, text):
    _, (page,) = read(write(tmp_path, name, [Region(QUAD, text)]), name)
    assert page.regions[0].text == text
    assert iou(page.regions[0].polygon, QUAD) > 0.99


@given(st.lists(st.tuples(st.floats(0, 30), st.floats(0, 30)), min_size=1, max_size=9))
def test_icdar_rows_are_four_clockwise_integer_corners_that_never_cross(points):
    (line,) = FORMATS["icdar2015"].write([Page("a", [Region(points, "x")])])
    corners = np.array([int(value) for value in line.split(",")[:8]]).reshape(4, 2).tolist()
    assert shapes.signed_area(corners) >= 0
    assert not shapes.crosses_itself(corners)


@pytest.mark.parametrize("name", WRITABLE)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path, name):
    path, rng, refused = write(tmp_path, name, [Region(QUAD, "EXIT"), Region(OTHER, "b")]), random.Random(0), 0
    whole = path.read_bytes()
    splinters = [
        b"",
        b"null",
        b"[]",
        b"{}",
        b'"',
        b",",
        b"1e999",
        b"NaN",
        b"\xff",
        b"\0",
        b"\n",
        b"<",
        b"true",
        b'"x"',
        b"-",
    ]
    for _ in range(300):
        start = rng.randrange(len(whole))
        path.write_bytes(whole[:start] + rng.choice(splinters) + whole[start + rng.randrange(6) :])
        try:
            [page.boxes() for page in read(path)[1]]
        except LabelError as error:
            refused += 1
            assert path.name in str(error)
    assert refused > 30


@pytest.mark.parametrize("name", [name for name in WRITABLE if FORMATS[name].file_name.endswith(".json")])
def test_a_json_value_of_the_wrong_kind_is_read_or_refused(tmp_path, name):
    path, refused = write(tmp_path, name, [Region(QUAD, "EXIT")]), 0

    def variants(value):
        yield from (None, [], {}, "x", 1e308, [[1]], True)
        if isinstance(value, dict):
            yield from ({**value, key: other} for key in value for other in variants(value[key]))
        elif isinstance(value, list) and value:
            yield from ([other, *value[1:]] for other in variants(value[0]))

    for document in list(variants(json.loads(path.read_text()))):
        path.write_text(json.dumps(document))
        try:
            [page.boxes() for page in read(path)[1]]
        except LabelError:
            refused += 1
    assert refused > 10


KEPT = {"sources": [0], "points": MOVED, "text": "EXIT", "verdict": "keep", "text_reliable": True}


def test_coco_keeps_unknown_fields_and_gives_a_split_piece_a_new_id(tmp_path):
    item = {"id": 7, "image_id": 3, "bbox": [20, 10, 60, 20], "category_id": 5, "mine": 1, "score": 0.5}
    document = {"info": {"by": "me"}, "images": [{"id": 3, "file_name": "a.jpg", "x": 2}], "annotations": [item]}
    second = {**KEPT, "id": "7-2", "verdict": "ignore"}
    written = json.loads(rewritten(tmp_path, "a.json", document, {**KEPT, "id": 7}, second))
    assert (written["info"], written["images"]) == (document["info"], document["images"])
    fields = [(a["id"], a["category_id"], a["mine"], a["score"], a["iscrowd"]) for a in written["annotations"]]
    assert fields == [(7, 5, 1, 0.5, 0), (8, 5, 1, 0.5, 1)]
    assert written["annotations"][0]["bbox"] == [21, 9, 63, 24]


def test_abcnet_text_is_in_rec(tmp_path):
    (item,) = json.loads(write(tmp_path, "abcnet", [Region(QUAD, "Aé")]).read_text())["annotations"]
    assert item["rec"][:3] == [33, 95, 96]
    assert item["bezier_pts"] == [20, 10, 40, 10, 60, 10, 80, 10, 80, 30, 60, 30, 40, 30, 20, 30]


def test_labelme_keeps_other_shapes_in_their_place(tmp_path):
    dot = {"label": "dot", "points": [[1, 1]], "shape_type": "point"}
    box = {"label": "EXTT", "points": [[80, 30], [20, 10]], "shape_type": "rectangle", "group_id": 4}
    written = json.loads(rewritten(tmp_path, "a.json", {"shapes": [dot, box, dot], "mine": 1}, KEPT))
    assert [shape["label"] for shape in written["shapes"]] == ["dot", "EXIT", "dot"]
    assert (written["mine"], written["shapes"][1]["group_id"], written["shapes"][1]["shape_type"]) == (1, 4, "polygon")


def test_paddleocr_keeps_a_difficult_box_as_it_was(tmp_path):
    item = {"transcription": "faint", "points": [[0.5, 1], [9, 1], [9, 5], [0, 5]], "difficult": True, "key_cls": "x"}
    passed = {"sources": [0], "points": item["points"], "text": "###"}
    assert json.loads(rewritten(tmp_path, "Label.txt", f"d/a.jpg\t{json.dumps([item])}", passed).split("\t")[1]) == [
        item
    ]


def test_cvat_turns_a_box_about_its_centre_and_keeps_attributes(tmp_path):
    box = '<box label="w" xtl="20" ytl="10" xbr="80" ybr="30" rotation="90" z_order="2">'
    box += '<attribute name="font">serif</attribute></box>'
    document = f'<annotations><meta>m</meta><image id="4" name="a.jpg">{box}<tag label="t"/></image></annotations>'
    written = rewritten(tmp_path, "a.xml", document, KEPT)
    assert read(tmp_path / "a.xml")[1][0].regions[0].points == [(60, -10), (60, 50), (40, 50), (40, -10)]
    assert all(part in written for part in ("<meta>m</meta>", 'z_order="2"', ">serif<", '<tag label="t"', ">EXIT<"))


def test_a_label_studio_rectangle_turns_about_its_corner_and_stays_a_rectangle(tmp_path):
    value = {"x": 50, "y": 10, "width": 20, "height": 10, "rotation": 90}
    entry = {"id": "w", "type": "rectangle", "original_width": 200, "original_height": 100, "value": value}
    choice = {"type": "choices", "value": {"choices": ["day"]}}
    task = {"id": 9, "data": {"ocr": "/data/upload/1/0a1b2c3d-a.jpg"}, "annotations": [{"result": [entry, choice]}]}
    moved = {**KEPT, "id": "w", "points": [(100, 20), (100, 60), (90, 60), (90, 20)]}
    (written,) = json.loads(rewritten(tmp_path, "a.json", [task], moved))
    page = read(tmp_path / "a.json")[1][0]
    assert (page.regions[0].points, page.aliases[-1]) == ([(100, 10), (100, 50), (90, 50), (90, 10)], "a.jpg")
    assert written == {**task, "annotations": [{"result": [{**entry, "value": {**value, "y": 20}}, choice]}]}


@pytest.mark.parametrize(
    ("name", "document", "text", "written_as"),
    [
        ("a.json", {"det_polygons": [np.ravel(QUAD).tolist()], "det_scores": [0.9], "rec_texts": ["A"]}, "A", "mmocr"),
        ("a.json", {"polygons": [np.ravel(QUAD).tolist()], "scores": [0.9]}, "", "mmocr"),
        (
            "a_res.json",
            {"dt_polys": [OTHER, QUAD], "rec_polys": [QUAD], "rec_texts": ["A"], "rec_scores": [0.9]},
            "A",
            "paddleocr",
        ),
        (
            "a_res.json",
            {"res": {"input_path": "C:\\x\\a.jpg", "dt_polys": [QUAD], "dt_scores": [0.9]}},
            "",
            "paddleocr",
        ),
    ],
)
def test_a_spotters_predictions_are_read(tmp_path, name, document, text, written_as):
    (tmp_path / name).write_text(json.dumps(document))
    file, (page,) = read(tmp_path / name)
    assert [(r.points, r.text, r.score) for r in page.regions] == [(QUAD, text, 0.9)]
    assert (page.image.removesuffix(".jpg"), page.by_a_person, file.format.written_as) == ("a", False, written_as)


def test_doctr_labels_leave_out_what_they_cannot_mark(tmp_path):
    entry = json.loads(write(tmp_path, "doctr", [Region(QUAD), Region(OTHER, ignore=True)]).read_text())["a.jpg"]
    assert (entry["img_dimensions"], entry["polygons"]) == ([100, 200], [[list(point) for point in QUAD]])
