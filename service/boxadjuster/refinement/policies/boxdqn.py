"""The default policy: the agent proposes, and the recognizer reads its box and, where in doubt, the input."""

import re
from itertools import repeat
from typing import NamedTuple

import numpy as np

from boxadjuster.imaging.arrays import Quad
from boxadjuster.imaging.geometry import end_moves, iou, is_sound, part, share_along, size
from boxadjuster.refinement.choice import choose
from boxadjuster.refinement.guiding import follow_trusted_text
from boxadjuster.refinement.orientation import turn_if_better
from boxadjuster.refinement.policies.settling import settled, trust_in_inputs
from boxadjuster.refinement.rollout import roll_out
from boxadjuster.refinement.state import UNREAD, BoxState, Candidate, read, updated
from boxadjuster.refinement.toolkit import Toolkit
from boxadjuster.refinement.tuning import Tuning

_AMOUNT = re.compile(r"[$€£¥₹]?\d[\d.,]*[%€]?")
_ROOM_FOR_A_SIGN = 0.55  # heights


class _Move(NamedTuple):
    """From a box's input to the agent's box."""

    overlap: float
    start: float  # heights by which each end went outwards
    stop: float


def refine(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    if not boxes:
        return []
    boxes = _flip_upside_down(kit, _run_agent(kit, boxes))
    trust = trust_in_inputs(kit.tuning, boxes)
    boxes = settled(kit.tuning, boxes, trust)
    same = np.interp(trust, (0, 1), (kit.tuning.same_box, kit.tuning.same_box_if_well_drawn)).tolist()
    moves = [_Move(iou(box.origin.quad, box.path[-1]), *end_moves(box.origin.quad, box.path[-1])) for box in boxes]
    tuning = repeat(kit.tuning)
    moved = read(kit.recognizer, boxes, map(_proposal, tuning, boxes, moves, same))
    rivals = read(kit.recognizer, boxes, map(_rivals, tuning, boxes, moves, moved))
    boxes = list(map(choose, tuning, boxes, map(_candidates, boxes, moved, rivals)))
    return follow_trusted_text(kit, _with_signs(kit, boxes))


def _with_signs(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    """A minus stands apart and is easily left out, yet it changes the number. So amounts are read again with room."""
    amounts = [
        b
        for b in boxes
        if b.best.reading.probability > 0.5 and not b.claim.trusted and _AMOUNT.fullmatch(b.best.reading.text)
    ]
    wider = (
        part(box.best.quad, -_ROOM_FOR_A_SIGN * height / length, 1)
        for box in amounts
        for length, height in [size(box.best.quad)]
    )
    signed = {}
    for box, (candidate,) in zip(amounts, read(kit.recognizer, amounts, ([quad] for quad in wider)), strict=True):
        if (
            candidate.reading.text == f"-{box.best.reading.text}"
            and is_sound(candidate.quad)
            and box.rectified.allows(candidate.quad)
        ):
            chosen = len(box.candidates) if candidate.reading.probability > kit.tuning.sure else box.chosen
            signed[box] = box._replace(candidates=(*box.candidates, candidate), chosen=chosen)
    return updated(boxes, signed, signed.values())


def _flip_upside_down(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    doubtful = [b for b in boxes if b.episode and b.episode.first.upside_down_logit > kit.tuning.perhaps_upside_down]
    tried = turn_if_better(kit, doubtful, (2,))
    flipped = [new for old, new in zip(doubtful, tried, strict=True) if new.turn != old.turn]
    return updated(boxes, doubtful, updated(tried, flipped, _run_agent(kit, flipped)))


def _run_agent(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    episodes = roll_out(kit.engine, [(box.rectified.grey, box.origin.quad) for box in boxes])
    return [box._replace(episode=episode) for box, episode in zip(boxes, episodes, strict=True)]


def _proposal(tuning: Tuning, box: BoxState, move: _Move, same_from: float) -> list[Quad]:
    """The agent's box, unless the move is pointless. A person's box follows their text instead, in `guiding`."""
    if box.claim.trusted or move.overlap < 0.1 or (box.episode and box.episode.p_text < tuning.not_text):
        return []
    inwards, outwards = -min(move.start, move.stop), max(move.start, move.stop)
    # Even a little outwards may be the way to a minus or a full stop.
    same = move.overlap > same_from and inwards < tuning.near_end and outwards < 0.6 * tuning.near_end
    return [] if same or not box.rectified.allows(box.path[-1]) else [box.path[-1]]


def _rivals(tuning: Tuning, box: BoxState, move: _Move, moved: tuple[Candidate, ...]) -> list[Quad]:
    """What else is worth reading: the input, where it may hold other letters than the agent's box does."""
    origin = box.origin.quad
    unread = [origin] if box.origin.reading is UNREAD else []
    if not moved:
        return unread
    quad, reading = moved[0]
    if reading.probability < tuning.legible and reading.evidence < tuning.some_evidence:
        return []
    inwards, outwards = -min(move.start, move.stop), max(move.start, move.stop)
    if reading.probability > tuning.sure and " " not in reading.text:
        same = move.overlap > tuning.same_line and outwards < tuning.far_end
    else:
        same = move.overlap > tuning.same_reading and outwards < tuning.near_end
    if (same and inwards < tuning.near_end) or reading.text in box.claim.texts:
        return []
    if outwards < tuning.far_end or " " not in reading.text:
        return unread
    start, stop = share_along(quad, origin)  # the same fit above and below, without the word that it may have gained
    between = part(quad, start if move.start > tuning.far_end else 0, stop if move.stop > tuning.far_end else 1)
    return unread + ([between] if is_sound(between, like=origin) and box.rectified.allows(between) else [])


def _candidates(box: BoxState, moved: tuple[Candidate, ...], rivals: tuple[Candidate, ...]) -> tuple[Candidate, ...]:
    if box.origin.reading is not UNREAD:
        return box.origin, *moved, *rivals
    return (rivals[0], *moved, *rivals[1:]) if rivals else (Candidate(box.origin.quad, moved[0].reading), *moved)
