"""BoxDQN as published: 20 one-pixel moves, ending early once the confidence is 1.2 times the first."""

import numpy as np

from boxadjuster.models.engines import Engine
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.refinement.policies.stepping import BLOCK_STEPS, finish, step_block, upright_frame
from boxadjuster.refinement.state import BoxState, Candidate, read

STEPS = 20
ENOUGH = 1.2


def refine(engine: Engine, recognizer: Recognizer, subjects: list[BoxState]) -> None:
    for subject in subjects:
        subject.path = [subject.origin.quad]
    goals = {s: ENOUGH * max(s.origin.reading.confidence(s.expected_length), 1e-6) for s in subjects}
    history = np.zeros((len(subjects), *engine.card("paper").inputs["history"].dims), np.float32)
    active = subjects
    for _ in range(STEPS // BLOCK_STEPS):
        if not active:
            break
        frames = np.stack([upright_frame(subject.origin.quad) for subject in active])
        blocks, (history,) = step_block(engine, "paper", active, frames, history=history)
        steps = {subject: list(map(Candidate, block)) for subject, block in zip(active, blocks, strict=True)}
        read(recognizer, [(s, step) for s in active if goals[s] <= 1 for step in steps[s]])  # above 1 it cannot be met
        going_on = []
        for subject, taken in steps.items():
            met = [step.reading.confidence(subject.expected_length) >= goals[subject] for step in taken]
            subject.path += [step.quad for step in taken[: met.index(True) + 1 if any(met) else None]]
            going_on.append(len(taken) == BLOCK_STEPS and not any(met))
        active, history = [s for s, go in zip(active, going_on, strict=True) if go], history[going_on]
    finish(engine, recognizer, subjects)
