"""Where a synthetic scene's words are: the one definition of a right box."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Array, Quad
from boxadjuster_client import shapes

MARGIN = 0.14  # around the ink, as a share of its height


def placed(bounds: Iterable[float], pose: Array) -> Quad:
    """Where a rectangle on the sign is in the scene."""
    quad: Quad = cv2.perspectiveTransform(np.array([shapes.rectangle(*bounds)], np.float32), pose)[0]
    return quad


@dataclass
class Layout:
    pose: Array  # homography from the flat sign to the scene
    lines: list[list[tuple[str, float, float, float, float]]]  # each word's text and ink bounds on the sign
    size: tuple[int, int]
    legible: bool

    def box(self, line: int, first: int, last: int) -> tuple[Quad, str]:
        """The box and the text of a run of words, `last` included."""
        texts, lefts, tops, rights, bottoms = zip(*self.lines[line][first : last + 1], strict=True)
        top, bottom = min(tops), max(bottoms)
        tallest = max(word[4] - word[2] for word in self.lines[line])
        height = max(bottom - top, 0.7 * tallest, 14)  # a lone dash or dot still gets a text-high box
        x, y = MARGIN * height, (0.5 + MARGIN) * height - (bottom - top) / 2
        return placed((min(lefts) - x, top - y, max(rights) + x, bottom + y), self.pose), " ".join(texts)

    def words(self) -> list[tuple[Quad, str]]:
        return [self.box(row, i, i) for row, line in enumerate(self.lines) for i in range(len(line))]

    def to_json(self) -> str:
        lines = [[(text, *(round(v, 1) for v in bounds)) for text, *bounds in line] for line in self.lines]
        return json.dumps({"pose": self.pose.tolist(), "lines": lines, "size": self.size, "legible": self.legible})

    @classmethod
    def from_json(cls, text: str) -> "Layout":
        fields = json.loads(text)
        return cls(np.array(fields["pose"]), fields["lines"], tuple(fields["size"]), fields["legible"])
