"""The loop with the shipped models, on drawn text."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from boxadjuster.imaging.decoding import decode
from boxadjuster_client import Box, Options, shapes
from boxadjuster_client.formats import find_label_files
from drawing import EXAMPLES, MARKET, ROUGH_MARKET, ROUGH_STATION, SIGN, STATION, draw, iou, rectangle, shifted

BLANK = rectangle(330, 20, 420, 50)


def test_rough_boxes_are_moved_onto_their_words(refine):
    result = refine(SIGN, [ROUGH_MARKET, ROUGH_STATION])
    for box, truth, text in zip(result.boxes, (MARKET, STATION), ("MARKET", "Station"), strict=True):
        assert (box.verdict, box.outcome, box.text, box.text_reliable) == ("keep", "moved", text, True)
        assert iou(box.points, truth) > 0.8
        assert box.confidence > box.confidence_before


def test_a_good_box_comes_back_exactly(refine):
    box = refine(SIGN, [MARKET]).boxes[0]
    assert (box.points, box.outcome, box.verdict) == (MARKET, "unchanged", "keep")


@pytest.mark.parametrize("policy", ["grid", "paper", "rlst"])
def test_the_papers_policies_move_boxes_and_never_lower_the_confidence(refine, policy):
    page = next(find_label_files(EXAMPLES / "boxes")[0].pages())
    boxes = refine((EXAMPLES / "images/signs_1.jpg").read_bytes(), page.boxes()[:12], policy=policy, details=True).boxes
    gains = [box.confidence - box.confidence_before for box in boxes]
    assert min(gains) >= 0 and np.mean(gains) > 0.03
    assert max(len(box.trajectory) for box in boxes) <= (10 if policy == "grid" else 20)
    if policy != "rlst":
        assert all(
            np.abs(np.diff(box.trajectory, axis=0)).sum((1, 2)).round(1).tolist() == [1] * (len(box.trajectory) - 1)
            for box in boxes
            if box.trajectory
        )


def test_a_flat_crop_reads_empty_and_is_dropped(refine):
    box = refine(SIGN, [BLANK]).boxes[0]
    assert (box.reading, box.confidence, box.verdict) == ("", 0, "drop")


def test_an_image_without_boxes_gives_an_empty_result(refine):
    assert (refine(SIGN, [], unit="word").boxes, refine(SIGN, []).width) == ([], SIGN.width)


@pytest.mark.parametrize(
    ("points", "reason"),
    [
        ([(5, 5)] * 4, "no area"),
        ([(0, 0), (10, 10), (20, 20), (30, 30)], "no area"),
        ([(0, 0), (0, 0), (40, 10), (0, 10)], "same point"),
        ([(0, 0), (40, 0), (40, 10)], "4 points"),
        (rectangle(0, 50, 470, 52), "too thin"),
        ([], "4 points"),
        ([(math.nan, 0), (40, 0), (40, 10), (0, 10)], "finite"),
        (rectangle(500, 0, 560, 20), "outside"),
        (rectangle(0, 0, 1e30, 20), "outside"),
        ([(10, 10), (20, 20), (30, 30), (40, 40), (50, 50), (60, 60)], "curve"),
    ],
)
def test_an_unusable_box_gets_a_reason_and_the_rest_go_on(refine, points, reason):
    bad, good = refine(SIGN, [points, ROUGH_MARKET]).boxes
    assert (bad.verdict, bad.outcome, good.text) == ("ignore", "unusable", "MARKET")
    assert reason in bad.reason


@pytest.mark.parametrize(
    "order", [[0, 3, 2, 1], [0, 2, 1, 3], [0, 1, 3, 2], [1, 2, 3, 0], [2, 3, 0, 1], [3, 0, 1, 2], [2, 1, 0, 3]]
)
def test_any_corner_order_comes_back_clockwise_from_the_top_left(refine, order):
    box = refine(SIGN, [[MARKET[corner] for corner in order]]).boxes[0]
    assert box.text == "MARKET"
    assert np.abs(np.subtract(box.points, MARKET)).max() < 4


@pytest.mark.parametrize("degrees", [45, 90, 180, 270])
def test_turned_text_is_read_the_right_way(refine, degrees):
    image, boxes = draw({"MARKET": (130, 180)}, size=(400, 400))
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    truth = (np.array(boxes["MARKET"]) - 199.5) @ [[cos, -sin], [sin, cos]] + 199.5
    given = truth if degrees == 45 else rectangle(*shapes.bounds(truth.tolist()))
    box = refine(image.rotate(degrees, Image.Resampling.BICUBIC), [given]).boxes[0]
    assert box.text == "MARKET"
    assert np.abs(box.points - truth).max() < 5


def test_a_narrow_upright_digit_is_not_turned(refine):
    image, _ = draw({"7": (100, 50)}, font_size=26)
    box = refine(image, [rectangle(99, 52, 116, 82)]).boxes[0]
    assert box.reading == "7" and box.points[0][1] < box.points[3][1] - 15


def test_a_box_partly_off_the_image_is_refined(refine):
    box = refine(SIGN.crop((55, 34, 480, 200)), [np.array(shifted(MARKET, -12, -8)) - (55, 34)]).boxes[0]
    assert (box.text, box.verdict) == ("MARKET", "keep")


def test_text_that_differs_from_its_ground_only_in_hue_is_seen(refine):
    image, boxes = draw({"MARKET": (60, 30)}, paper=(0, 130, 0), ink=(255, 0, 0))
    assert refine(image, boxes.values()).boxes[0].text == "MARKET"


LINE = "Thank you for shopping with us and please come back next week"


def test_a_long_line_stays_whole_and_does_not_change_its_neighbour(refine):
    image, boxes = draw({LINE: (20, 20), "Total": (20, 90)}, size=(1000, 150), font_size=28)
    line, word = refine(image, [shifted(boxes[LINE], 6, -4, -8, 3), boxes["Total"]]).boxes
    assert line.reading.replace(" ", "") == LINE.replace(" ", "") and iou(line.points, boxes[LINE]) > 0.75
    (alone,) = refine(image, [boxes["Total"]]).boxes
    assert (word.points, word.text, word.confidence) == (alone.points, alone.text, alone.confidence)


@pytest.mark.parametrize("unit", ["keep", "word"])
def test_results_do_not_depend_on_the_batch(refiner, unit):
    files = find_label_files(EXAMPLES / "boxes")
    pages = [(decode((EXAMPLES / f"images/{p.image}.jpg").read_bytes()), p.boxes()) for f in files for p in f.pages()]
    pages += [(decode((EXAMPLES / "images/signs_1.jpg").read_bytes()), [box]) for box in pages[0][1]]
    assert refiner.loop.refine(pages, Options(unit=unit)) == [
        refiner.loop.refine([page], Options(unit=unit))[0] for page in pages
    ]


def test_ids_scores_and_unknown_fields_come_back(refine):
    box = refine(SIGN, [{"points": ROUGH_MARKET, "id": 7, "score": 0.9, "mine": {"a": [1]}}]).boxes[0].model_dump()
    assert (box["id"], box["score"], box["mine"], box["sources"]) == (7, 0.9, {"a": [1]}, [0])


def test_details_come_only_on_request(refine):
    plain, detailed = (refine(SIGN, [ROUGH_MARKET], details=wanted).boxes[0] for wanted in (False, True))
    assert plain.trajectory is None
    assert (detailed.trajectory[-1], len(detailed.character_confidences)) == (detailed.points, 6)


point = st.tuples(st.floats(-60, 540), st.floats(-60, 260))


@given(st.lists(st.lists(point, min_size=3, max_size=8), max_size=4), st.sampled_from(["keep", "word"]))
def test_every_box_is_in_some_result_and_no_move_makes_one_cross_itself(refine, outlines, unit):
    boxes = refine(SIGN, [Box(points=points) for points in outlines], unit=unit).boxes
    assert {source for box in boxes for source in box.sources} == set(range(len(outlines)))
    for box in boxes:
        assert all(0 <= p <= 1 for p in (box.confidence, box.p_box, box.p_text, box.p_reading))
        assert box.outcome in {"unchanged", "unusable"} or not shapes.crosses_itself(box.points)
