"""BoxDQN as published: 20 one-pixel moves, ending early once the confidence is 1.2 times the first."""

import numpy as np

from boxadjuster.refinement.policies.stepping import BLOCK_STEPS, finish, step_block, upright_frame
from boxadjuster.refinement.state import BoxState, Candidate, read, with_inputs_read
from boxadjuster.refinement.toolkit import Toolkit

STEPS = 20
ENOUGH = 1.2


def refine(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    boxes = with_inputs_read(kit.recognizer, boxes)
    paths, active = {box: [box.origin] for box in boxes}, boxes
    goals = {box: ENOUGH * max(box.origin.reading.confidence(box.expected_length), 1e-6) for box in boxes}
    history = np.zeros((len(boxes), *kit.engine.card("paper").inputs["history"].dims), np.float32)
    for _ in range(STEPS // BLOCK_STEPS):
        if not active:
            break
        frames = np.stack([upright_frame(box.origin.quad) for box in active])
        blocks, (history,) = step_block(kit.engine, "paper", {b: paths[b][-1] for b in active}, frames, history=history)
        # A goal above 1 cannot be met, so those steps need no reading.
        wanted = (block if goals[box] <= 1 else [] for box, block in zip(active, blocks, strict=True))
        going_on = []
        for box, block, readings in zip(active, blocks, read(kit.recognizer, active, wanted), strict=True):
            steps = readings or tuple(map(Candidate, block))
            met = [step.reading.confidence(box.expected_length) >= goals[box] for step in steps]
            paths[box] += steps[: met.index(True) + 1 if any(met) else None]
            going_on.append(len(steps) == BLOCK_STEPS and not any(met))
        active, history = [box for box, go in zip(active, going_on, strict=True) if go], history[going_on]
    return finish(kit, paths)
