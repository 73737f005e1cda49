"""From boxes to the maps that the detector learns, and from its maps back to boxes."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from boxadjuster.adaptation.detector import CELL
from boxadjuster.imaging.arrays import Array, Quad
from boxadjuster.imaging.geometry import is_sound, size

INSET = 0.28  # from a box to its core, as a share of its shorter side
_SMALLEST = 6  # pixels: a lower box is ignored
_LEVELS = (0.4, 0.25, 0.12)  # of probability, from which cells make a core
_FEWEST_CELLS = 4
_END_OF_CORNER = [0, 1, 1, 0]


class Targets(NamedTuple):
    core: Array  # 1 in the core of a word
    weight: Array  # 0 on ignored boxes; less in large words, so that they do not drown the small ones
    border: Array  # 1 on a box's outline, falling to 0 at its core and as far outside
    offsets: Array  # [rows, columns, 4, 2] pixels to the corners, in cores
    say: Array  # [rows, columns, 4]: the weight of a pixel of error in each corner


def _centres(rows: Array, columns: Array) -> Array:
    return np.stack(np.broadcast_arrays(columns, rows), -1).astype(np.float32) * CELL + (CELL - 1) / 2


def _nearness(along: Array, height: float) -> Array:
    """[cells, 4]: each corner is judged by the cells near its own end, so that a word may be of any length."""
    weights = np.exp(-np.stack([along - along.min(), along.max() - along], -1) / (0.7 * height))
    return np.asarray(weights / weights.sum(0))[:, _END_OF_CORNER]


def _depths(quad: Quad, margin: float, shape: tuple[int, int]) -> tuple[tuple[slice, slice], Array, Array]:
    """The cells around a box, their centres, and how many pixels inside it they are."""
    (left, top), (right, bottom) = (
        np.clip(edge / CELL, 0, shape[::-1]).astype(int) for edge in (quad.min(0) - margin, quad.max(0) + margin + CELL)
    )
    centres = _centres(np.arange(top, bottom)[:, None], np.arange(left, right))
    edges = np.roll(quad, -1, 0) - quad
    inwards = edges[:, ::-1] * (-1, 1) / np.maximum(np.hypot(edges[:, :1], edges[:, 1:]), 1e-6)
    depths = np.tensordot(inwards, centres, (1, 2)) - (inwards * quad).sum(1)[:, None, None]
    return np.s_[top:bottom, left:right], centres, depths.min(0)


def to_maps(quads: Quad, ignored: Sequence[bool], height: int, width: int) -> Targets:
    """An ignored box is neither text nor background, except for the core of a word that lies in it."""
    shape = height // CELL, width // CELL
    maps = Targets(*(np.zeros((*shape, *extra), np.float32) for extra in ((), (), (), (4, 2), (4,))))
    maps.weight[:] = 1
    seen = np.flatnonzero(((quads.max(1) > 0) & (quads.min(1) < (width, height))).all(1)).tolist()
    skipped = {i: ignored[i] or min(size(quads[i])) < _SMALLEST or not is_sound(quads[i]) for i in seen}
    for quad, skip in ((quads[i], skipped[i]) for i in sorted(seen, key=lambda i: not skipped[i])):
        side = min(size(quad))
        area, centres, depth = _depths(quad, INSET * side, shape)
        if skip:
            maps.weight[area][depth > -1] = 0
            continue
        np.maximum(maps.border[area], 1 - np.abs(depth) / (INSET * side), out=maps.border[area])
        if (core := depth > INSET * side).any():
            along = quad[1] + quad[2] - quad[0] - quad[3]
            visible = ((quad >= 0) & (quad < (width, height))).all(1)
            maps.core[area][core], maps.weight[area][core] = 1, min(18 / side, 1.5)
            maps.offsets[area][core] = quad - centres[core][:, None]
            nearness = _nearness(centres[core] @ along / np.hypot(*along), side)
            maps.say[area][core] = (nearness + 0.1 / len(nearness)) * visible / side
    return maps


def _cores(probability: Array, level: float) -> Iterator[tuple[Array, Array]]:
    """The rows and columns of each connected area above `level`."""
    labels = cv2.connectedComponents((probability > level).view(np.uint8), connectivity=4)[1]
    rows, columns = np.nonzero(labels)
    order = labels[rows, columns].argsort(kind="stable")
    for cells in np.split(order, np.flatnonzero(np.diff(labels[rows, columns][order])) + 1):
        if len(cells) >= _FEWEST_CELLS:
            yield rows[cells], columns[cells]


def to_boxes(probability: Array, offsets: Callable[[Array, Array], Array]) -> Iterator[tuple[Quad, float]]:
    """Each core's box, and its mean probability as a score. `offsets` takes rows and columns.

    Fainter cores follow where no stronger one lies. Most are false, but a missed word is learnt as background.
    """
    taken = np.zeros_like(probability, bool)
    for rows, columns in (core for level in _LEVELS for core in _cores(probability, level)):
        if taken[rows, columns].any():
            continue
        centres = _centres(rows, columns)
        votes = centres[:, None] + offsets(rows, columns)
        rough = votes.mean(0)
        along = rough[1] + rough[2] - rough[0] - rough[3]
        weights = _nearness(centres @ along / max(np.hypot(*along), 1e-6), max(min(size(rough)), CELL))
        if is_sound(quad := (votes * weights[..., None]).sum(0, np.float32)):
            taken[rows, columns] = True
            yield quad, float(probability[rows, columns].mean())
