"""Reads boxes with a CTC model, and measures its confidence as the paper does."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import cv2
import numpy as np

from boxadjuster.imaging import Picture, views
from boxadjuster.imaging.arrays import Array, Image, Quad
from boxadjuster.imaging.rectified import RectifiedBox
from boxadjuster.models.alphabet import FOREIGN
from boxadjuster.models.engines import Engine
from boxadjuster.models.repository import Tensor

OUTPUTS = {"best": Tensor(type="INT32", dims=[-1, 2]), "probability": Tensor(type="FP32", dims=[-1, 2])}
_PIXELS_AT_ONCE = 2**21


def logit(probability: float) -> float:
    return math.log((probability + 1e-4) / (1 - probability + 1e-4))


def logistic(value: float) -> float:
    return 0.5 + math.tanh(value / 2) / 2


def plain(text: str) -> str:
    """Text as ICDAR compares it: letters and digits, without case."""
    return "".join(c for c in text.lower() if c.isalnum() or c == FOREIGN)


@dataclass(frozen=True)
class Reading:
    text: str = ""
    confidences: Sequence[float] = ()  # for each character
    positions: Sequence[float] = ()  # of each character, from 0 to 1 along the box
    path: float = 0  # the probability of the best path: low also where a letter was nearly read and left out
    calibration: Sequence[float] = ()
    flat: bool = False  # the crop is of one colour

    def confidence(self, expected_length: int = 0) -> float:
        """Eq. 1: the sum of the characters' confidences over the longer of the reading and the expected text."""
        return sum(self.confidences) / max(expected_length, len(self.confidences), 1)

    @property
    def evidence(self) -> float:
        """Grows with each sure character, so a long reading beats a lucky short one."""
        return sum(p - 0.5 for c, p in zip(self.text, self.confidences, strict=True) if c != " ")

    @cached_property
    def features(self) -> list[float]:
        weakest, size = min(self.confidences, default=0), len(self.text)
        return [1, logit(weakest), logit(self.path), math.log1p(size), float(size < 3)]

    @cached_property
    def probability(self) -> float:
        """That the text is right."""
        if not self.text or FOREIGN in self.text:
            return 0
        return logistic(sum(w * x for w, x in zip(self.calibration, self.features, strict=False)))


class Recognizer:
    def __init__(self, engine: Engine, name: str) -> None:
        self._engine, self.name, self._card = engine, name, engine.card(name)
        self._height, self._fixed_width, *channels = self._card.inputs["crops"].dims
        self._sees_colour = bool(channels)
        self.characters = frozenset("".join(self._card.charset)) - {FOREIGN} | {" "}

    def plane_of(self, source: Picture | RectifiedBox) -> Image:
        return source.colour if self._sees_colour else source.grey

    def read(self, boxes: Sequence[tuple[Image, Quad]]) -> list[Reading]:
        """Crops are stretched to one of few widths and never padded, so no reading depends on its batch."""
        by_width = defaultdict(list)
        for index, (_, quad) in enumerate(boxes):
            by_width[self._fixed_width if self._fixed_width > 0 else views.reading_width(quad, self._height)].append(
                index
            )
        readings = [Reading()] * len(boxes)
        for width, indices in by_width.items():
            step = max(_PIXELS_AT_ONCE // (self._height * width * (8 if width > 1024 else 1)), 1)
            for chunk in (indices[start : start + step] for start in range(0, len(indices), step)):
                crops = np.stack([self._crop(*boxes[index], width) for index in chunk])
                flat = np.ptp(crops.reshape(len(chunk), self._height * width, -1), axis=1).max(1) < 3
                decoded = self._decode(*self._engine.run(self.name, crops=crops))
                for index, reading, blank in zip(chunk, decoded, flat, strict=True):
                    readings[index] = Reading(flat=True) if blank else reading
        return readings

    def _crop(self, image: Image, quad: Quad, width: int) -> Image:
        crop = views.crop(image, quad, self._height, width)
        return cv2.cvtColor(crop, cv2.COLOR_GRAY2RGB) if self._sees_colour and crop.ndim == 2 else crop

    def _decode(self, best: Array, probability: Array) -> list[Reading]:
        """Both are [batch, frames, 2]: each frame's two likeliest classes."""
        charset, frames, readings = self._card.charset, best.shape[1], []
        paths = _path_probability(best, probability, charset.index(""))
        for classes, chances, path in zip(best[..., 0].tolist(), probability[..., 0].tolist(), paths, strict=True):
            letters: list[tuple[str, float, float]] = []
            start = 0
            for current, run in groupby(classes):
                stop = start + len(list(run))
                letters += [(c, max(chances[start:stop]), (start + stop) / 2 / frames) for c in charset[current]]
                start = stop
            while letters and letters[-1][0].isspace():
                letters.pop()
            while letters and letters[0][0].isspace():
                letters.pop(0)
            text, confidences, positions = zip(*letters, strict=True) if letters else ((), (), ())
            readings.append(Reading("".join(text), confidences, positions, path, self._card.calibration))
        return readings


def _path_probability(best: Array, probability: Array, blank: int) -> list[float]:
    """Of the best path, counting a frame's runner-up too where it would only shift a letter."""
    first, second = best[..., 0], best[..., 1]
    padded = np.full((len(first), first.shape[1] + 2), blank)
    padded[:, 1:-1] = first
    before, after = padded[:, :-2], padded[:, 2:]
    dispensable = (first == before) | (first == after) | ((first == blank) & (before != after))
    splits_a_letter = (first == before) & (first == after)
    harmless = dispensable & ~splits_a_letter & ((second == before) | (second == after) | (second == blank))
    return list(np.minimum(probability[..., 0] + harmless * probability[..., 1], 1).prod(1, float).tolist())
