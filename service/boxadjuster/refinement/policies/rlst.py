"""RLST's refiner: whole-box moves, for as long as one is expected to gain."""

import numpy as np

from boxadjuster.refinement.policies.stepping import BLOCK_STEPS, aligned_frame, finish, step_block
from boxadjuster.refinement.state import BoxState, Candidate, with_inputs_read
from boxadjuster.refinement.toolkit import Toolkit

STEPS = 20


def refine(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    boxes = with_inputs_read(kit.recognizer, boxes)
    paths, active = {box: [box.origin] for box in boxes}, boxes
    for _ in range(STEPS // BLOCK_STEPS):
        if not active:
            break
        latest = {box: paths[box][-1] for box in active}
        frames = np.stack([aligned_frame(step.quad) for step in latest.values()])
        blocks, (gains,) = step_block(kit.engine, "rlst", latest, frames)
        taken = [block[:count] for block, count in zip(blocks, (gains > 0).cumprod(1).sum(1), strict=True)]
        for box, steps in zip(active, taken, strict=True):
            paths[box] += map(Candidate, steps)
        active = [box for box, steps in zip(active, taken, strict=True) if len(steps) == BLOCK_STEPS]
    return finish(kit, paths)
