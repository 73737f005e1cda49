"""The paper's baseline: up to 10 rounds of 16 one-pixel moves, each judged by reading it."""

import numpy as np

from boxadjuster.imaging.geometry import is_sound
from boxadjuster.refinement.choice import choose_by_confidence
from boxadjuster.refinement.state import BoxState, Candidate, read, with_inputs_read
from boxadjuster.refinement.toolkit import Toolkit

ROUNDS = 10
PIXEL_MOVES = np.concatenate([np.eye(8), -np.eye(8)]).reshape(16, 4, 2).astype(np.float32)


def refine(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    boxes = with_inputs_read(kit.recognizer, boxes)
    climbs, active = {box: [box.origin] for box in boxes}, boxes
    for _ in range(ROUNDS):
        moves = (climbs[box][-1].quad + PIXEL_MOVES for box in active)
        trials = read(kit.recognizer, active, (list(quads[is_sound(quads)]) for quads in moves))
        climbing = []
        for box, tried in zip(active, trials, strict=True):
            current, floor = climbs[box][-1], box.expected_length
            best = max([current, *tried], key=lambda candidate: candidate.reading.confidence(floor))
            if best is not current:
                climbs[box].append(best)
                climbing.append(box)
        active = climbing
    return choose_by_confidence(kit, [_ended(box, climb) for box, climb in climbs.items()])


def _ended(box: BoxState, climb: list[Candidate]) -> BoxState:
    found = climb[-1:] if len(climb) > 1 and box.rectified.allows(climb[-1].quad) else []
    return box._replace(candidates=(box.origin, *found), path=tuple(step.quad for step in climb))
