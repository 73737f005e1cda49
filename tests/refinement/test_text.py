"""Given text, verdicts and thresholds."""

import numpy as np
import pytest
from PIL import ImageFilter

from boxadjuster.models.readings import Reading
from boxadjuster.refinement.verdicts import decide
from boxadjuster_client import Options
from drawing import MARKET, ROUGH_MARKET, SIGN, rectangle

BLANK = rectangle(330, 20, 420, 50)
BLURRED = SIGN.filter(ImageFilter.GaussianBlur(10))


def test_eq_1_punishes_a_reading_that_is_too_short():
    reading = Reading("EXI", (1.0, 0.8, 0.6))
    assert (reading.confidence(), reading.confidence(2), reading.confidence(4)) == pytest.approx((0.8, 0.8, 0.6))


@pytest.mark.parametrize(
    ("image", "given", "mode", "text", "reliable"),
    [
        (SIGN, "MARKFT", "hint", "MARKET", True),
        (SIGN, "Market!", "hint", "MARKET", True),
        (SIGN, "MA\u0308RKET", "hint", "MARKET", True),
        (SIGN, "MARKET", "check", "MARKET", True),
        (SIGN, "MARKFT", "check", "MARKFT", False),
        (SIGN, "  ", "trusted", "MARKET", True),
        (SIGN, "MARKET", "trusted", "MARKET", True),
        (SIGN, "MARKFT", "trusted", "MARKFT", False),
        (SIGN, "MƏRKET", "hint", "MƏRKET", False),
        (BLURRED, "MARKFT", "hint", "MARKFT", False),
        (BLURRED, "MARKET", "trusted", "MARKET", True),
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
    assert (again.boxes[0].text, again.boxes[1].verdict) == ("MARKET", "ignore")


def test_a_contradicted_trusted_text_has_a_reason_and_stays(refine):
    (box,) = refine(SIGN, [{"points": MARKET, "text": "MARKFT"}], text="trusted").boxes
    assert (box.verdict, box.contradicted, box.reading) == ("keep", True, "MARKET")
    assert box.text_reason == "the image shows another text" and box.p_label < 0.2


def test_no_text_of_a_mistaken_file_is_reliable(refine):
    boxes = [{"points": MARKET, "text": "text 0"}] * 3 + [{"points": BLANK, "text": "text 0"}]
    assert not any(box.text_reliable for box in refine(SIGN, boxes, text="trusted").boxes)


@pytest.mark.parametrize(("pattern", "reliable"), [("[A-Z]{6}", True), ("[A-Z]{5}", False), ("ARK|x", False)])
@pytest.mark.parametrize("mode", ["hint", "trusted"])
def test_a_reliable_text_matches_the_whole_pattern(refine, pattern, reliable, mode):
    result = refine(SIGN, [{"points": MARKET, "text": "MARKET"}], pattern=pattern, text=mode)
    assert decide(result, Options(reliable_above=0)).boxes[0].text_reliable == reliable


def test_a_text_given_as_not_reliable_stays_so(refine):
    (box,) = refine(SIGN, [{"points": MARKET, "text": "MARKET", "text_reliable": False}], text="check").boxes
    assert (box.verdict, box.text_reliable) == ("keep", False)


@pytest.mark.parametrize("policy", ["boxdqn", "grid", "paper", "rlst"])
def test_noise_is_not_taken_for_text_under_any_policy(refine, policy):
    noise = np.random.default_rng(0).integers(0, 256, (100, 200), np.uint8)
    (box,), (word,) = (refine(image, [MARKET], policy=policy).boxes for image in (noise, SIGN))
    assert box.p_text < 0.5 < 0.9 < word.p_text and box.verdict != "keep"
