"""Finds a box's reading direction by comparing readings, once."""

from itertools import compress

import numpy as np

from boxadjuster.imaging.arrays import Array
from boxadjuster.imaging.geometry import sizes, turned
from boxadjuster.refinement.state import BoxState, read, updated, with_inputs_read
from boxadjuster.refinement.toolkit import Toolkit

_TALL = 1.2
_SHORTEST = 13  # pixels: in less there is a mark or a letter, and no turned word
_COLUMN = 3  # so tall that it is a column of text, whatever can be read in it


def turn_tall_boxes(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    tall = list(compress(boxes, (_tallness(boxes) > _TALL).tolist()))
    return updated(boxes, tall, turn_if_better(kit, tall, (1, 3)))


def _tallness(boxes: list[BoxState]) -> Array:
    lengths, heights = sizes(np.array([box.origin.quad for box in boxes]).reshape(-1, 4, 2)).T
    return np.asarray(heights / lengths * (heights > _SHORTEST))


def turn_if_better(kit: Toolkit, boxes: list[BoxState], turns: tuple[int, ...]) -> list[BoxState]:
    """Each box with its input read, and turned by the number of quarters under which it reads clearly best."""
    boxes = with_inputs_read(kit.recognizer, boxes)
    columns = set(compress(boxes, (_tallness(boxes) > _COLUMN).tolist()))
    upright = {box for box in boxes if box.origin.reading.probability > kit.tuning.sure} - columns
    quads = ([] if box in upright else [turned(box.origin.quad, turn) for turn in turns] for box in boxes)
    results = []
    for box, tried in zip(boxes, read(kit.recognizer, boxes, quads), strict=True):
        if tried:
            turn, winner = max(zip(turns, tried, strict=True), key=lambda trial: trial[1].reading.evidence)
            if winner.reading.evidence > max(box.origin.reading.evidence, 0) + kit.tuning.turn_margin:
                box = box._replace(turn=(box.turn + turn) % 4, candidates=(winner,))
            elif turns[0] == 1 and box in columns and box.origin.reading.evidence < 0.1:
                box = box._replace(turn=1, candidates=tried[:1])
        results.append(box)
    return results
