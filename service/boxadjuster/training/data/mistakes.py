"""The ways that people and detectors get a box wrong, as noise on a right one."""

import math
import random

import numpy as np

from boxadjuster.imaging.arrays import Array, Quad

_LEFT = np.array([[1], [0], [0], [1]])
_TOP = np.array([[1], [1], [0], [0]])


def _axes(quad: Quad) -> tuple[Array, Array, float]:
    """Vectors one height long, along and down the text, and the box's length in heights."""
    along, down = (quad[1] + quad[2] - quad[0] - quad[3]) / 2, (quad[2] + quad[3] - quad[0] - quad[1]) / 2
    length = math.hypot(*along) / math.hypot(*down)
    return along / length, down, length


def _grow(quad: Quad, left: float, right: float, top: float, bottom: float) -> Quad:
    along, down, length = _axes(quad)
    kept = min(1, 0.7 * length / max(-left - right, 1e-6)), min(1, 0.6 / max(-top - bottom, 1e-6))
    return quad + np.where(_LEFT, -left, right) * kept[0] * along + np.where(_TOP, -top, bottom) * kept[1] * down


def jitter(rng: random.Random, quad: Quad, ends: float, sides: float, corners: float) -> Quad:
    """Gaussian noise on each edge and each corner, in heights."""
    along, down, length = _axes(quad)
    quad = _grow(quad, rng.gauss(0, ends), rng.gauss(0, ends), rng.gauss(0, sides), rng.gauss(0, sides))
    noise = np.array([rng.gauss(0, corners * min(length, 1)) for _ in range(8)]).reshape(4, 2)
    return np.asarray(quad + noise @ [along, down], np.float32)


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
    if kind < 0.12:
        return jitter(rng, quad, 0.07, 0.06, 0.025)
    if kind < 0.45:
        size = rng.uniform(0.6, 1.35)
        return jitter(rng, quad, 0.3 * size, 0.15 * size, 0.07 * size)
    words, letter = text.split(), _axes(quad)[2] / len(text)
    return _as_detected(rng, quad, (len(words[0]) * letter, len(words[-1]) * letter))
