"""Turns a CTC model's frames into texts, with the confidence of the paper and a calibrated one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from boxadjuster.imaging.arrays import Array
from boxadjuster.models.alphabet import FOLD, FOREIGN
from boxadjuster.models.ctc import BLANK, Frames, path_probabilities
from boxadjuster.models.repository import Card

_SLACK = 1e-4  # keeps the log-odds of 0 and 1 finite


def logit(probability: float) -> float:
    return math.log((probability + _SLACK) / (1 - probability + _SLACK))


def logistic(value: float) -> float:
    return 0.5 + math.tanh(value / 2) / 2


def logits(values: Array) -> Array:
    return np.asarray(np.log((values + _SLACK) / (1 - values + _SLACK)))


def probabilities(log_odds: Array) -> Array:
    return np.asarray(0.5 + np.tanh(log_odds / 2) / 2)


def calibration_features(lengths: Array, least_confidences: Array, paths: Array) -> Array:
    columns = np.ones(len(paths)), logits(least_confidences), logits(paths), np.log1p(lengths), lengths < 3
    return np.stack(columns, 1)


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
        return FOREIGN in self.text and any(
            c == FOREIGN and p > sure for c, p in zip(self.text, self.confidences, strict=True)
        )

    def confidence(self, expected_length: int = 0) -> float:
        """Eq. 1: the sum of the characters' confidences over the longer of the reading and the expected text."""
        return sum(self.confidences) / max(expected_length, len(self.confidences), 1)


class Decoder:
    def __init__(self, card: Card) -> None:
        self.classes = [entry.translate(FOLD) for entry in card.charset]
        self.code_points = np.array([ord(entry[0]) if entry else BLANK for entry in self.classes], np.int32)
        self._lengths, self._calibration = np.array(list(map(len, self.classes))), card.calibration
        self._inked = np.array([bool(entry.strip()) for entry in self.classes])

    def __call__(self, best: Array, probability: Array, counts: Array) -> list[Reading]:
        """Both are [frames, rivals], for one crop after another. `counts` is how many frames each crop has."""
        characters, stops, crops = self.code_points[best], counts.cumsum(), len(counts)
        starts, crop_of = stops - counts, np.arange(crops).repeat(counts)
        blanks, foreign = (
            np.add.reduceat((probability * (characters == point)).ravel(), starts * best.shape[1], dtype=float)
            for point in (BLANK, ord(FOREIGN))
        )
        # Each run of frames with one class is a character, or a blank.
        begins = np.ones(len(best) + 1, bool)
        begins[1:-1] = best[1:, 0] != best[:-1, 0]
        begins[starts] = True
        edges = np.flatnonzero(begins)
        classes, crop = best[edges[:-1], 0], crop_of[edges[:-1]]
        peaks = np.maximum.reduceat(probability[:, 0], edges[:-1]).astype(float)
        middles = ((edges[:-1] + edges[1:]) / 2 - starts[crop]) / counts[crop]

        runs = self._lettered(classes, crop, crops)
        text = "".join(map(self.classes.__getitem__, classes[runs].tolist()))
        letters = runs.repeat(self._lengths[classes[runs]])  # a class may have several
        peaks, crop = peaks[letters], crop[letters]
        lengths, least = np.bincount(crop, minlength=crops), np.ones(crops)
        np.minimum.at(least, crop, peaks)
        paths = path_probabilities(Frames(characters, probability), starts)
        right = probabilities((calibration_features(lengths, least, paths) * (self._calibration or 0)).sum(1))
        evidence = np.bincount(crop, (peaks - 0.5) * self._inked[classes[letters]], crops)

        confidences, positions, readings = peaks.tolist(), middles[letters].tolist(), []
        figures = np.stack([paths, right, evidence, counts - blanks, foreign], 1).tolist()
        spans = (pairwise([0, *ends.tolist()]) for ends in (lengths.cumsum(), stops))
        for (path, sure, weight, marks, unknown), (a, b), (start, stop) in zip(figures, *spans, strict=True):
            own, frames = text[a:b], Frames(characters[start:stop], probability[start:stop])
            sure *= bool(own) and FOREIGN not in own
            readings.append(Reading(own, confidences[a:b], positions[a:b], path, sure, weight, marks, unknown, frames))
        return readings

    def _lettered(self, classes: Array, crop: Array, crops: int) -> Array:
        """The runs that are characters, without the spaces at the ends of each crop."""
        inked, edges = np.r_[0, self._inked[classes].cumsum()], crop.searchsorted(np.arange(crops + 1))
        inside = (inked[1:] > inked[edges[crop]]) & (inked[:-1] < inked[edges[crop + 1]])
        return np.flatnonzero(inside & (self._lengths[classes] > 0))
