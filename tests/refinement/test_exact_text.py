"""Text that is right to the character, in the scripts and symbols that people use."""

import pytest
from shapely import Polygon, union_all

from boxadjuster_client.formats import find_label_files
from drawing import ROOT, page_of

CASES = ROOT / "tests/cases/content"


@pytest.mark.parametrize(
    "words",
    [
        ["£19.99", "garçon", "7.74", "Größe", "phở", "Łódź", "€1.250,00", "-3.5°C", "Facebook.com/BarWangRice"],
        ["Счёт", "получатель", "улица", "ТОВАР", "работа"],
        ["ΤΑΜΕΙΟ", "απόδειξη", "σύνολο", "ΕΞΟΔΟΣ"],
    ],
)
def test_words_are_read_exactly_and_the_page_settles_their_script(refine, words):
    boxes = refine(*page_of(words), unit="word").boxes
    assert [box.text for box in boxes] == words
    assert sum(box.text_reliable for box in boxes) >= 0.75 * len(words)


def test_a_word_that_two_scripts_could_spell_is_not_reliable_on_a_page_of_both(refine):
    box = refine(*page_of(["ТОВАР", "получатель", "улица", "invoice", "number"])).boxes[0]
    assert box.verdict == "keep" and not box.text_reliable


def test_a_right_hint_keeps_its_script_and_its_typography(refine):
    words = ["ΤΑΜΕΙΟ", "don’t", "garc\u0327on", "10–20"]
    image, boxes = page_of([word.replace("c\u0327", "ç") for word in words])
    result = refine(image, [{"points": box, "text": word} for box, word in zip(boxes, words, strict=True)])
    assert [(box.text, box.text_reliable) for box in result.boxes] == [(word, True) for word in words]


def test_what_it_cannot_read_is_neither_passed_off_nor_dropped(refine):
    boxes = refine(*page_of(["שלום", "საქართველო", "Հայաստան", "Azərbaycan", "5★"])).boxes
    assert not any(box.text_reliable or box.verdict == "drop" for box in boxes)
    assert all(box.foreign and box.verdict == "ignore" for box in boxes[:3])


def case(refine, name, hints=True, **options):
    regions = next(find_label_files(CASES / name / "labels", "icdar2015")[0].pages()).regions
    boxes = [{"points": region.points, "text": region.text if hints else None} for region in regions]
    return regions, refine((CASES / name / "images/a.png").read_bytes(), boxes, **options).boxes


def test_a_clipped_minus_is_read_or_the_text_is_not_reliable(refine):
    given, boxes = case(refine, "minus-cut")
    assert all(box.text == f"-{g.text}" or not box.text_reliable for g, box in zip(given, boxes, strict=True))
    assert sum(box.text_reliable for box in boxes) > 6


@pytest.mark.parametrize("name", ["repeats", "sevenseg", "rtl", "single"])
def test_right_texts_stay_whole_on_their_own_boxes(refine, name):
    given, boxes = case(refine, name, unit="word")
    assert [box.text for box in boxes] == [region.text for region in given]
    assert name == "rtl" or all(box.verdict == "keep" for box in boxes)


@pytest.mark.parametrize("name", ["repeats", "sevenseg", "single"])
def test_without_hints_a_text_is_right_or_not_reliable(refine, name):
    given, boxes = case(refine, name, hints=False, unit="word")
    boxes = [box for box in boxes if not given[box.sources[0]].text.startswith("O0")]  # one font draws O as it does 0
    assert [
        (given[b.sources[0]].text, b.text) for b in boxes if b.text_reliable and b.text != given[b.sources[0]].text
    ] == []
    assert sum(box.text_reliable for box in boxes) > 0.6 * len(given)


@pytest.mark.parametrize("unit", ["keep", "word"])
def test_both_lines_under_a_box_stay_covered(refine, unit):
    given, boxes = case(refine, "twoline", unit=unit)
    for index, region in enumerate(given):
        own = [box for box in boxes if index in box.sources and box.verdict != "drop"]
        _, top, _, bottom = union_all([Polygon(box.points) for box in own]).bounds
        assert bottom - top > 0.85 * (region.points[2][1] - region.points[0][1])
        assert " ".join(box.text for box in own) == region.text


def test_stacked_letters_are_read_right_or_ignored(refine):
    truth = next(find_label_files(CASES / "stacked/truth", "icdar2015")[0].pages()).regions
    boxes = case(refine, "stacked")[1]
    kept = [(box.text, true.text) for box, true in zip(boxes, truth, strict=True) if box.verdict != "ignore"]
    assert len(kept) >= 2 and all(text == true for text, true in kept)


def test_a_spotters_attempt_at_a_script_that_it_lacks_is_not_kept(refine):
    image, boxes = page_of(["საქართველო"])
    (box,) = refine(image, [{"points": boxes[0], "text": "LoJomm3gem"}]).boxes
    assert (box.verdict, box.foreign, box.contradicted) == ("ignore", True, True)
