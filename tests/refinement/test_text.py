"""Given text, verdicts and thresholds."""

import pytest
from PIL import ImageFilter

from boxadjuster.models.recognizer import Reading
from boxadjuster.refinement.verdicts import decide
from boxadjuster_client import Options
from drawing import MARKET, ROUGH_MARKET, SIGN, rectangle

BLANK = rectangle(330, 20, 420, 50)
BLURRED = SIGN.filter(ImageFilter.GaussianBlur(6))


def test_eq_1_punishes_a_reading_that_is_too_short():
    reading = Reading("EXI", (1.0, 0.8, 0.6))
    assert (reading.confidence(), reading.confidence(2), reading.confidence(4)) == pytest.approx((0.8, 0.8, 0.6))


@pytest.mark.parametrize(
    ("image", "given", "mode", "text", "reliable"),
    [
        (SIGN, "MARKFT", "hint", "MARKET", True),
        (SIGN, "Market!", "hint", "Market!", True),
        (SIGN, "  ", "trusted", "MARKET", True),
        (SIGN, "MARKFT", "trusted", "MARKFT", True),
        (SIGN, "MÄRKET", "hint", "MÄRKET", False),
        (BLURRED, "MARKFT", "hint", "MARKFT", False),
    ],
)
def test_which_text_stands(refine, image, given, mode, text, reliable):
    box = refine(image, [{"points": MARKET, "text": given}], text=mode).boxes[0]
    assert (box.text, box.text_reliable) == (text, reliable)


def test_a_persons_box_is_never_demoted_and_a_box_can_override_the_mode(refine):
    boxes = [
        {"points": BLANK, "text": "faint"},
        {"points": BLANK},
        {"points": BLANK, "text": "faint", "text_mode": "hint"},
    ]
    assert [box.verdict for box in refine(SIGN, boxes, text="trusted").boxes] == ["keep", "ignore", "drop"]


def test_text_in_an_unknown_script_is_never_dropped_or_replaced(refine):
    box = refine(SIGN, [{"points": BLANK, "text": "出口"}]).boxes[0]
    assert (box.verdict, box.text, box.foreign) == ("ignore", "出口", True)


def test_a_box_given_as_ignored_passes_untouched(refine):
    box = refine(SIGN, [{"points": ROUGH_MARKET[::-1], "text": "###"}], unit="word").boxes[0]
    assert (box.points, box.text, box.verdict) == ([tuple(point) for point in ROUGH_MARKET[::-1]], "###", "ignore")


def test_unreadable_text_is_ignored_not_dropped_and_lowers_the_quality(refine):
    result = refine(BLURRED, [MARKET])
    assert result.boxes[0].verdict == "ignore"
    assert result.quality < refine(SIGN, [MARKET]).quality


def test_the_spotters_score_counts_as_evidence(refine):
    low, high = refine(BLURRED, [{"points": MARKET, "score": score} for score in (0.1, 0.99)]).boxes
    assert low.p_box < high.p_box


def test_other_thresholds_apply_to_a_stored_result(refine):
    strict = {"keep_above": 1, "reliable_above": 1, "drop_below": 0}
    boxes = [{"points": MARKET, "text": "MARKFT"}, BLANK]
    again = decide(refine(SIGN, boxes), Options(**strict))
    assert again == refine(SIGN, boxes, **strict)
    assert (again.boxes[0].text, again.boxes[1].verdict) == ("MARKFT", "ignore")
