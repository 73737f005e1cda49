import cv2
import numpy as np
import pytest
from PIL import Image

from boxadjuster_client import Client, shapes
from drawing import draw, iou

FLAT, BOXES = draw({"RESTAURANT": (130, 40)})
(LEFT, TOP), _, (RIGHT, BOTTOM), _ = BOXES["RESTAURANT"]
CENTRE, RADIUS = np.array([240, 220]), 160


def bent():
    x, y = np.meshgrid(np.arange(480) - CENTRE[0], CENTRE[1] - np.arange(200))
    places = np.float32([CENTRE[0] + np.arctan2(x, y) * RADIUS, CENTRE[1] - np.hypot(x, y)])
    return Image.fromarray(cv2.remap(np.asarray(FLAT), *places, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE))


def arc(above, below, left=0, top=0, right=0, bottom=0):
    def side(count, y):
        angles = (np.linspace(LEFT + left, RIGHT + right, count) - CENTRE[0]) / RADIUS
        return CENTRE + (CENTRE[1] - y) * np.c_[np.sin(angles), -np.cos(angles)]

    return shapes.as_points(np.r_[side(above, TOP + top), side(below, BOTTOM + bottom)[::-1]])


ROUGH = {"left": 14, "top": -8, "right": -12, "bottom": -6}


@pytest.mark.parametrize(("above", "below", "start"), [(4, 4, 0), (7, 7, 0), (5, 4, 0), (30, 30, 0), (8, 8, 3)])
def test_a_polygon_is_refined_along_its_curve_and_keeps_its_points(refine, above, below, start):
    given = np.roll(arc(above, below, **ROUGH), start, 0)
    box = refine(bent(), [given]).boxes[0]
    assert (box.text, len(box.points)) == ("RESTAURANT", above + below)
    assert iou(box.points, arc(20, 20)) > max(iou(given, arc(20, 20)) + 0.1, 0.72)


def test_bezier_control_points_come_back_as_control_points(service):
    with Client(service.url) as client:
        box = client.refine(bent(), [{"points": shapes.polygon_to_bezier(arc(7, 7, **ROUGH)), "bezier": True}]).boxes[0]
    assert (box.text, box.bezier, len(box.points)) == ("RESTAURANT", True, 8)
    assert iou(shapes.bezier_to_polygon(box.points), arc(20, 20)) > 0.78


def test_a_polygon_that_cannot_be_fitted_comes_back_unchanged(refine):
    scribble = [(10, 10), (200, 10), (200, 190), (190, 190), (190, 20), (20, 20), (20, 190), (105, 30), (10, 195)]
    box = refine(bent(), [scribble]).boxes[0]
    assert (box.points, box.reason) == (scribble, "no top and bottom curve fit this polygon")
