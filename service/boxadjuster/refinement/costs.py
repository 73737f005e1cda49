"""Estimates what an image and its boxes will take, before any of it is spent."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image

from boxadjuster_client import Box, Options, shapes

_POLICY_FACTORS = {"paper": 2, "grid": 24}
_GUIDED = 4  # for a trusted text, on average: one in doubt is read in dozens of boxes
_LONGEST = 64  # words; a longer box is squeezed
# The most that decoding holds at once. The codecs with more keep copies of the whole image.
_BYTES_A_PIXEL = 8
_BYTES_A_PIXEL_BY_KIND = {"progressive JPEG": 12, "AVIF": 16, "WEBP": 18, "JPEG2000": 25}
_KEPT_BYTES_A_PIXEL = 4
_FINDING_BYTES_A_PIXEL = 7  # on an image full of text
_BYTES_A_BOX = 9_000


class Cost(NamedTuple):
    words: float = 1  # time, in that of an ordinary word's box
    memory: int = 0  # bytes, at the peak


def estimate(image: Image.Image, boxes: Sequence[Box], options: Options) -> Cost:
    """From the image's header. Only the order of the work depends on this, and never a result."""
    pixels = image.width * image.height
    kind = "progressive JPEG" if image.info.get("progressive") else str(image.format)
    decoding = pixels / (1e6 if kind in {"JPEG", "MPO"} else 1e5)
    finding = pixels / 2e4 if options.find else 0
    guided = (_GUIDED if box.text and (box.text_mode or options.text) == "trusted" else 1 for box in boxes)
    words = sum(_words_in(box, pixels) * factor for box, factor in zip(boxes, guided, strict=True))
    words *= _POLICY_FACTORS.get(options.policy, 1)
    memory = max(
        pixels * _BYTES_A_PIXEL_BY_KIND.get(kind, _BYTES_A_PIXEL),
        pixels * (_KEPT_BYTES_A_PIXEL + options.find * _FINDING_BYTES_A_PIXEL) + len(boxes) * _BYTES_A_BOX,
    )
    return Cost(0.5 + decoding + finding + words, memory)


def _words_in(box: Box, pixels: int) -> float:
    """A long box takes longer to read, a large one to shrink, and a polygon to straighten."""
    area = abs(shapes.signed_area(box.points))
    if not 0 < area < math.inf:
        return 1
    length = sum(map(math.dist, box.points, box.points[1:] + box.points[:1])) / 2
    return min(max(length * length / area / 6, 1), _LONGEST) + min(area, pixels) / 1e6 + len(box.points) / 40
