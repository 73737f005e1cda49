"""hOCR, ALTO and PAGE XML are written back with their structure."""

import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boxadjuster_client import LabelError, shapes
from drawing import rectangle
from label_cases import LINES, OCR, WORDS, found, kept, read, refined, saved, written

each_format = pytest.mark.parametrize("name", ["hocr", "alto", "page-xml"])
TEXTS = st.text(st.sampled_from(list("aZ9,<&\"'é薄")), min_size=1, max_size=4)


def source(name):
    return next((OCR / name).iterdir()).read_text()


def rewritten(tmp_path, file, page, boxes):
    """The new file, once it is known to be well-formed, with unique ids and every element inside its parent."""
    text = written(file, refined(page, boxes))
    root, kind = ElementTree.fromstring(text), file.format
    ids = [own for element in root.iter() if (own := element.get(kind.id_attribute))]
    assert len(ids) == len(set(ids))
    (new, _, _) = read(path := saved(tmp_path, file.name, text))
    for parent in new.parsed(kind.parse).root.iter():
        for child in parent:
            if (outer := kind.outline(parent)) and (inner := kind.outline(child)):
                assert shapes.bounds(outer + inner) == shapes.bounds(outer)
    return path


def texts(path, unit):
    return [box.text for box in read(path, unit=unit)[1][0].regions]


@each_format
@pytest.mark.parametrize("unit", ["keep", "word"])
def test_nothing_changes_where_no_box_does(name, unit):
    file, (page,), _ = read(OCR / name, unit=unit)
    text = written(file, refined(page, [kept(page, index) for index in range(len(page.regions))]))
    assert ElementTree.canonicalize(text, with_comments=True) == ElementTree.canonicalize(
        source(name), with_comments=True
    )
    assert ("<!DOCTYPE html" in text) == (name == "hocr")


@each_format
def test_words_are_split_joined_dropped_ignored_and_found_within_their_lines(tmp_path, name):
    file, (page,), _ = read(OCR / name, unit="word")
    boxes = [
        kept(page, 0, points=rectangle(28, 26, 60, 52), text="In"),
        kept(page, 0, points=rectangle(64, 26, 124, 52), text="voice", text_reliable=False),
        kept(page, 1, points=rectangle(133, 30, 321, 50), text="number20417", sources=[1, 2]),
        kept(page, 3, verdict="ignore"),
        kept(page, 5),
        *(kept(page, index, verdict="drop") for index in (4, 6, 7, 8)),
        found(rectangle(147, 88, 176, 108), "next"),
        found(rectangle(330, 30, 400, 50), "end"),
        found(rectangle(460, 170, 500, 190), "2"),
        found(rectangle(400, 170, 450, 190), "Page"),
    ]
    path = rewritten(tmp_path, file, page, boxes)
    assert texts(path, "keep") == ["In voice number20417 end", "Delivery next Monday,", "Page 2"]
    words = read(path, unit="word")[1][0].regions
    assert [(w.points, w.reliable) for w in words[:2]] == [(boxes[0].points, None), (boxes[1].points, False)]
    assert [(word.text, word.score) for word in words if word.ignore] == [("Delivery", 0)]
    assert "Total" not in path.read_text()
    if name == "alto":
        assert re.findall(r"<(String|SP) ", path.read_text())[:8] == ["String", "SP"] * 3 + ["String"] * 2


@each_format
def test_a_lines_new_text_reaches_its_words(tmp_path, name):
    file, (page,), _ = read(OCR / name)
    boxes = [
        kept(page, 0, text="Invoice number 20411", points=rectangle(34, 28, 325, 52)),
        kept(page, 1, text="A Delivery onMonday, 9:30 sharp"),
        kept(page, 2, verdict="ignore"),
        found(rectangle(400, 170, 500, 190), "Page 2"),
    ]
    path = rewritten(tmp_path, file, page, boxes)
    lines, words = (read(path, unit=unit)[1][0].regions for unit in ("keep", "word"))
    assert [line.label for line in lines] == [boxes[0].text, boxes[1].text, "###", "Page 2"]
    assert [word.text for word in words[:8]] == f"{boxes[0].text} {boxes[1].text}".split()
    assert [lines[0].points, words[0].points] == [boxes[0].points, rectangle(34, 30, 122, 50)]
    assert words[2].points == rectangle(243, 31, 321, 50)


@each_format
@settings(max_examples=25)
@given(unit=st.sampled_from(["keep", "word"]), data=st.data())
def test_any_result_reads_back(tmp_path, name, unit, data):
    file, (page,), _ = read(OCR / name, unit=unit)
    corners = st.tuples(st.integers(0, 400), st.integers(0, 170))
    outlines = corners.map(lambda at: rectangle(*at, at[0] + 100, at[1] + 25))
    phrases = st.lists(TEXTS | st.sampled_from(WORDS), min_size=1, max_size=1 if unit == "word" else 5).map(" ".join)
    pieces = st.lists(st.tuples(outlines, phrases, st.sampled_from(["keep", "ignore"])), max_size=1 + (unit == "word"))
    boxes = [
        found(points, text, verdict=verdict, sources=sources)
        for sources in [*([index] for index in range(len(page.regions))), [], []]
        for points, text, verdict in data.draw(pieces)
    ]
    text = written(file, refined(page, boxes))
    ElementTree.fromstring(text)
    again = read(saved(tmp_path, file.name, text), unit=unit)[1][0].regions
    assert sorted((r.text, r.ignore) for r in again) == sorted((b.text, b.verdict == "ignore") for b in boxes)
    assert unit == "keep" or sorted(r.points for r in again) == sorted(box.points for box in boxes)


def test_a_line_without_words_gets_them_when_it_is_split(tmp_path):
    path = saved(tmp_path, "page.xml", re.sub(r"<pc:Word .*?</pc:Word>", "", source("page-xml"), flags=re.S))
    file, (page,), _ = read(path, unit="word")
    assert [box.text for box in page.regions] == LINES
    pieces = [kept(page, 2, points=rectangle(x, 140, x + 60, 160), text=text) for x, text in ((30, "Sum"), (99, "12"))]
    path = rewritten(tmp_path / "out", file, page, [kept(page, 0), *pieces])
    assert (texts(path, "word"), texts(path, "keep")) == ([LINES[0], "Sum", "12"], [LINES[0], "Sum 12"])
    assert f">{LINES[0]}\nSum 12<" in path.read_text()


def test_hocr_keeps_its_baseline_where_it_was(tmp_path):
    file, (page,), _ = read(OCR / "hocr")
    assert "bbox 30 83 365 112; baseline 0 -7;" in written(
        file, refined(page, [kept(page, 1, points=rectangle(30, 83, 365, 112))])
    )


def test_hocr_may_be_plain_html_with_a_span_for_each_character(tmp_path):
    letters = "".join(f"\n  <span class=ocrx_cinfo title='x_bboxes 0 0 5 9'>{c}</span>" for c in ("a", "&eacute;"))
    word = f"<span class=ocrx_word title='bbox 0 0 20 9'>{letters}\n</span>"
    page = f"<div class=ocr_page title='image \"x;y.png\"; bbox 0 0 50 50'><p>{word}<br></div>"
    file, (page,), _ = read(saved(tmp_path, "a.html", f"<html><meta charset=utf-8><body>{page}</body></html>"))
    assert (page.image, [box.text for box in page.regions]) == ("x;y.png", ["aé"])
    assert 'title="bbox 0 0 20 9">ae</span><br/>' in written(file, refined(page, [kept(page, 0, text="ae")]))


def test_alto_in_tenths_of_a_millimetre_is_scaled_both_ways(tmp_path):
    doubled = re.sub(r'(POS|WIDTH|HEIGHT)="(\d+)"', lambda m: f'{m[1]}="{2 * int(m[2])}"', source("alto"))
    file, (page,), _ = read(saved(tmp_path, "a.xml", doubled.replace(">pixel<", ">mm10<")), OCR / "images", unit="word")
    assert page.regions[0].points == rectangle(32, 30, 122, 50)
    moved = refined(page, [kept(page, 0, points=rectangle(30, 30, 120, 50))])
    assert '"string_0" HPOS="60" VPOS="60" WIDTH="180" HEIGHT="40"' in written(file, moved)


def test_a_page_that_transkribus_calls_finished_is_a_persons(tmp_path):
    plain = re.sub(r' conf="[\d.]+"', "", source("page-xml"))
    finished = plain.replace("</pc:Metadata>", '<TranskribusMetadata status="GT"/></pc:Metadata>')
    assert [read(saved(tmp_path, "a.xml", text))[1][0].by_a_person for text in (plain, finished)] == [False, True]


@each_format
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    with pytest.raises(LabelError, match=r"page\.xml: (it ends inside|not valid XML)"):
        read(saved(tmp_path, "page.xml", source(name)[:-400]))
