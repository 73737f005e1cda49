"""Reads boxes with a CTC model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from boxadjuster.imaging import Picture, views
from boxadjuster.imaging.arrays import Array, Image, Quad
from boxadjuster.imaging.geometry import is_sound
from boxadjuster.imaging.rectified import RectifiedBox
from boxadjuster.models.alphabet import FOREIGN, folded
from boxadjuster.models.ctc import BLANK, Frames, log_likelihoods
from boxadjuster.models.engines import Engine
from boxadjuster.models.readings import Decoder, Reading
from boxadjuster.models.repository import Tensor

_PIXELS_AT_ONCE = 2**21
_CLEAR = 0.9  # the probability of a path that more room would not change
_BLURRED = 0.1  # one so low that more room helps only if the crop is very crowded
HOPELESS = -40.0  # a log-likelihood


def outputs(rivals: int) -> dict[str, Tensor]:
    """What a recognizer returns: for each frame, its likeliest classes and their probabilities."""
    return {"best": Tensor(type="INT32", dims=[-1, rivals]), "probability": Tensor(type="FP32", dims=[-1, rivals])}


def plain(text: str) -> str:
    """Text as ICDAR compares it: letters and digits, without case."""
    return "".join(c for c in text.lower() if c.isalnum() or c == FOREIGN)


class Recognizer:
    def __init__(self, engine: Engine, name: str) -> None:
        self._engine, self.name, card = engine, name, engine.card(name)
        self._height, self._fixed_width, *channels = card.inputs["crops"].dims
        self._sees_colour, self._compact, self._decoder = bool(channels), card.compact, Decoder(card)
        self.characters = frozenset("".join(self._decoder.classes)) - {FOREIGN} | {" "}

    def can_spell(self, text: str) -> bool:
        return self.characters.issuperset(text) or self.characters.issuperset(folded(text))

    def plane_of(self, source: Picture | RectifiedBox) -> Image:
        return source.colour if self._sees_colour else source.grey

    def read(self, boxes: Sequence[tuple[Image, Quad]]) -> list[Reading]:
        """A compact crop that turns out crowded, and is in doubt, is read again with the next wider ones."""
        if not boxes:
            return []
        widths = self._widths(boxes)
        waiting, order, outputs, flat = _by_width(widths), list[int](), [], list[bool]()
        for chunk, crops, (best, probability) in self._run(boxes, waiting):
            pixels, width = crops.reshape(len(chunk), crops.shape[1] * crops.shape[2], -1), crops.shape[2]
            flat += ((pixels.max(1) - pixels.min(1)).max(1) < 3).tolist()
            order += chunk
            outputs.append((best, probability))
            if self._compact:
                for index in compress(chunk, self._crowded(best[..., 0], probability[..., 0], width)):
                    if widths[index] == width:
                        waiting[views.next_width(width, self._height)].append(index)
        counts = np.array([best.shape[1] for best, _ in outputs]).repeat([len(best) for best, _ in outputs])
        best, probability = (
            np.concatenate([part.reshape(-1, part.shape[2]) for part in parts]) for parts in zip(*outputs, strict=True)
        )
        readings = dict(zip(order, zip(self._decoder(best, probability, counts), flat, strict=True), strict=True))
        return [Reading(flat=True) if blank else own for own, blank in map(readings.__getitem__, range(len(boxes)))]

    def log_likelihoods(self, boxes: Sequence[tuple[Image, Quad]], texts: Sequence[str]) -> Array:
        results, widths = np.zeros(len(boxes)), self._widths(boxes)
        if self._compact:
            widths = [views.width_for(w, self._height, len(text)) for w, text in zip(widths, texts, strict=True)]
        for chunk, _, (best, probability) in self._run(boxes, _by_width(widths)):
            frames = list(map(Frames, self._decoder.code_points[best], probability))
            results[chunk] = log_likelihoods(frames, [folded(texts[index]) for index in chunk])
        return results

    def _widths(self, boxes: Sequence[tuple[Image, Quad]]) -> list[int]:
        if self._fixed_width > 0:
            return [self._fixed_width] * len(boxes)
        quads = np.array([quad for _, quad in boxes]).reshape(-1, 4, 2)
        return list(views.reading_widths(quads, self._height, self._compact).tolist())

    def _crowded(self, best: Array, probability: Array, width: int) -> list[bool]:
        letters = ((best[:, 1:] != best[:, :-1]) & (self._decoder.code_points[best[:, 1:]] != BLANK)).sum(1)
        path = probability.prod(1)
        letters = letters * np.where(path < _BLURRED, 0.75, 1)
        return list((views.is_crowded(width, self._height, letters) & (path < _CLEAR)).tolist())

    def _run(
        self, boxes: Sequence[tuple[Image, Quad]], waiting: dict[int, list[int]]
    ) -> Iterator[tuple[list[int], Image, list[Array]]]:
        """From the narrowest up. Crops are stretched and never padded, so no reading depends on its batch."""
        while waiting:
            indices = waiting.pop(width := min(waiting))
            step = max(_PIXELS_AT_ONCE // (self._height * width * (8 if width > 1024 else 1)), 1)
            for chunk in (indices[start : start + step] for start in range(0, len(indices), step)):
                crops = views.crops([boxes[index] for index in chunk], self._height, width, self._sees_colour)
                yield chunk, crops, self._engine.run(self.name, crops=crops)


def _by_width(widths: list[int]) -> defaultdict[int, list[int]]:
    groups = defaultdict[int, list[int]](list)
    for index, width in enumerate(widths):
        groups[width].append(index)
    return groups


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
