"""Finds words in a whole picture, with a network that marks each word's core and points to its corners."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Array, Image, Quad
from boxadjuster.imaging.geometry import is_sound
from boxadjuster.models.engines import Engine

CORE_CELL, CORNER_CELL, COARSEST = 2, 4, 32  # pixels
TALLEST = 72  # pixels: the network learns words up to this high, and taller ones are found in a smaller copy
_TILE, _OVERLAP = 1536, 192
_SHRINK = 3
_LEVELS = (140, 90)  # of 255: fainter cores count where no stronger one lies
_FEWEST_CELLS = 4


class Found(NamedTuple):
    quads: Quad
    scores: Array


def corner_offsets(corners: Array) -> Array:
    """[..., 8] outputs as [..., 4, 2] pixels from their cell's centre."""
    return np.asarray(6 * np.sinh(corners.clip(-6, 6))).reshape(*corners.shape[:-1], 4, 2)


def find_words(engine: Engine, grey: Image) -> Found:
    found, scale, level = [], np.ones(2), grey
    while True:
        quads, scores = _find_at_one_size(engine, level)
        heights = np.linalg.norm(quads - quads[:, [1, 2, 3, 0]], axis=2).min(1)
        # A word is mostly taken from the finest copy that suits it. Those found twice are merged as duplicates later.
        suits = (heights < 1.2 * TALLEST) & (heights > (4 if level is grey else 0.6 * TALLEST / _SHRINK))
        found.append((((quads[suits] + 0.5) * scale - 0.5).astype(np.float32), scores[suits]))
        if min(level.shape) < 0.8 * TALLEST:
            return Found(*map(np.concatenate, zip(*found, strict=True)))
        height, width = (side // _SHRINK for side in level.shape)
        level = cv2.resize(level[: height * _SHRINK, : width * _SHRINK], (width, height), interpolation=cv2.INTER_AREA)
        scale = scale * _SHRINK


def _tiles(length: int) -> Iterator[tuple[slice, slice, slice]]:
    """Along one side, in coarsest cells: what a pass sees, the part of that which counts, and where that part lies."""
    cells, reach, margin = length // COARSEST, _TILE // COARSEST, _OVERLAP // COARSEST // 2
    step = cells if cells <= reach else -(-cells // -(-cells // (reach - 2 * margin)))
    for start in range(0, cells, step):
        stop, first = min(start + step, cells), max(start - margin, 0)
        yield slice(first, stop + margin), slice(start - first, stop - first), slice(start, stop)


def _find_at_one_size(engine: Engine, grey: Image) -> Found:
    """Only the cells of cores are kept from each pass, so memory follows the text and not the pixels."""
    below, right = (-side % COARSEST for side in grey.shape)
    padded = cv2.copyMakeBorder(grey, 0, below, 0, right, cv2.BORDER_REPLICATE)
    core = np.zeros([side // CORE_CELL for side in padded.shape], np.uint8)
    places, votes = [], []

    def area(rows: slice, columns: slice, cell: int) -> tuple[slice, ...]:
        return tuple(slice(s.start * COARSEST // cell, s.stop * COARSEST // cell) for s in (rows, columns))

    for down in _tiles(padded.shape[0]):
        for across in _tiles(padded.shape[1]):
            seen, counted, whole = zip(down, across, strict=True)
            cores, corners = (maps[0] for maps in engine.run("finder", image=padded[area(*seen, 1)][None]))
            core[area(*whole, CORE_CELL)] = part = cores[area(*counted, CORE_CELL)]
            rows, columns = np.divmod(np.flatnonzero(part > _LEVELS[-1]), part.shape[1])
            offsets = corner_offsets(corners[area(*counted, CORNER_CELL)][rows // 2, columns // 2])
            place = np.column_stack([columns, rows]) + [s.start * COARSEST // CORE_CELL for s in whole[::-1]]
            places.append(place.astype(np.float32))
            votes.append((places[-1] // 2 * CORNER_CELL + (CORNER_CELL - 1) / 2)[:, None] + offsets)
    return _words(core, np.concatenate(places), np.concatenate(votes))


def _words(core: Image, places: Array, votes: Quad) -> Found:
    """Each connected core is a word. A corner is the mean of its cells' votes, those of the nearest counting most."""
    x, y = places.T.astype(np.int32)
    word, count = np.zeros(len(places), int), 1
    for level in _LEVELS:
        more, labels = cv2.connectedComponents((core > level).view(np.uint8), connectivity=4)
        label = labels[y, x]
        free = (np.bincount(label, minlength=more) >= _FEWEST_CELLS) & (np.bincount(label, word > 0, more) == 0)
        word, count = np.where(free[label] & (label > 0), label + count, word), count + more
    cells = np.flatnonzero(word)
    if not len(cells):
        return Found(np.zeros((0, 4, 2), np.float32), np.zeros(0))
    cells = cells[word[cells].argsort(kind="stable")]
    _, starts, sizes = np.unique(word[cells], return_index=True, return_counts=True)
    votes, strength = votes[cells], core[y[cells], x[cells]] / np.float32(255)
    side = np.linalg.norm(votes - votes[:, [1, 2, 3, 0]], axis=2).min(1)
    side = np.repeat(np.add.reduceat(side, starts) / sizes, sizes).clip(2).astype(np.float32)[:, None]
    distance = np.linalg.norm(votes - (places[cells] * CORE_CELL)[:, None], axis=2)
    nearest = np.repeat(np.minimum.reduceat(distance, starts), sizes, axis=0)
    weights = (np.exp((nearest - distance) / (0.5 * side)) * strength[:, None])[..., None]
    quads = (np.add.reduceat(votes * weights, starts) / np.add.reduceat(weights, starts)).astype(np.float32)
    sound = is_sound(quads)
    return Found(quads[sound], (np.add.reduceat(strength, starts) / sizes)[sound])
