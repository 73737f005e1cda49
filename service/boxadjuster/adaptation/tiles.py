"""What the detector learns from: collages of synthetic scenes, and pieces of labelled images."""

import math
import random
from collections.abc import Callable, Iterator
from functools import cache

import cv2
import numpy as np

from boxadjuster.adaptation.protocol import Labels
from boxadjuster.adaptation.spotter import rescaled
from boxadjuster.adaptation.train_detector import SIDE, Tile
from boxadjuster.imaging.arrays import Array, Image, Quad
from boxadjuster.imaging.geometry import size
from boxadjuster.synthesis.camera import photograph
from boxadjuster.synthesis.clutter import busy_background, patch_of
from boxadjuster.synthesis.dataset import SceneFolder
from boxadjuster_client import shapes
from boxadjuster_client.formats import Region

_LEGIBLE = 8  # pixels of height
_ON_A_LABEL, _ON_A_GUESS = 0.5, 0.3  # shares of the pieces; the others lie anywhere


def _pose(rng: random.Random, scale: float, centre: Array, to: Array) -> Array:
    """The affine map that takes `centre` to `to`, a little turned and stretched."""
    angle, stretch = rng.gauss(0, 0.06), math.exp(rng.gauss(0, 0.08))
    turn = scale * np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]) * (stretch, 1)
    return np.column_stack([turn, to - turn @ centre])


def _moved(quads: Quad, pose: Array) -> Quad:
    return np.asarray(quads @ pose[:, :2].T + pose[:, 2], np.float32)


def _filmed(rng: random.Random, image: Image, blur: float) -> Image:
    grey = rng.uniform(-0.3, 0.6) if rng.random() < 0.95 else 1
    mix = (np.eye(3) * (1 - grey) + grey / 3) * [[rng.uniform(0.93, 1.07)] for _ in range(3)] * rng.uniform(0.7, 1.1)
    toned = cv2.transform(image, np.c_[mix, np.full(3, rng.uniform(-12, 12))])
    return photograph(rng, toned.astype(np.float32), blur * rng.random() ** 2, 4 * rng.random() ** 2)


def collages(rng: random.Random, scenes: SceneFolder, photographs: list[Image]) -> Iterator[Tile]:
    """Signs are cut out with more or less of their own backdrop, and some cut-outs have no sign."""
    while True:
        image, taken = busy_background(rng, photographs, SIDE), np.zeros((SIDE, SIDE), np.uint8)
        quads, ignored = [], []
        for _ in range(rng.choice((0, 1, 2, 3, 4, 5))):
            scene, layout = scenes.load(rng.randrange(len(scenes)), cv2.IMREAD_COLOR)
            scene = cv2.cvtColor(scene, cv2.COLOR_BGR2RGB)
            words, texts = zip(*layout.words(), strict=True)
            boxes = np.stack(words)
            scale = math.exp(rng.triangular(-0.5, 1.3, -0.2))
            pose = _pose(rng, scale, boxes.mean((0, 1)), np.array([rng.uniform(10, SIDE - 10) for _ in "xy"]))
            boxes, mask = _moved(boxes, pose), np.zeros_like(taken)
            hull = cv2.convexHull(boxes.reshape(-1, 2).round().astype(np.int32))
            cv2.fillConvexPoly(mask, hull, 255)
            cv2.polylines(mask, [hull], True, 255, 3 + int(size(boxes[0])[1] * 2.4 * rng.random() ** 1.5))
            if cv2.countNonZero(mask & taken):
                continue
            taken |= mask
            if rng.random() < 0.08:
                sign = patch_of(rng, photographs, SIDE, SIDE)
            else:
                sign = cv2.warpAffine(scene, pose, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
                quads += list(boxes)
                ignored += [
                    not layout.legible or size(box)[1] < _LEGIBLE or not any(map(str.isalnum, text))
                    for box, text in zip(boxes, texts, strict=True)
                ]
            cover = cv2.blur(mask, (rng.choice((1, 3, 5)),) * 2).astype(np.float32) / 255
            image = cv2.blendLinear(sign, image, cover, 1 - cover)
        yield Tile(_filmed(rng, image, 0.9 if quads else 2), np.array(quads, np.float32).reshape(-1, 4, 2), ignored)


def quad_of(region: Region) -> Quad:
    return np.array(shapes.enclosing_quad(region.polygon), np.float32)


def pieces(
    rng: random.Random, shrunk: Callable[[str], tuple[Image, float]], labels: Labels, guesses: Labels
) -> Iterator[Tile]:
    """Text is rare in a photograph, so most pieces lie around a label or around what the spotter took for a word."""
    names = list(labels)
    kept, guessed = ([(name, r) for name in names for r in boxes[name] if not r.ignore] for boxes in (labels, guesses))
    quads_in = cache(lambda name: np.array([quad_of(r) for r in labels[name]], np.float32).reshape(-1, 4, 2))
    while True:
        anchors = rng.choices((kept, guessed, []), (_ON_A_LABEL, _ON_A_GUESS, 1 - _ON_A_LABEL - _ON_A_GUESS))[0]
        name, anchor = rng.choice(anchors) if anchors else (rng.choice(names), None)
        image, scale = shrunk(name)
        anywhere = np.array([rng.uniform(0, side) for side in image.shape[1::-1]])
        centre = rescaled(quad_of(anchor), scale).mean(0) if anchor else anywhere
        zoom, to = math.exp(rng.triangular(-0.4, 0.5, 0)), np.array([rng.uniform(0.15, 0.85) * SIDE for _ in "xy"])
        pose = _pose(rng, zoom, centre, to)
        piece = cv2.warpAffine(image, pose, (SIDE, SIDE), borderValue=(114, 114, 114))
        quads = _moved(rescaled(quads_in(name), scale), pose)
        yield Tile(_filmed(rng, piece, 1.2), quads, [r.ignore for r in labels[name]])
