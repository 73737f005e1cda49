"""Moves a person's box to where their text is likeliest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boxadjuster.imaging import views
from boxadjuster.imaging.arrays import Array, Quad
from boxadjuster.imaging.geometry import end_moves, iou, is_sound, size
from boxadjuster.imaging.rectified import RectifiedBox
from boxadjuster.models.alphabet import folded
from boxadjuster.models.recognizer import Recognizer, Word, recognition_rewards
from boxadjuster.refinement.state import BoxState, Candidate, read, updated
from boxadjuster.refinement.toolkit import Toolkit
from boxadjuster.refinement.tuning import Tuning

_INWARDS = np.array([1, 0, 1, -1])  # the sign of a move that shrinks a box: along, slant, top, bottom
_SHORTLIST = 12  # of the trials, for the added recognizers
_LONGEST = 12  # heights: in a longer line, moves that suit one word would spoil another
_BOXES_AT_ONCE = 32


def _trials(pairs: int) -> Array:
    """[trial, end, branch] moves in heights, in opposite pairs. A part of each is common to both ends."""
    normal = np.random.RandomState(0).standard_normal  # the one generator whose stream never changes
    moves = normal((pairs, 2, 4)) * (0.13, 0.08, 0.05, 0.05)
    moves += normal((pairs, 1, 4)) * [[0, 0.12, 0.06, 0.06], [0, -0.12, 0.06, 0.06]]
    moves *= np.linspace(1, 1.9, pairs)[:, None, None]
    return np.concatenate([moves, -moves])


_TRIALS = _trials(20)


class Guided(NamedTuple):
    source: RectifiedBox
    quad: Quad
    agents: Quad  # the agent's box, which shows where the ink ends
    text: str


def best_read(recognizers: Sequence[Recognizer], tuning: Tuning, boxes: Sequence[Guided]) -> Quad:
    """For each box, the mean of boxes around it, weighed by the reward. Only the first recognizer reads them all."""
    shares = (boxes[start : start + _BOXES_AT_ONCE] for start in range(0, len(boxes), _BOXES_AT_ONCE))
    return np.concatenate([_best_read(recognizers, tuning, share) for share in shares])


def _best_read(recognizers: Sequence[Recognizer], tuning: Tuning, boxes: Sequence[Guided]) -> Quad:
    frames = views.end_frames(np.array([box.quad for box in boxes]))
    agents = views.to_moves(np.array([box.agents for box in boxes]), frames)[:, None]
    # An edge goes hardly further in than both the given box and the agent have it, so no letter is cut.
    innermost = np.maximum(agents * _INWARDS, 0).clip(max=0.5) + tuning.guide_inwards

    def allowed(moves: Array) -> Array:
        return np.asarray(moves - _INWARDS * np.maximum(moves * _INWARDS - innermost, 0))

    def rewards(readers: Sequence[Recognizer], moves: Array) -> Array:
        tried = views.from_moves(moves, frames[:, None])
        words = [Word(box.source, quad, box.text) for box, quads in zip(boxes, tried, strict=True) for quad in quads]
        return recognition_rewards(readers, words).reshape(moves.shape[:2])

    centre = tuning.guide_towards_agent * agents.clip(-0.3, 0.3)
    moves = np.concatenate([0 * agents, agents / 2, agents, centre + _TRIALS], 1)
    earned = rewards(recognizers[:1], moves)
    if added := recognizers[1:]:
        rows, best = np.arange(len(boxes))[:, None], np.argsort(-earned, 1, kind="stable")[:, :_SHORTLIST]
        moves, earned = moves[rows, best], earned[rows, best]
        earned = (earned + len(added) * rewards(added, moves)) / len(recognizers)
    weights = np.exp(tuning.guide_sharpness * (earned - earned.max(1, keepdims=True)))[..., None, None]
    mean = (weights * moves).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
    return views.from_moves(allowed(mean - tuning.guide_margin * _INWARDS)[:, 0], frames)


def follow_trusted_text(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    """A person's box moves only if their text is in doubt there."""
    tuning, recognizers = kit.tuning, kit.recognizers
    trusted = [box for box in boxes if box.claim.trusted and not _reads_surely(tuning, box)]
    if not trusted:
        return boxes
    before = dict(zip(trusted, _rewards(recognizers[:1], trusted, [box.origin.quad for box in trusted]), strict=True))
    searched = [box for box in trusted if tuning.guide_from < before[box] and _is_worth_a_search(tuning, box)]
    goals = {box: box.path[-1] for box in trusted if _only_grows(tuning, box)}
    if searched:
        guided = [Guided(box.rectified, box.origin.quad, box.path[-1], box.claim.texts[0]) for box in searched]
        goals |= zip(searched, best_read(recognizers, tuning, guided), strict=True)
    goals = {box: quad for box, quad in goals.items() if _is_a_move(box, quad)}
    gains = zip(goals, _rewards(recognizers[:1], list(goals), list(goals.values())), strict=True)
    better = [box for box, after in gains if after > max(before[box] - tuning.guide_slack, tuning.guide_from)]
    readings = read(kit.recognizer, better, ([goals[box]] for box in better))
    return updated(boxes, better, map(_moved, better, readings))


def _reads_surely(tuning: Tuning, box: BoxState) -> bool:
    return box.origin.reading.text == folded(box.claim.texts[0]) and box.origin.reading.path > tuning.sure


def _is_worth_a_search(tuning: Tuning, box: BoxState) -> bool:
    """Where another text is read surely, the box cuts the word, or the text has a slip that no move may hide."""
    length, height = size(box.origin.quad)
    return box.origin.reading.probability < tuning.sure and length < _LONGEST * height


def _only_grows(tuning: Tuning, box: BoxState) -> bool:
    return tuning.near_end < max(ends := end_moves(box.origin.quad, box.path[-1])) and min(ends) > -tuning.near_end


def _is_a_move(box: BoxState, quad: Quad) -> bool:
    sound = bool(is_sound(quad, like=box.origin.quad))
    return sound and 0.4 < iou(box.origin.quad, quad) < 0.97 and box.rectified.allows(quad)


def _rewards(recognizers: Sequence[Recognizer], boxes: list[BoxState], quads: list[Quad]) -> list[float]:
    words = [Word(box.rectified, quad, box.claim.texts[0]) for box, quad in zip(boxes, quads, strict=True)]
    return list(recognition_rewards(recognizers, words).tolist())


def _moved(box: BoxState, goal: tuple[Candidate, ...]) -> BoxState:
    return box._replace(candidates=(box.origin, *goal), chosen=1, path=(*box.path[:-1], goal[0].quad))
