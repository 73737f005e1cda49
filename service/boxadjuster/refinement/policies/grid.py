"""The paper's baseline: up to 10 rounds of 16 one-pixel moves, each judged by reading it."""

import numpy as np

from boxadjuster.imaging.geometry import is_sound
from boxadjuster.models.engines import Engine
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.refinement.state import BoxState, Candidate, read

ROUNDS = 10
PIXEL_MOVES = np.concatenate([np.eye(8), -np.eye(8)]).reshape(16, 4, 2).astype(np.float32)


def refine(engine: Engine, recognizer: Recognizer, subjects: list[BoxState]) -> None:
    current = {subject: subject.origin for subject in subjects}
    floors = {subject: subject.expected_length for subject in subjects}
    active = subjects
    for subject in subjects:
        subject.path = [subject.origin.quad]
    for _ in range(ROUNDS):
        moves = {s: current[s].quad + PIXEL_MOVES for s in active}
        trials = {s: [Candidate(quad) for quad in quads[is_sound(quads)]] for s, quads in moves.items()}
        read(recognizer, [(subject, candidate) for subject, tried in trials.items() for candidate in tried])
        active = []
        for subject, tried in trials.items():
            best = max([current[subject], *tried], key=lambda candidate: candidate.reading.confidence(floors[subject]))
            if best is not current[subject]:
                current[subject] = best
                subject.path.append(best.quad)
                active.append(subject)
    for subject, found in current.items():
        if found is not subject.origin and subject.surface.allows(found.quad):
            subject.candidates.append(found)
    rank_by_confidence(engine, subjects)


def rank_by_confidence(engine: Engine, subjects: list[BoxState]) -> None:
    """The papers' policies have only Eq. 1 to judge a box by."""
    for subject in subjects:
        for candidate in subject.candidates:
            candidate.p_box = candidate.utility = candidate.reading.confidence(subject.expected_length)
