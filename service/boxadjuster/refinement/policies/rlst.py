"""RLST's refiner: whole-box moves, for as long as one is expected to gain."""

import numpy as np

from boxadjuster.models.engines import Engine
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.refinement.policies.stepping import BLOCK_STEPS, aligned_frame, finish, step_block
from boxadjuster.refinement.state import BoxState

STEPS = 20


def refine(engine: Engine, recognizer: Recognizer, subjects: list[BoxState]) -> None:
    for subject in subjects:
        subject.path = [subject.origin.quad]
    active = subjects
    for _ in range(STEPS // BLOCK_STEPS):
        if not active:
            break
        blocks, (gains,) = step_block(engine, "rlst", active, np.stack([aligned_frame(s.path[-1]) for s in active]))
        taken = [block[:count] for block, count in zip(blocks, (gains > 0).cumprod(1).sum(1), strict=True)]
        for subject, steps in zip(active, taken, strict=True):
            subject.path += steps
        active = [subject for subject, steps in zip(active, taken, strict=True) if len(steps) == BLOCK_STEPS]
    finish(engine, recognizer, subjects)
