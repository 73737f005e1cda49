"""What the finder learns from: pieces of documents, and of photographs with their mined words and drawn signs."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Array, Image, Quad
from boxadjuster.imaging.geometry import grown, sizes
from boxadjuster.models.finder import CORE_CELL, TALLEST
from boxadjuster.synthesis.camera import photograph
from boxadjuster.synthesis.clutter import busy_background
from boxadjuster.synthesis.fonts import FontLibrary
from boxadjuster.synthesis.form import draw_form
from boxadjuster.synthesis.glyphs import CAP_HEIGHT
from boxadjuster.synthesis.scene import Shot, aim, expose
from boxadjuster.synthesis.sign import draw_sign
from boxadjuster.training.data.examples import MinedImage

SIDE = 256
MOST_WORDS = 160
# A cell holds the index of the word in whose core it lies, or one of these.
BACKGROUND, UNLABELLED, IGNORED = -1, -2, -3
_INSET = 0.31  # from a box to its core, as a share of its shorter side
_SMALLEST = 6  # pixels
_DOCUMENTS, _MINED = 0.22, 0.7
_NONE = np.zeros((0, 4, 2), np.float32)


class Tile(NamedTuple):
    image: Image
    words: Quad = _NONE
    ignored: Quad = _NONE
    clutter: Quad = _NONE
    real: bool = False  # so it may hold text that nothing marks


def tiles(
    rng: random.Random, fonts: FontLibrary, empty: list[Image], mined: Sequence[MinedImage]
) -> Iterator[tuple[Array, ...]]:
    """The pixels, the cells and the words of each tile. `empty` are photographs without text."""
    while True:
        if rng.random() < _DOCUMENTS:
            tile = _document(rng, fonts)
        else:
            real = bool(mined) and rng.random() < _MINED
            tile = _piece(rng, rng.choice(mined)) if real else Tile(busy_background(rng, empty, SIDE))
            for _ in range(rng.choice((0, 0, 1, 2, 3) if real else (1, 2, 3, 4))):
                tile = _with_sign(rng, fonts, tile)
        image = tile.image
        if rng.random() < 0.6:
            quality = [cv2.IMWRITE_JPEG_QUALITY, rng.randint(40, 95)]
            image = np.asarray(cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_GRAYSCALE))
        tile = tile._replace(image=image)
        yield _targets(_quarter_turn(rng, tile) if rng.random() < 0.05 else tile)


def _labelled(tile: Tile, shot: Shot, corner: Array) -> Tile:
    quads, texts = zip(*shot.layout.words(), strict=True)
    boxes = (np.stack(quads) + corner).astype(np.float32)
    is_word = np.array([shot.layout.legible and any(map(str.isalnum, text)) for text in texts])
    return tile._replace(words=np.r_[tile.words, boxes[is_word]], ignored=np.r_[tile.ignored, boxes[~is_word]])


def _document(rng: random.Random, fonts: FontLibrary) -> Tile:
    cap = math.exp(rng.triangular(math.log(5.5), math.log(40), math.log(7.5)))
    reach = SIDE * CAP_HEIGHT / cap
    shot = aim(
        rng, draw_form(rng, fonts, reach * rng.uniform(0.5, 1), reach * rng.uniform(0.25, 0.8)), cap, document=True
    )
    page = expose(rng, shot, np.zeros(shot.layout.size[::-1], np.float32))
    x, y = (rng.randint(*sorted((0, SIDE - side))) for side in shot.layout.size)
    shift, paper = np.array([[1.0, 0, x], [0, 1, y]]), float(np.median(page[::4, ::4]))
    return _labelled(
        Tile(cv2.warpAffine(page, shift, (SIDE, SIDE), None, cv2.INTER_NEAREST, borderValue=(paper,))),
        shot,
        np.array([x, y]),
    )


def _piece(rng: random.Random, mined: MinedImage) -> Tile:
    """Text is rare in a photograph, so most pieces lie around a word or around what was taken for one."""
    anchors = rng.choices((mined.words, mined.clutter, _NONE), (5, 2.5, 2.5))[0]
    anywhere = np.array([rng.uniform(0, side) for side in mined.grey.shape[::-1]])
    centre = anchors[rng.randrange(len(anchors))].mean(0) if len(anchors) else anywhere
    pose = cv2.getRotationMatrix2D(
        (0, 0), rng.gauss(0, rng.choice((4, 6, 6, 20))), math.exp(rng.triangular(-0.7, 0.6, 0))
    )
    pose[:, :2] = pose[:, :2] @ [[math.exp(rng.gauss(0, 0.15)), 0], [rng.gauss(0, 0.08), 1]]
    pose[:, 2] = [rng.uniform(0.12, 0.88) * SIDE for _ in "xy"] - pose[:, :2] @ centre
    curve = 255 * np.linspace(0, 1, 256, dtype=np.float32) ** math.exp(rng.gauss(0, 0.3)) * rng.uniform(0.55, 1.25)
    light = cv2.LUT(
        cv2.warpAffine(mined.grey, pose, (SIDE, SIDE)), curve[::-1].copy() if rng.random() < 0.12 else curve
    )
    boxes = (np.asarray(quads @ pose[:, :2].T + pose[:, 2], np.float32) for quads in mined[1:])
    words, ignored, clutter = boxes
    return Tile(photograph(rng, light, 1.3 * rng.random() ** 2, 4 * rng.random() ** 2), words, ignored, clutter, True)


def _with_sign(rng: random.Random, fonts: FontLibrary, tile: Tile) -> Tile:
    """Some signs are blank, so that a panel or a seam does not mean text."""
    legible, sign = rng.random() > 0.05, draw_sign(rng, fonts)
    cap = math.exp(rng.triangular(math.log(6.5), math.log(56), math.log(10))) if legible else rng.uniform(4, 11)
    shot = aim(rng, sign, cap, legible=legible)
    size, corners = np.array(shot.layout.size), np.concatenate([quad for quad, _ in shot.layout.words()])
    taken = np.r_[tile.words, tile.ignored]
    for _ in range(4):
        corner = np.array([rng.randrange(10, SIDE - 10) for _ in "xy"]) - size // 2
        low, high = corners.min(0) + corner - cap, corners.max(0) + corner + cap
        if not ((taken.max(1) > low) & (taken.min(1) < high)).all(1).any():
            break
    else:
        return tile
    if blank := rng.random() < 0.08:
        for _, *bounds in (word for line in sign.lines for word in line):
            left, top, right, bottom = map(round, bounds)
            sign.ink[top - 1 : bottom + 1, left - 1 : right + 1] = 0
    shift = np.column_stack([np.eye(2), corner])
    backdrop = cv2.warpAffine(tile.image, shift, shot.layout.size, None, cv2.WARP_INVERSE_MAP, cv2.BORDER_REFLECT)
    scene = cv2.warpAffine(
        expose(rng, shot, backdrop.astype(np.float32)),
        shift,
        (SIDE, SIDE),
        None,
        cv2.INTER_NEAREST,
        cv2.BORDER_REPLICATE,
    )
    mask, hull = np.zeros((SIDE, SIDE), np.uint8), cv2.convexHull((corners + corner).round().astype(np.int32))
    cv2.fillConvexPoly(mask, hull, 255)
    cv2.polylines(mask, [hull], True, 255, 4 + int(cap * 2 * rng.random()))
    cover = cv2.blur(mask, (rng.choice((1, 3, 5)),) * 2).astype(np.float32) / 255
    tile = tile._replace(image=cv2.blendLinear(scene, tile.image, cover, 1 - cover))
    return tile if blank else _labelled(tile, shot, corner)


def _quarter_turn(rng: random.Random, tile: Tile) -> Tile:
    """Corners are counted from the top left of the picture, whichever way the text runs."""
    for _ in range(rng.choice((1, 1, 2, 3, 3))):
        words, ignored, clutter = (
            np.roll(q[..., ::-1] * (1, -1) + (0, SIDE - 1), -1, 1).astype(np.float32) for q in tile[1:4]
        )
        tile = Tile(np.rot90(tile.image), words, ignored, clutter, tile.real)
    return tile


def _targets(tile: Tile) -> tuple[Array, ...]:
    cells = np.full((SIDE // CORE_CELL,) * 2, UNLABELLED if tile.real else BACKGROUND, np.int16)

    def fill(quads: Quad, values: Sequence[int]) -> None:
        for points, value in zip((((quads + 0.5) / CORE_CELL - 0.5) * 16).astype(np.int32), values, strict=False):
            cv2.fillConvexPoly(cells, points, value, shift=4)

    words = tile.words[((tile.words.max(1) > 0) & (tile.words.min(1) < SIDE)).all(1)]
    sides = sizes(words).min(1)
    learnt = (
        (sides >= _SMALLEST - 2)
        & (sizes(words).max(1) > _SMALLEST)
        & (sides < 1.2 * TALLEST)
        & (np.arange(len(words)) < MOST_WORDS)
    )
    ignored, words, inset = np.r_[tile.ignored, words[~learnt]], words[learnt], -_INSET * sides[learnt, None, None]
    fill(tile.clutter, [BACKGROUND] * len(tile.clutter))
    fill(grown(ignored, 2, 1), [IGNORED] * len(ignored))
    fill(words, [BACKGROUND] * len(words))
    fill(grown(words, inset, inset), range(len(words)))
    return tile.image, cells, np.pad(words, ((0, MOST_WORDS - len(words)), (0, 0), (0, 0)))
