"""Streams of right boxes with their text, and of boxes on no text."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from boxadjuster.imaging import views
from boxadjuster.imaging.arrays import Image, Quad
from boxadjuster.synthesis.dataset import SceneFolder


class Example(NamedTuple):
    image: Image  # grey
    quad: Quad
    text: str  # empty for a box on no text
    legible: bool = True


def synthetic(rng: random.Random, scenes: SceneFolder, phrases: float) -> Iterator[Example]:
    """Up to three boxes from each scene, a share of which span several words."""
    for image, layout in scenes.stream(rng):
        words = [(row, i) for row, line in enumerate(layout.lines) for i in range(len(line))]
        for row, first in rng.sample(words, min(len(words), 3)):
            count, last = len(layout.lines[row]), first
            if rng.random() < phrases:
                first, last = (
                    (0, count - 1)
                    if rng.random() < 0.35
                    else (min(first, max(count - 2, 0)), min(first + 1, count - 1))
                )
            quad, text = layout.box(row, first, last)
            if any(map(str.isalnum, text)):
                example = Example(image, quad, text, layout.legible)
                yield _at_the_edge(rng, example) if rng.random() < 0.06 else example


def _at_the_edge(rng: random.Random, example: Example) -> Example:
    """Cuts the image just inside the box. Views repeat an image's last pixels, which smears the letters outwards."""
    image, quad, axis = example.image, example.quad, rng.randrange(2)
    bite = rng.uniform(0.05, 0.24) * float(np.hypot(*(quad[3] - quad[0])))
    start, stop = 0, image.shape[1 - axis]
    if rng.random() < 0.5:
        start = int(np.clip(quad[:, axis].min() + bite, 0, stop - 2))
    else:
        stop = max(int(quad[:, axis].max() - bite), 2)
    shift = np.array([0, start] if axis else [start, 0], np.float32)
    return example._replace(image=image[start:stop] if axis else image[:, start:stop], quad=quad - shift)


def clutter(rng: random.Random, photographs: Sequence[tuple[Image, Quad]]) -> Iterator[Example]:
    """Boxes on busy parts of photographs, away from the [n, 4, 2] boxes of each that may be on text."""
    while True:
        image, avoided = rng.choice(photographs)
        height = math.exp(rng.uniform(math.log(10), math.log(60)))
        width, angle = height * math.exp(rng.uniform(-0.3, 1.6)), rng.gauss(0, 0.15)
        turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
        shape = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (width / 2, height / 2) @ turn
        centres = np.array([[rng.uniform(0, side) for side in image.shape[::-1]] for _ in range(rng.choice((1, 4, 8)))])
        reach = np.array([width / 2 + height, 1.5 * height])
        near = (centres[:, None] > avoided.min(1) - reach) & (centres[:, None] < avoided.max(1) + reach)
        quads = [np.asarray(shape + centre, np.float32) for centre in centres[~near.all(2).any(1)]]
        if quads:
            yield Example(image, max(quads, key=lambda quad: _strokes(image, quad)), "")


def _strokes(image: Image, quad: Quad) -> float:
    patch = views.crop(image, quad, 12, 32)
    return float(cv2.norm(patch[:, 1:], patch[:, :-1], cv2.NORM_L1))


def mixed(rng: random.Random, *streams: tuple[float, Iterator[Example]]) -> Iterator[Example]:
    shares, sources = zip(*streams, strict=True)
    while True:
        yield next(rng.choices(sources, shares)[0])
