"""What the other boxes of an image say of one."""

import numpy as np

from boxadjuster.imaging import Picture
from boxadjuster.refinement.context import contexts
from boxadjuster_client import Box, Options
from drawing import MARKET, ROUGH_MARKET, ROUGH_STATION, SIGN, STATION, draw, page_of, shifted

WORDS = ("MARKET", "HOTEL", "BAKERY", "GARDEN", "TICKET", "OFFICE")


def first_context(refiner, image, boxes):
    pages = [(Picture(np.asarray(image)), [Box(points=points) for points in boxes])]
    return contexts(refiner.loop.settle(pages, Options())[0])[0]


def test_a_lone_box_has_no_context(refiner):
    assert first_context(refiner, SIGN, [ROUGH_MARKET]) == (0, 0, 0, 0)


def test_near_words_are_more_company_than_far_ones(refiner):
    pages = (draw({"MARKET": (20, 20), "Station": place}, (900, 200)) for place in ((20, 60), (700, 150)))
    near, far = (first_context(refiner, image, boxes.values()).company for image, boxes in pages)
    assert near > 0.5 > 0.05 > far > 0


def test_well_drawn_neighbours_speak_for_a_box(refiner):
    good, rough = (first_context(refiner, SIGN, [MARKET, other]).fit for other in (STATION, ROUGH_STATION))
    assert good > 0 > rough


def test_among_words_of_an_unknown_script_an_unread_box_is_not_dropped(refine):
    image, boxes = page_of(["საქართველო", "თბილისი", "ქუთაისი", "Հայաստան", "Երևան", "xx"])
    image.paste(235, (0, 260, 400, 320))
    image.paste(120, (38, 280, 50, 284))
    alone, among = refine(image, boxes[-1:]).boxes[0], refine(image, boxes).boxes[-1]
    assert among.p_text > alone.p_text + 0.2 and among.verdict != "drop"


def test_a_nearly_right_box_stays_among_good_ones_and_moves_among_bad_ones(refine):
    image, boxes = draw({word: (30, 15 + 60 * row) for row, word in enumerate(WORDS)}, (300, 380))
    first, *others = boxes.values()
    nearly, rough = shifted(first, top=-3), [shifted(box, 20, -8, 9, -5) for box in others]
    outcomes = [refine(image, [nearly, *around]).boxes[0].outcome for around in (others, rough)]
    assert outcomes == ["unchanged", "moved"]
