"""Files that are easily misread, each with its right reading."""

import json
import os
import random

import numpy as np
import pytest

from boxadjuster_client import LabelError, shapes
from boxadjuster_client.formats import FORMATS, Page, Region, base, find_label_files
from drawing import iou, rectangle
from label_cases import CASES, OCR, found, images_of, kept, read, refined, saved, written

SIGNS = ["ENTRANTS", "STANCE", "Teams", "Throughout"]
ENTRANTS, INVOICE = [(84, 431), (208, 435), (208, 466), (84, 462)], rectangle(28, 26, 126, 54)
QUAD = rectangle(20, 10, 80, 30)


def case(name, **options):
    labels = CASES / "files" / name / "labels"
    return read(labels, images_of(labels), **options)


def document(name):
    return json.loads(next((CASES / "files" / name / "labels").iterdir()).read_text())


@pytest.mark.parametrize(
    ("name", "texts", "score", "trusted", "first"),
    [
        ("one-row-without-score", [""] * 13, 0.91, False, [(68, 82), (132, 61), (128, 82), (63, 103)]),
        ("icdar2013-scores", ["", ""], 0.93, False, rectangle(84, 431, 208, 466)),
        ("mlt-task3", [""] * 4, 0.93, False, ENTRANTS),
        ("yolo-obb", [""] * 4, None, True, INVOICE),
        ("yolo-xywh", [""] * 4, None, True, INVOICE),
        ("dota", [""] * 4, None, True, INVOICE),
        ("ppocrlabel", [""] * 4, None, True, ENTRANTS),
        ("pgnet", ["ENxRANTS", "STxNCE", "Texms", "Thxoughout"], None, False, ENTRANTS),
        ("labelme-note", SIGNS, None, True, ENTRANTS),
        ("labelme-oriented", SIGNS, None, True, ENTRANTS),
        ("deepsolo37", [text.lower() for text in SIGNS], None, True, None),
        ("testr-polys", SIGNS, None, True, [(89, 436), (213, 440), (213, 471), (89, 467)]),
        ("textocr", ["Teams"], None, True, [(248, 402), (331, 404), (331, 435), (248, 432)]),
        ("cvat-other-label", ["Teams"], None, True, rectangle(248, 402, 331, 435)),
        ("coco-cvat", ["Teams"], None, True, None),
        ("ls-upload-space", ["Invoice", "Number", "Delivery", "Monday"], None, True, INVOICE),
    ],
)
def test_a_case_is_read_right(name, texts, score, trusted, first):
    _, (page,), (image,) = case(name)
    assert image
    assert ([box.text for box in page.boxes()], page.regions[0].score, page.by_a_person) == (texts, score, trusted)
    assert first is None or np.allclose(page.regions[0].points, first, atol=0.01)


WRITTEN_BACK = [
    *(f"files/{name}/labels" for name in ("coco-cvat", "cvat-other-label", "deepsolo37", "dota", "kie-scored")),
    *(f"files/{name}/labels" for name in ("labelme-note", "ls-multipage", "ls-upload-space", "mlt-task3")),
    *(f"files/{name}/labels" for name in ("ppocrlabel", "testr-polys", "textocr", "yolo-obb", "yolo-xywh")),
    "ocr-output/api-boxes",
]


@pytest.mark.parametrize("name", WRITTEN_BACK)
def test_split_found_and_other_spotters_boxes_are_written_back(tmp_path, name):
    images = images_of(CASES / name)
    file, (page, *rest), _ = read(CASES / name, images)
    count, outlines = len(page.regions), [rectangle(10 + 60 * i, 170, 60 + 60 * i, 190) for i in range(4)]
    boxes = [
        *(
            kept(page, 0, points=outline, text=text, bezier=False)
            for outline, text in zip(outlines, "ab", strict=False)
        ),
        *(kept(page, index) for index in range(1, count)),
        found(outlines[2], "c", sources=[count + 3], id=page.regions[0].id),
        found(outlines[3], "d"),
        found(QUAD, "junk", verdict="drop"),
    ]
    if page.regions[0].bezier:
        for box in boxes[:2]:
            box.points, box.bezier = shapes.polygon_to_bezier(box.points), True
    saved(tmp_path, file.name, written(file, refined(page, boxes), *rest))
    again, (new, *others), _ = read(tmp_path, images)
    ends = [*new.regions[:2], *new.regions[-2:]]
    assert (again.format, len(new.regions), len(new.passed)) == (file.format, count + 3, len(page.passed))
    assert all(iou(box.polygon, outline) > 0.98 for box, outline in zip(ends, outlines, strict=True))
    assert "".join(box.text for box in ends) == ("" if file.format.name[:4] in {"yolo", "dota"} else "abcd")
    assert len({box.id for box in new.regions}) == (1 if page.regions[0].id is None else count + 3)
    assert [[box.text for box in each.regions] for each in others] == [[r.text for r in each.regions] for each in rest]


@pytest.mark.parametrize("name", ["paddleocr", "mmocr", "coco", "rects", "labelme", "boxes"])
def test_a_text_that_we_marked_unreliable_is_only_checked_when_it_comes_back(tmp_path, name):
    regions = [Region(QUAD, "sure", reliable=True), Region(QUAD, "d0ubt", reliable=False)]
    kind = FORMATS[name]
    saved(tmp_path, kind.file_name.format(stem="a"), "".join(kind.write([Page("a.jpg", regions, (200, 100))])))
    boxes = read(tmp_path)[1][0].boxes()
    assert [(box.text_mode, box.text_reliable) for box in boxes] == [(None, None), ("check", False)]


def test_cvats_rotation_turns_a_coco_box_about_its_centre():
    truth = read(CASES / "files/cvat-coco-rotation/truth.txt")[1][0].regions
    file, (page,), _ = case("cvat-coco-rotation")
    assert [box.text for box in page.regions] == [box.text for box in truth]
    assert np.allclose([box.points for box in page.regions], [box.points for box in truth], atol=1)
    item = json.loads(written(file, refined(page, [kept(page, 0, points=QUAD, text="new")])))["annotations"][0]
    assert item["attributes"] == {"text": "new", "occluded": False, "rotation": 0}


def test_other_classes_pass_through_untouched_unless_named_as_text():
    file, (page,), _ = case("coco-cvat")
    assert json.loads(written(file, refined(page, [])))["annotations"] == document("coco-cvat")["annotations"][1:]
    for name, classes in (("coco-cvat", ("car",)), ("coco-cvat", ("2",)), ("cvat-other-label", ("car",))):
        assert [box.points for box in case(name, classes=classes)[1][0].regions] == [rectangle(300, 100, 450, 220)]
    with pytest.raises(LabelError, match="--classes names none of its classes, which are car, text"):
        case("cvat-other-label", classes=("txet",))


def test_several_yolo_classes_need_the_option(tmp_path):
    saved(tmp_path, "a.txt", "0 0.5 0.5 0.2 0.1\n")
    saved(tmp_path, "b.txt", "3 0.3 0.3 0.2 0.2\n0 0.5 0.5 0.2 0.1\n")
    with pytest.raises(LabelError, match="the classes 0, 3; say which of them are text with --classes"):
        read(tmp_path)
    file, (page,), _ = read(tmp_path / "b.txt", classes=("0",))
    page.place((100, 100))
    moved = refined(page, [kept(page, 0, points=QUAD)])
    assert written(file, moved) == "3 0.300000 0.300000 0.200000 0.200000\n0 0.500000 0.200000 0.600000 0.200000\n"


@pytest.mark.parametrize("row", ["0 0.5 0.2 0.6 0.2", "0 0.2 0.1 0.8 0.1 0.8 0.3 0.2 0.3"])
@pytest.mark.parametrize("score", [None, 0.75])
def test_yolo_leaves_out_an_ignored_box_only_if_it_is_a_models(tmp_path, row, score):
    file, (page,), _ = read(saved(tmp_path, "a.txt", f"{row} {score or ''}"))
    with pytest.raises(LabelError, match="depend on the image's size"):
        page.boxes()
    page.place((100, 100))
    assert (page.regions[0].points, page.regions[0].score) == (QUAD, score)
    assert list(map(float, written(file, refined(page, [kept(page, 0)])).split())) == list(map(float, row.split()))
    assert bool(written(file, refined(page, [kept(page, 0, verdict="ignore")]))) == (score is None)


def test_labelme_and_label_studio_pass_other_classes(tmp_path):
    shape = {"points": QUAD, "difficult": False}
    saved(tmp_path, "a.json", {"shapes": [{**shape, "label": "car"}, {**shape, "label": "sign", "description": "GO"}]})
    size = {"original_width": 100, "original_height": 100}
    entries = [{"id": name, **size, "value": {"points": QUAD, "polygonlabels": [name]}} for name in ("Car", "Text")]
    saved(tmp_path, "b.json", [{"data": {"image": "b.png"}, "annotations": [{"result": entries}]}])
    for name, text in (("a.json", "GO"), ("b.json", "")):
        file, (page,), _ = read(tmp_path / name)
        assert [box.text for box in page.regions] == [text]
        assert "car" in written(file, refined(page, [])).lower()


def test_the_pieces_of_a_linked_box_have_their_own_ids_and_its_links():
    file, (page,), _ = case("kie-scored")
    boxes = [kept(page, 0), kept(page, 0), kept(page, 1), kept(page, 2), found(QUAD, "new")]
    items = json.loads(written(file, refined(page, boxes)).split("\t")[1])
    links = [(1, [[1, 2]]), (7, [[7, 2]]), (2, [[1, 2], [7, 2]]), (3, []), (8, [])]
    assert [(item["id"], item["linking"]) for item in items] == links


def test_a_crossed_polygon_is_repaired_and_written_so():
    file, (page,), _ = case("crossed-polygon")
    item = json.loads(written(file, refined(page, [kept(page, 1)])).split("\t")[1])[0]
    assert item["points"] == [[238, 26], [293, 26], [349, 26], [349, 54], [293, 54], [238, 54]]


@pytest.mark.parametrize(("name", "codes"), [("deepsolo37", [6, 14, 36, 37]), ("testr-polys", [39, 79, 1, 96])])
def test_rec_and_polys_keep_their_vocabulary_and_lengths(name, codes):
    file, (page,), _ = case(name)
    polygon = [(10, 60), (40, 55), (70, 60), (70, 80), (40, 75), (10, 80)]
    new, long = json.loads(written(file, refined(page, [found(polygon, "Go!"), found(QUAD, "x" * 26)])))["annotations"]
    old = document(name)["annotations"][0]
    assert (new["rec"][:4], new["iscrowd"], long["iscrowd"]) == (codes, 0, 1)
    for key in old.keys() & {"rec", "polys", "bezier_pts"}:
        assert len(new[key]) == len(long[key]) == len(old[key])


@pytest.mark.parametrize(("name", "length"), [("abcnet", 25), ("abcnet-lines", 100)])
def test_abcnets_rec_has_one_length_and_no_text_is_cut(name, length):
    page = Page("a.jpg", [Region(QUAD, "x" * n) for n in (1, length, length + 1)], (200, 100))
    items = json.loads("".join(FORMATS[name].write([page])))["annotations"]
    assert [(len(item["rec"]), item["iscrowd"]) for item in items] == [(length, 0), (length, 0), (length, 1)]
    assert [box.ignore for box in FORMATS[name].fitted(page).regions] == [False, False, True]


def test_adelaidets_results_need_the_file_that_lists_the_images():
    with pytest.raises(LabelError, match=r"name images only by id.*--annotations"):
        case("adelaidet")
    _, (page,), images = case("adelaidet", annotations=CASES / "files/deepsolo37/labels/train_37voc.json")
    assert ([box.text for box in page.regions], page.by_a_person, images) == (SIGNS, False, ["signs_1.jpg"])


def test_paddleocr_3s_turn_is_undone_and_its_unwarping_refused(tmp_path):
    with pytest.raises(LabelError, match="use_doc_unwarping=False"):
        case("paddle3-preprocessed")
    result = document("paddle3-preprocessed")
    result["doc_preprocessor_res"]["model_settings"]["use_doc_unwarping"] = False
    _, (page,), _ = read(saved(tmp_path, "signs_1_res.json", result), images_of(tmp_path / "labels"))
    assert page.regions[0].points == ENTRANTS


def test_paddleocr_2s_results_become_label_txt_only_when_converted():
    file = case("paddle2")[0]
    assert (file.format.written_as, file.format is FORMATS["paddleocr"]) == (None, False)


def test_a_label_studio_task_of_several_images_is_written_as_one_task():
    file, pages, images = case("ls-multipage")
    assert (images, [page.regions[0].text for page in pages]) == (["p1.png", "p2.png"], ["Invoice", "Payment"])
    assert json.loads(written(file, *pages)) == document("ls-multipage")
    (task,) = json.loads(written(file, refined(pages[1], [found(QUAD, "new")])))
    entries = task["annotations"][0]["result"]
    assert [(e["from_name"], e["item_index"]) for e in entries[:2]] == [("bbox", 1), ("transcription", 1)]
    assert entries[2:] == document("ls-multipage")[0]["annotations"][0]["result"][:8]


def test_predictions_that_are_only_ids_are_an_error(tmp_path):
    task = {"data": {"ocr": "a.png"}, "annotations": [], "predictions": [12]}
    with pytest.raises(LabelError, match="only the ids of its predictions"):
        read(saved(tmp_path, "a.json", [task]))
    good, bad = read(saved(tmp_path, "a.json", [*document("ls-upload-space"), task]))[1]
    assert len(good.boxes()) == 4
    with pytest.raises(LabelError, match="only the ids of its predictions"):
        bad.boxes()


@pytest.mark.parametrize(("name", "image"), [("paddleocr", "a\tb.png"), ("paddleocr", "a\n.png"), ("cvat", "a\1.png")])
def test_a_name_that_a_format_cannot_hold_is_refused(name, image):
    with pytest.raises(LabelError, match="cannot hold"):
        list(FORMATS[name].write([Page(image, [])]))


@pytest.mark.parametrize("name", ["coco", "mmocr", "cvat", "label-studio"])
def test_other_formats_hold_a_tab_and_a_line_break_in_a_name(tmp_path, name):
    path = saved(tmp_path, FORMATS[name].file_name, "".join(FORMATS[name].write([Page("a\tb\n.png", [], (9, 9))])))
    assert read(path)[1][0].image == "a\tb\n.png"


def test_a_lone_surrogate_is_refused_in_a_text_and_survives_elsewhere(tmp_path):
    for key in ("text", "id"):
        with pytest.raises(LabelError, match=r"a\.json, box 0: .*half of a surrogate pair"):
            read(saved(tmp_path, "a.json", [{"points": QUAD, key: "cut \ud83d"}]))
    file, (page,), _ = read(saved(tmp_path, "a.json", [{"points": QUAD, "note": "cut \ud83d"}]))
    assert json.loads(written(file, page).encode())[0]["note"] == "cut \ud83d"


@pytest.mark.parametrize("depth", [101, 900, 200_000])
@pytest.mark.parametrize(
    ("name", "around", "opening", "closing"),
    [
        ("a.json", '{"shapes": [], "mine": %s}', "[", "]"),
        ("Label.txt", 'a.png\t[{"points": [], "mine": %s}]', "[", "]"),
        ("a.xml", "<annotations>%s</annotations>", "<a>", "</a>"),
        ("a.hocr", "<html>%s</html>", "<div>", "</div>"),
    ],
)
def test_deep_nesting_meets_a_stated_limit(tmp_path, depth, name, around, opening, closing):
    with pytest.raises(LabelError, match=f"{name}.*nested more than 100 levels"):
        read(saved(tmp_path, name, around % (opening * depth + closing * depth)))


@pytest.mark.parametrize("name", ["coco-cvat", "ls-multipage", "textocr"])
def test_a_whole_set_is_parsed_once(monkeypatch, name):
    parses, loads = [], json.loads
    monkeypatch.setattr(base.json, "loads", lambda text: parses.append(text) or loads(text))
    (file,) = find_label_files(CASES / "files" / name / "labels")
    list(file.pages())
    written(file, *file.pages())
    assert len(parses) == 1


def test_notes_and_other_outputs_among_the_labels_are_passed_over(tmp_path):
    saved(tmp_path, "page.hocr", (OCR / "hocr/page.hocr").read_text())
    saved(tmp_path, "page.txt", "Invoice number\n20 41 7 0\n")
    saved(tmp_path, "README.txt", "Each row is like this:\n0,0,9,1,20,0,20,9,9,10,0,9,text\n")
    saved(tmp_path, "report.html", "<html><body>no page</body></html>")
    saved(tmp_path, "notes.json", {"categories": []})
    saved(tmp_path, "gt_b.txt", "this one is damaged")
    damaged, hocr = find_label_files(tmp_path)
    assert hocr.name == "page.hocr"
    with pytest.raises(LabelError, match=r"gt_b\.txt, line 1"):
        list(damaged.pages())


SPLINTERS = [
    b"",
    b"null",
    b"[]",
    b"{}",
    b'"',
    b",",
    b";",
    b"0",
    b"1e999",
    b"nan",
    b"\xff",
    b"\0",
    b"\n",
    b"<",
    b"<![x",
    b"-",
]


@pytest.mark.parametrize(
    "folder", sorted([*CASES.glob("files/*/labels"), *OCR.glob("[!i]*")]), ids=lambda p: "-".join(p.parts[-2:])
)
def test_a_damaged_case_is_refused_or_can_be_refined_and_written(tmp_path, folder):
    source, rng = min(folder.iterdir()), random.Random(0)
    whole, path, refused = source.read_bytes(), tmp_path / source.name, 0
    for _ in range(int(os.environ.get("BOXADJUSTER_TEST_DAMAGES", 40))):
        start = rng.randrange(len(whole))
        path.write_bytes(whole[:start] + rng.choice(SPLINTERS) + whole[start + rng.randrange(6) :])
        try:
            file, pages, _ = read(path, unit=rng.choice(["keep", "word"]))
        except LabelError as error:
            refused += 1
            assert path.name in str(error)
            continue
        for page in pages:
            page.place((940, 540))
        moved = [
            [kept(p, i, points=QUAD, bezier=False, text="a") for i, r in enumerate(p.regions) if not r.bezier]
            for p in pages
        ]
        if not file.format.written_as:
            written(
                file, *(refined(page, [*boxes, found(QUAD, "b")]) for page, boxes in zip(pages, moved, strict=True))
            )
    assert refused
