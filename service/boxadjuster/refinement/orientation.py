"""Finds a box's reading direction by comparing readings, once."""

from collections.abc import Iterable

from boxadjuster.imaging.geometry import size, turned
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.refinement.state import BoxState, Candidate, read

_TALL = 1.2
_COLUMN = 3  # so tall that it is a column of text, whatever can be read in it
_MARGIN = 0.4  # of evidence, by which another direction must win


def turn_tall_boxes(recognizer: Recognizer, subjects: Iterable[BoxState]) -> None:
    tall = [
        (s, height / length) for s in subjects for length, height in [size(s.origin.quad)] if height > _TALL * length
    ]
    _try_turns(recognizer, [subject for subject, _ in tall], (1, 3))
    columns = [s for s, ratio in tall if ratio > _COLUMN and not s.turn and s.origin.reading.probability < 0.5]
    for subject in columns:
        subject.turn, subject.candidates = 1, [Candidate(turned(subject.origin.quad, 1))]
    read(recognizer, [(subject, subject.origin) for subject in columns])


def flip_if_better(recognizer: Recognizer, subjects: list[BoxState]) -> list[BoxState]:
    """Turns those upside down that read better so, and returns them."""
    return _try_turns(recognizer, subjects, (2,))


def _try_turns(recognizer: Recognizer, subjects: list[BoxState], turns: tuple[int, ...]) -> list[BoxState]:
    trials = {s: {turn: Candidate(turned(s.origin.quad, turn)) for turn in turns} for s in subjects}
    read(recognizer, [(subject, candidate) for subject, tried in trials.items() for candidate in tried.values()])
    changed = []
    for subject, tried in trials.items():
        turn, winner = max(tried.items(), key=lambda trial: trial[1].reading.evidence)
        if winner.reading.evidence > max(subject.origin.reading.evidence, 0) + _MARGIN:
            subject.turn, subject.candidates = (subject.turn + turn) % 4, [winner]
            changed.append(subject)
    return changed
