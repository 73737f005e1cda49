"""The finder, and boxes from several spotters."""

import numpy as np
import pytest
from PIL import Image

from drawing import MARKET, ROUGH_MARKET, ROUGH_STATION, SIGN, STATION, draw, iou, shifted


def marked(result):
    return [(box.text, box.verdict, box.sources) for box in result.boxes if box.verdict != "drop"]


def test_a_missed_word_is_added_as_a_label(refine):
    result = refine(SIGN, [{"points": ROUGH_MARKET, "id": 1}], unit="word", find=True)
    assert marked(result) == [("MARKET", "keep", [0]), ("Station", "keep", [])]
    given, found = result.boxes[:2]
    assert (given.outcome, given.id, found.outcome, found.id) == ("moved", 1, "found", None)
    assert found.text_reliable and iou(found.points, STATION) > 0.75


def test_where_the_unit_is_unknown_it_is_added_as_ignored(refine):
    assert marked(refine(SIGN, [MARKET], find=True)) == [("MARKET", "keep", [0]), ("Station", "ignore", [])]


@pytest.mark.parametrize("given", [{"text": "###"}, {"text": "FRESH BREAD DAILY", "text_mode": "trusted"}])
def test_nothing_is_found_on_what_a_person_marked(refine, given):
    image, boxes = draw({"FRESH BREAD DAILY": (40, 60)})
    result = refine(image, [{"points": boxes["FRESH BREAD DAILY"], **given}], unit="word", find=True)
    assert [sources for *_, sources in marked(result)] == [[0]]


@pytest.mark.parametrize("font_size", [11, 60, 130, 420])
def test_tiny_and_large_text_is_found_once(refine, font_size):
    image, boxes = draw({"Harbour": (font_size, font_size)}, (6 * font_size + 60, 3 * font_size + 40), font_size)
    result = refine(image, [], unit="word", find=True)
    assert marked(result) == [("Harbour", "keep", [])] and iou(result.boxes[0].points, boxes["Harbour"]) > 0.55


def test_words_on_the_seams_of_an_image_too_large_for_one_pass_are_whole(refine):
    words = {f"Platform{n}": (900 + 31 * n, 20 + 45 * n) for n in range(8)}
    result = refine(draw(words, (2200, 400), 24)[0], [], unit="word", find=True)
    assert sorted(text for text, *_ in marked(result)) == sorted(words)


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (300, 200)])
def test_an_empty_image_has_nothing(refine, size):
    assert refine(Image.new("L", size, 128), [], unit="word", find=True).boxes == []


@pytest.mark.parametrize("unit", ["keep", "word"])
def test_several_spotters_give_one_result_for_each_word(refine, unit):
    boxes = [{"points": ROUGH_MARKET}, {"points": ROUGH_STATION, "spotter": 1}, {"points": MARKET, "spotter": 1}]
    assert marked(refine(SIGN, boxes, unit=unit)) == [("MARKET", "keep", [0, 2]), ("Station", "keep", [1])]


def test_their_agreement_is_evidence(refine):
    faint = np.asarray(SIGN.resize((70, 29)).resize(SIGN.size))

    def result(*others):
        boxes = [{"points": points, "text": "MARKET", "spotter": n} for n, points in enumerate((MARKET, *others))]
        return refine(faint, boxes, unit="word").boxes[0]

    alone, missed, agreed = result(), result(STATION), result(shifted(MARKET, 1, 1, 1, 1))
    assert missed.p_box < alone.p_box < agreed.p_box and alone.p_given < agreed.p_given
