"""The ways that people and detectors get a box wrong, as noise on a right one."""

import math
import random

import numpy as np

from boxadjuster.imaging.arrays import Array, Quad

_LEFT = np.array([[1], [0], [0], [1]])
_TOP = np.array([[1], [1], [0], [0]])
_SPANS = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]]) / 2


def _axes(quad: Quad) -> tuple[Array, Array, float]:
    """Vectors one height long, along and down the text, and the box's length in heights."""
    along, down = _SPANS @ quad
    length = math.hypot(*along.tolist()) / math.hypot(*down.tolist())
    return along / length, down, length


def _grow(quad: Quad, left: float, right: float, top: float, bottom: float, corners: Array | int = 0) -> Quad:
    """All in heights. `corners` is a further [4, 2] move for each corner, which is less in a box that is not long."""
    along, down, length = _axes(quad)
    x, y = min(1, 0.7 * length / max(-left - right, 1e-6)), min(1, 0.6 / max(-top - bottom, 1e-6))
    moves = np.array([[-left * x, -top * y], [right * x, -top * y], [right * x, bottom * y], [-left * x, bottom * y]])
    return np.asarray(quad + (moves + corners * min(length, 1)) @ np.array([along, down]), np.float32)


def jitter(rng: random.Random, quad: Quad, ends: float, sides: float, corners: float, margin: float = 0) -> Quad:
    """Gaussian noise on each edge and each corner, in heights."""
    left, right, top, bottom = (rng.gauss(margin, spread) for spread in (ends, ends, sides, sides))
    return _grow(
        quad, left, right, top, bottom, np.array([(rng.gauss(0, corners), rng.gauss(0, corners)) for _ in range(4)])
    )


def nearly_right(rng: random.Random, quad: Quad) -> Quad:
    """As the agent or a person leaves a box: from tight on the ink to as high as its line."""
    kind, looseness = rng.random(), rng.choice((0.4, 0.7, 1, 1.5))
    if kind < 0.08:
        return jitter(rng, quad, 0.02, 0.02, 0.01, margin=-0.09)
    if kind < 0.18:
        quad = _grow(quad, rng.uniform(0, 0.12), rng.uniform(0, 0.12), rng.uniform(0, 0.3), rng.uniform(0, 0.3))
    return jitter(rng, quad, 0.055 * looseness, 0.06 * looseness, 0.035 * looseness, margin=0.01)


def _as_detected(rng: random.Random, quad: Quad, end_words: tuple[float, float]) -> Quad:
    """A turned rectangle of the wrong height, whose ends may lose letters or run on."""

    def end(word: float) -> float:
        kind = rng.random()
        if kind < 0.2:
            return -min(rng.uniform(0.1, 0.55) * word, 3.5)
        return rng.uniform(0.1, 1.1) if kind < 0.33 else rng.gauss(-0.03, 0.14)

    swell = rng.gauss(-0.03, 0.07) if rng.random() < 0.85 else rng.uniform(-0.2, 0.45)
    top, bottom = (swell + (rng.uniform(0.2, 0.8) if rng.random() < 0.035 else rng.gauss(0, 0.08)) for _ in range(2))
    quad = _grow(quad, end(end_words[0]), end(end_words[1]), top, bottom)
    along, down, length = _axes(quad)
    angle, height = math.atan2(along[1], along[0]), abs(along[0] * down[1] - along[1] * down[0]) / math.hypot(*along)
    if abs(angle) * length < 0.7 and rng.random() < 0.25:
        angle = 0
    else:
        angle += rng.gauss(0, min(0.16 / length, 0.12))
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    corners = np.c_[(0.5 - _LEFT) * length * math.hypot(*along), (0.5 - _TOP) * height]
    return np.asarray(corners @ turn + quad.mean(0), np.float32)


def mistaken(rng: random.Random, quad: Quad, text: str) -> Quad:
    """An input box for the agent: nearly right, jittered, or as a detector would draw it."""
    kind = rng.random()
    if kind < 0.14:
        return nearly_right(rng, quad)
    if kind < 0.22:  # an OCR engine's: on the ink, and perhaps without a mark at one end
        clipped = [
            -rng.uniform(0.25, 0.8) if not c.isalnum() and rng.random() < 0.5 else -0.1 for c in (text[0], text[-1])
        ]
        return jitter(rng, _grow(quad, clipped[0], clipped[1], -0.1, -0.1), 0.04, 0.05, 0.005)
    if kind < 0.5:
        size = rng.uniform(0.6, 1.35)
        return jitter(rng, quad, 0.3 * size, 0.15 * size, 0.07 * size)
    words, letter = text.split(), _axes(quad)[2] / len(text)
    return _as_detected(rng, quad, (len(words[0]) * letter, len(words[-1]) * letter))
