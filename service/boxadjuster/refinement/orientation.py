"""Finds a box's reading direction by comparing readings, once."""

from dataclasses import replace

from boxadjuster.imaging.geometry import size, turned
from boxadjuster.refinement.state import BoxState, read, updated, with_inputs_read
from boxadjuster.refinement.toolkit import Toolkit

_TALL = 1.2
_SHORTEST = 13  # pixels: in less there is a mark or a letter, and no turned word
_COLUMN = 3  # so tall that it is a column of text, whatever can be read in it


def turn_tall_boxes(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    tall = [box for box in boxes if _tallness(box) > _TALL]
    return updated(boxes, tall, turn_if_better(kit, tall, (1, 3)))


def _tallness(box: BoxState) -> float:
    length, height = size(box.origin.quad)
    return height / length if height > _SHORTEST else 0


def turn_if_better(kit: Toolkit, boxes: list[BoxState], turns: tuple[int, ...]) -> list[BoxState]:
    """Each box with its input read, and turned by the number of quarters under which it reads clearly best."""
    boxes = with_inputs_read(kit.recognizer, boxes)
    upright = {b for b in boxes if b.origin.reading.probability > kit.tuning.sure and _tallness(b) < _COLUMN}
    quads = ([] if box in upright else [turned(box.origin.quad, turn) for turn in turns] for box in boxes)
    results = []
    for box, tried in zip(boxes, read(kit.recognizer, boxes, quads), strict=True):
        if tried:
            turn, winner = max(zip(turns, tried, strict=True), key=lambda trial: trial[1].reading.evidence)
            if winner.reading.evidence > max(box.origin.reading.evidence, 0) + kit.tuning.turn_margin:
                box = replace(box, turn=(box.turn + turn) % 4, candidates=(winner,))
            elif turns[0] == 1 and _tallness(box) > _COLUMN and box.origin.reading.evidence < 0.1:
                box = replace(box, turn=1, candidates=tried[:1])
        results.append(box)
    return results
