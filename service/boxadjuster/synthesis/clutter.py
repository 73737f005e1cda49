"""Busy backgrounds without text: a patchwork of photographs, with the bars, lamps and goods that fool a detector."""

import math
import random

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Array, Image


def patch_of(rng: random.Random, photographs: list[Image], width: int, height: int) -> Image:
    photo = rng.choice(photographs)
    zoom = min(math.exp(rng.uniform(-0.7, 1.3)), photo.shape[1] / width, photo.shape[0] / height)
    wide, high = (max(int(side * zoom * rng.uniform(0.6, 1)), 1) for side in (width, height))
    x, y = rng.randint(0, photo.shape[1] - wide), rng.randint(0, photo.shape[0] - high)
    patch = cv2.flip(cv2.resize(photo[y : y + high, x : x + wide], (width, height)), rng.choice((-1, 0, 1)))
    mix = np.eye(3)[rng.sample(range(3), 3)] * rng.uniform(0.5, 1.5) * rng.choice((1, 1, 1, -1))
    mix = mix if patch.ndim == 3 else mix[:1].sum(1, keepdims=True)
    return cv2.transform(patch, np.c_[mix, 255 * (mix.sum(1) < 0) + rng.uniform(-30, 30)])


def busy_background(rng: random.Random, photographs: list[Image], side: int) -> Image:
    image = patch_of(rng, photographs, side, side)
    for _ in range(rng.choice((0, 1, 2, 4))):
        width, height = rng.randint(side // 12, side), rng.randint(side // 12, side * 2 // 3)
        x, y = rng.randint(0, side - width), rng.randint(0, side - height)
        image[y : y + height, x : x + width] = patch_of(rng, photographs, width, height)
    for _ in range(rng.choice((0, 1, 2, 4, 7))):
        _row_of_things(rng, image)
    for _ in range(rng.choice((0, 0, 2, 8))):
        ends = [(rng.randrange(-side, 2 * side), rng.randrange(side)) for _ in range(2)]
        cv2.line(image, ends[0], ends[1], _colour(rng), rng.randint(1, 4))
    return image


def _colour(rng: random.Random) -> list[float]:
    level, tint = rng.choice((255, rng.uniform(0, 70), rng.uniform(0, 255))), rng.choice((6, 25, 70))
    return [level + rng.gauss(0, tint) for _ in range(3)]


def _outline(rng: random.Random) -> Array:
    """A shape within the unit square."""
    kind = rng.random()
    if kind < 0.55:
        return np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)
    angles = np.linspace(0, 2 * math.pi, 12 if kind < 0.75 else rng.randint(4, 9), endpoint=False)
    reach = 0.5 if kind < 0.75 else np.array([[rng.uniform(0.15, 0.55)] for _ in angles])
    return np.asarray(0.5 + reach * np.c_[np.cos(angles), np.sin(angles)])


def _row_of_things(rng: random.Random, image: Image) -> None:
    """About as high as text and as regular, perhaps on a panel, perhaps in several rows."""
    height, count, rows = math.exp(rng.uniform(1.3, 3.9)), rng.randint(2, 14), rng.choice((1, 1, 1, 2, 3, 5))
    width, gap, leading = math.exp(rng.uniform(-2.2, 0.7)), rng.uniform(0.1, 0.8), rng.uniform(1.1, 2)
    pose = height * np.array([[1, rng.gauss(0, 0.2)], [rng.gauss(0, 0.15) * rng.choice((0, 1, 5)), 1]])
    span = np.array([count * (width + gap), rows * leading])
    origin = [rng.uniform(0, side) for side in image.shape[1::-1]] - span / 2 @ pose

    def placed(points: Array) -> list[Array]:
        return [((points @ pose + origin) * 4).astype(np.int32)]

    if rng.random() < 0.5:
        panel = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (span + 1) - 0.5
        cv2.fillPoly(image, placed(panel), _colour(rng), shift=2)
    shape, colour, disorder, hollow = _outline(rng), _colour(rng), rng.choice((0, 0, 0.15, 0.4)), rng.random() < 0.15
    for row, column in np.ndindex(rows, count):
        if rng.random() < disorder:
            shape, colour = _outline(rng), _colour(rng)
        noise = np.array([rng.uniform(-disorder, disorder) for _ in range(4)]).reshape(2, 2)
        points = placed((shape * (1 + noise[0]) + noise[1] / 2) * (width, 1) + (column * (width + gap), row * leading))
        if hollow:
            cv2.polylines(image, points, True, colour, 1 + int(height / 20), shift=2)
        else:
            cv2.fillPoly(image, points, colour, shift=2)
