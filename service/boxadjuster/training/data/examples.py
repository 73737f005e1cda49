"""Streams of right boxes with their text, and of boxes on no text."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from boxadjuster.imaging import views
from boxadjuster.imaging.arrays import Image, Quad
from boxadjuster.imaging.geometry import size
from boxadjuster.synthesis.dataset import FreshScenes, SceneFolder
from boxadjuster.training.data.mistakes import jitter

_WORDS_OF_A_SCENE = 8


class Example(NamedTuple):
    image: Image  # grey
    quad: Quad
    text: str  # empty for a box on no text
    legible: bool = True


class MinedImage(NamedTuple):
    """An unlabelled image, with what the models made of it."""

    grey: Image
    words: Quad  # [n, 4, 2] boxes that are surely right
    doubtful: Quad  # perhaps on text
    clutter: Quad  # taken for text by a spotter, and surely not


def synthetic(
    rng: random.Random, scenes: SceneFolder | FreshScenes, phrases: float, blanks: float = 0
) -> Iterator[Example]:
    """Boxes from each scene. A share span several words, and a share of scenes add a box that is on no word."""
    for image, layout in scenes.stream(rng):
        words = [(row, i) for row, line in enumerate(layout.lines) for i in range(len(line))]
        for row, first in rng.sample(words, min(len(words), _WORDS_OF_A_SCENE)):
            count, last = len(layout.lines[row]), first
            if rng.random() < phrases:
                whole = rng.random() < 0.35
                first, last = (0, count - 1) if whole else (min(first, max(count - 2, 0)), min(first + 1, count - 1))
            example = Example(image, *layout.box(row, first, last), layout.legible)
            yield _at_the_edge(rng, example) if rng.random() < 0.05 else example
        if rng.random() < blanks:
            quads = np.stack([quad for quad, _ in layout.words()])
            yield from busy_box(rng, image, quads, size(quads[0])[1] * rng.uniform(0.6, 1.3), 0.1)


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


def clutter(rng: random.Random, photographs: Sequence[MinedImage]) -> Iterator[Example]:
    """Mined clutter, and boxes on busy parts of photographs, away from all that may be text."""
    while True:
        grey, words, doubtful, mined = rng.choice(photographs)
        if len(mined) and rng.random() < 0.65:
            yield Example(grey, jitter(rng, mined[rng.randrange(len(mined))], 0.2, 0.1, 0.04), "")
        else:
            yield from busy_box(rng, grey, np.r_[words, doubtful], math.exp(rng.uniform(math.log(10), math.log(60))), 1)


def busy_box(rng: random.Random, image: Image, avoided: Quad, height: float, clearance: float) -> Iterator[Example]:
    """The one with the most strokes of a few, if any is `clearance` heights from all of `avoided`."""
    width, angle = height * math.exp(rng.uniform(-0.3, 1.6)), rng.gauss(0, 0.15 * clearance)
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    shape = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (width / 2, height / 2) @ turn
    centres = np.array([[rng.uniform(0, side) for side in image.shape[::-1]] for _ in range(rng.choice((2, 6, 12)))])
    reach = np.array([width, height]) / 2 + clearance * height
    near = (centres[:, None] > avoided.min(1) - reach) & (centres[:, None] < avoided.max(1) + reach)
    if quads := [np.asarray(shape + centre, np.float32) for centre in centres[~near.all(2).any(1)]]:
        yield Example(image, max(quads, key=lambda quad: _strokes(image, quad)), "")


def _strokes(image: Image, quad: Quad) -> float:
    patch = views.crop(image, quad, 12, 32)
    return float(cv2.norm(patch[:, 1:], patch[:, :-1], cv2.NORM_L1))


def mixed(rng: random.Random, *streams: tuple[float, Iterator[Example]]) -> Iterator[Example]:
    shares, sources = zip(*streams, strict=True)
    while True:
        yield next(rng.choices(sources, shares)[0])
