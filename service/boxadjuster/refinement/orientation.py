"""Finds a box's reading direction by comparing readings, once."""

from dataclasses import replace

from boxadjuster.imaging.geometry import size, turned
from boxadjuster.refinement.state import BoxState, read, updated
from boxadjuster.refinement.toolkit import Toolkit

_TALL = 1.2
_COLUMN = 3  # so tall that it is a column of text, whatever can be read in it


def turn_tall_boxes(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    tall = [box for box in boxes if _tallness(box) > _TALL]
    return updated(boxes, tall, turn_if_better(kit, tall, (1, 3)))


def _tallness(box: BoxState) -> float:
    length, height = size(box.origin.quad)
    return height / length


def turn_if_better(kit: Toolkit, boxes: list[BoxState], turns: tuple[int, ...]) -> list[BoxState]:
    """Each box turned by the number of quarters under which it reads clearly best, or else the same box."""
    trials = read(kit.recognizer, boxes, ([turned(box.origin.quad, turn) for turn in turns] for box in boxes))
    results = []
    for box, tried in zip(boxes, trials, strict=True):
        turn, winner = max(zip(turns, tried, strict=True), key=lambda trial: trial[1].reading.evidence)
        if winner.reading.evidence > max(box.origin.reading.evidence, 0) + kit.tuning.turn_margin:
            box = replace(box, turn=(box.turn + turn) % 4, candidates=(winner,))
        elif turns[0] == 1 and _tallness(box) > _COLUMN and box.origin.reading.probability < 0.5:
            box = replace(box, turn=1, candidates=tried[:1])
        results.append(box)
    return results
