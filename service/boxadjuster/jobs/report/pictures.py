"""An image as the report shows it: whole, and no larger than its text needs."""

import cv2
import numpy as np

from boxadjuster.imaging.decoding import Picture, as_jpeg
from boxadjuster_client import RefinedBox

_USUAL_SIDE, _LONGEST_SIDE = 1280, 4096
_LEGIBLE_HEIGHT = 18


def preview(picture: Picture, boxes: list[RefinedBox]) -> bytes:
    """A JPEG, which cards are cut from too. It carries none of the original's metadata."""
    pixels, side = picture.colour, max(picture.width, picture.height)
    if side > _USUAL_SIDE:
        outlines = (box.points for box in boxes if box.outcome not in {"passed", "unusable"})
        heights = [min(cv2.minAreaRect(np.array(points, np.float32))[1]) for points in outlines]
        small_text = max(float(np.percentile(heights, 10)), 1) if heights else side
        scale = min(max(_USUAL_SIDE / side, _LEGIBLE_HEIGHT / small_text), _LONGEST_SIDE / side)
        if scale < 0.9 or side > _LONGEST_SIDE:
            size = max(round(picture.width * scale), 1), max(round(picture.height * scale), 1)
            pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
    return as_jpeg(pixels, 75, "420")
