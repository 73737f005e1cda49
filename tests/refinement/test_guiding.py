"""People's boxes, which move only by the likelihood of their text."""

import numpy as np
import pytest
from PIL import ImageFilter

from boxadjuster.imaging import Picture, views
from boxadjuster.imaging.geometry import end_moves
from boxadjuster.imaging.rectified import rectify
from boxadjuster.models.recognizer import HOPELESS, Word, recognition_rewards
from boxadjuster.refinement.guiding import Guided, best_read
from boxadjuster_client import Box
from drawing import MARKET, ROUGH_MARKET, SIGN, STATION, iou, shifted

HAZY = SIGN.filter(ImageFilter.GaussianBlur(4.5))


def trusted(refine, image, points, text):
    return refine(image, [{"points": points, "text": text}], text="trusted").boxes[0]


def reward(refiner, image, points, text):
    word = Word(Picture(np.asarray(image)), np.float32(points), text)
    return recognition_rewards(refiner.loop.kit.recognizers, [word])[0]


def test_a_box_that_reads_surely_stays_exactly(refine):
    loose = [tuple(point) for point in shifted(MARKET, -5, -4, 5, 4)]
    box = trusted(refine, SIGN, loose, "MARKET")
    assert (box.points, box.outcome) == (loose, "unchanged")


def test_a_box_that_cuts_its_word_grows_over_it(refine):
    box = trusted(refine, SIGN, shifted(MARKET, left=28), "MARKET")
    assert box.text_reliable and iou(box.points, MARKET) > 0.85


def test_a_box_on_a_part_of_a_word_stays_if_that_is_its_text(refine):
    box = trusted(refine, SIGN, part := shifted(MARKET, left=28), "ARKET")
    assert iou(box.points, part) > 0.9 and not box.contradicted


def test_a_box_does_not_shrink_to_hide_a_missing_letter(refine):
    box = trusted(refine, SIGN, MARKET, "MARKE")
    assert (box.points, box.contradicted) == (MARKET, True)


def test_a_misread_box_moves_to_where_its_text_is_likelier(refine, refiner):
    rough = shifted(STATION, left=7, top=7, right=-5, bottom=6)
    box = trusted(refine, HAZY, rough, "Station")
    assert reward(refiner, HAZY, box.points, "Station") > reward(refiner, HAZY, rough, "Station") + 1
    assert iou(box.points, STATION) > iou(rough, STATION)


@pytest.mark.parametrize("text", ["MARKE", "ARKET", "ARK"])
def test_no_text_draws_an_end_in_over_the_ink(refiner, text):
    kit, quad = refiner.loop.kit, np.float32(MARKET)
    source = rectify(Picture(np.asarray(HAZY)), Box(points=MARKET))
    (best,) = best_read(kit.recognizers, kit.tuning, [Guided(source, quad, quad, text)])
    assert min(end_moves(quad, best)) > -0.11


def test_the_reward_tells_misread_boxes_apart_and_is_a_mean_over_those_that_can_spell(refiner):
    good, cut, worse = (reward(refiner, SIGN, shifted(MARKET, left=left), "MARKET") for left in (0, 28, 50))
    assert HOPELESS < worse < cut < -1 < good
    assert reward(refiner, SIGN, MARKET, "出口") == reward(refiner, SIGN, MARKET[::-1], "MARKET") == HOPELESS
    word = Word(Picture(np.asarray(SIGN)), np.float32(shifted(MARKET, left=28)), "MARKET")
    assert recognition_rewards(refiner.loop.kit.recognizers * 2, [word]) == pytest.approx([cut])


def test_moves_and_quads_convert_both_ways():
    frames, goal = views.end_frames(np.float32([ROUGH_MARKET])), np.float32([MARKET]) + np.eye(4, 2, dtype=np.float32)
    assert views.from_moves(views.to_moves(goal, frames), frames) == pytest.approx(goal, abs=1e-3)
