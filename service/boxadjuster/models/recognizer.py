"""Reads boxes with a CTC model, and measures its confidence as the paper does."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from boxadjuster.imaging import Picture, views
from boxadjuster.imaging.arrays import Array, Image, Quad
from boxadjuster.imaging.geometry import is_sound
from boxadjuster.imaging.rectified import RectifiedBox
from boxadjuster.models.alphabet import FOLD, FOREIGN, folded
from boxadjuster.models.ctc import BLANK, Frames, log_likelihoods, path_probability
from boxadjuster.models.engines import Engine
from boxadjuster.models.repository import Tensor

_PIXELS_AT_ONCE = 2**21
HOPELESS = -40.0  # a log-likelihood


def outputs(rivals: int) -> dict[str, Tensor]:
    """What a recognizer returns: for each frame, its likeliest classes and their probabilities."""
    return {"best": Tensor(type="INT32", dims=[-1, rivals]), "probability": Tensor(type="FP32", dims=[-1, rivals])}


def logit(probability: float) -> float:
    return math.log((probability + 1e-4) / (1 - probability + 1e-4))


def logistic(value: float) -> float:
    return 0.5 + math.tanh(value / 2) / 2


def plain(text: str) -> str:
    """Text as ICDAR compares it: letters and digits, without case."""
    return "".join(c for c in text.lower() if c.isalnum() or c == FOREIGN)


def calibration_features(text: str, confidences: Sequence[float], path: float) -> list[float]:
    return [1, logit(min(confidences, default=0)), logit(path), math.log1p(len(text)), float(len(text) < 3)]


@dataclass(slots=True)
class Reading:
    text: str = ""  # letters that look alike in several scripts are not yet told apart
    confidences: Sequence[float] = ()  # for each character
    positions: Sequence[float] = ()  # of each character, from 0 to 1 along the box
    path: float = 0  # the probability of the best path: low also where a letter was nearly read and left out
    probability: float = 0  # that the text is exactly right
    evidence: float = 0  # grows with each sure character, so a long reading beats a lucky short one
    marks: float = 0  # how many frames are expected to hold a character: blurred text has some, and clutter none
    foreign: float = 0  # how many are expected to hold one that has no class
    frames: Frames | None = field(default=None, compare=False, repr=False)
    flat: bool = False  # the crop is of one colour

    def is_foreign(self, sure: float) -> bool:
        """Whether it has a character of another script with this confidence. Blur gives fainter ones."""
        letters = zip(self.text, self.confidences, strict=True)
        return FOREIGN in self.text and any(c == FOREIGN and p > sure for c, p in letters)

    def confidence(self, expected_length: int = 0) -> float:
        """Eq. 1: the sum of the characters' confidences over the longer of the reading and the expected text."""
        return sum(self.confidences) / max(expected_length, len(self.confidences), 1)


class Recognizer:
    def __init__(self, engine: Engine, name: str) -> None:
        self._engine, self.name, self._card = engine, name, engine.card(name)
        self._height, self._fixed_width, *channels = self._card.inputs["crops"].dims
        self._sees_colour = bool(channels)
        self._classes = [entry.translate(FOLD) for entry in self._card.charset]
        self._code_points = np.array([ord(entry[0]) if entry else BLANK for entry in self._classes], np.int32)
        self.characters = frozenset("".join(self._classes)) - {FOREIGN} | {" "}

    def can_spell(self, text: str) -> bool:
        return self.characters.issuperset(text) or self.characters.issuperset(folded(text))

    def plane_of(self, source: Picture | RectifiedBox) -> Image:
        return source.colour if self._sees_colour else source.grey

    def read(self, boxes: Sequence[tuple[Image, Quad]]) -> list[Reading]:
        readings = [Reading()] * len(boxes)
        for chunk, crops, (best, probability) in self._run(boxes):
            pixels = crops.reshape(len(chunk), crops.shape[1] * crops.shape[2], -1)
            flat = (pixels.max(1) - pixels.min(1)).max(1) < 3
            for index, reading, blank in zip(chunk, self._decode(best, probability), flat.tolist(), strict=True):
                readings[index] = Reading(flat=True) if blank else reading
        return readings

    def log_likelihoods(self, boxes: Sequence[tuple[Image, Quad]], texts: Sequence[str]) -> Array:
        results = np.zeros(len(boxes))
        for chunk, _, (best, probability) in self._run(boxes):
            frames = list(map(Frames, self._code_points[best], probability))
            results[chunk] = log_likelihoods(frames, [folded(texts[index]) for index in chunk])
        return results

    def _run(self, boxes: Sequence[tuple[Image, Quad]]) -> Iterator[tuple[list[int], Image, list[Array]]]:
        """Crops are stretched to one of few widths and never padded, so no reading depends on its batch."""
        by_width = defaultdict(list)
        for index, (_, quad) in enumerate(boxes):
            width = self._fixed_width if self._fixed_width > 0 else views.reading_width(quad, self._height)
            by_width[width].append(index)
        for width, indices in by_width.items():
            step = max(_PIXELS_AT_ONCE // (self._height * width * (8 if width > 1024 else 1)), 1)
            for chunk in (indices[start : start + step] for start in range(0, len(indices), step)):
                crops = views.crops([boxes[index] for index in chunk], self._height, width, self._sees_colour)
                yield chunk, crops, self._engine.run(self.name, crops=crops)

    def _decode(self, best: Array, probability: Array) -> Iterator[Reading]:
        """Both are [batch, frames, rivals]."""
        frames, count = Frames(self._code_points[best], probability), best.shape[1]
        marks = count - (probability * (frames.characters == BLANK)).sum((1, 2))
        foreign = (probability * (frames.characters == ord(FOREIGN))).sum((1, 2))
        # Each run of frames with one class is a character, or a blank.
        begins = np.ones(best.shape[:2], bool)
        begins[:, 1:] = best[:, 1:, 0] != best[:, :-1, 0]
        starts = np.flatnonzero(begins)
        peaks = np.maximum.reduceat(probability[..., 0].ravel(), starts)
        middles = (starts % count + np.diff(starts, append=begins.size) / 2) / count
        classes = best[..., 0].ravel()[starts]
        letters = np.flatnonzero(self._code_points[classes] != BLANK)
        stops = np.searchsorted(starts[letters], count * np.arange(len(best) + 1)).tolist()
        names, chances, places = (
            [self._classes[c] for c in classes[letters].tolist()],
            peaks[letters].tolist(),
            middles[letters].tolist(),
        )
        for row, (path, marked, unknown) in enumerate(np.c_[path_probability(frames), marks, foreign].tolist()):
            start, stop = stops[row : row + 2]
            while start < stop and names[stop - 1].isspace():
                stop -= 1
            while start < stop and names[start].isspace():
                start += 1
            text, confidences, positions = "".join(names[start:stop]), chances[start:stop], places[start:stop]
            if len(text) > stop - start:  # a class of several characters
                confidences, positions = (
                    [v[i] for i in range(start, stop) for _ in names[i]] for v in (chances, places)
                )
            weights, features = self._card.calibration, calibration_features(text, confidences, path)
            right = logistic(sum(map(float.__mul__, weights, features))) if text and FOREIGN not in text else 0
            evidence = sum(p - 0.5 for c, p in zip(text, confidences, strict=True) if c != " ")
            own = Frames(frames.characters[row], probability[row])
            yield Reading(text, confidences, positions, path, right, evidence, marked, unknown, own)


class Word(NamedTuple):
    source: Picture | RectifiedBox
    quad: Quad
    text: str


def recognition_rewards(recognizers: Sequence[Recognizer], words: Sequence[Word]) -> Array:
    """The log-likelihood of each text in its box, averaged over the recognizers that can spell it.

    Unlike Eq. 1, it still tells a better box from a worse one where neither is read right.
    """
    totals, counts = np.zeros((2, len(words)))
    sound = np.flatnonzero(is_sound(np.array([word.quad for word in words]).reshape(-1, 4, 2))).tolist()
    for recognizer in recognizers:
        rows, plane_of = [row for row in sound if recognizer.can_spell(words[row].text)], cache(recognizer.plane_of)
        boxes = [(plane_of(words[row].source), words[row].quad) for row in rows]
        totals[rows] += recognizer.log_likelihoods(boxes, [words[row].text for row in rows]).clip(HOPELESS)
        counts[rows] += 1
    return np.where(counts > 0, totals / counts.clip(1), HOPELESS)
