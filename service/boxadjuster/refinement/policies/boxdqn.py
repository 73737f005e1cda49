"""The default policy: the agent proposes, the recognizer reads, and the selector chooses."""

import numpy as np

from boxadjuster.imaging.arrays import Quad
from boxadjuster.imaging.geometry import grown, iou, is_sound, part, share_along, size
from boxadjuster.models.engines import Engine
from boxadjuster.models.recognizer import Recognizer, logistic
from boxadjuster.refinement.orientation import flip_if_better
from boxadjuster.refinement.rollout import roll_out
from boxadjuster.refinement.selection import select
from boxadjuster.refinement.state import BoxState, Candidate, read

# People leave about the same few pixels around small and large text; the agent, which sees no scale, leaves a share.
MARGIN_PIXELS = 1.5
MARGIN_SHARE = -0.06
# The input is evidence too: a share of each corner's move is taken back, up to a limit in heights.
PULL = 0.22
PULL_LIMIT = 0.07
SAME_BOX = 0.92  # an IoU from which a move is not worth a reading
FAR_END = 0.6  # heights: an end that went this far has gained or lost letters
NOT_TEXT = 0.02


def refine(engine: Engine, recognizer: Recognizer, subjects: list[BoxState]) -> None:
    propose(engine, recognizer, subjects)
    select(engine, subjects)


def propose(engine: Engine, recognizer: Recognizer, subjects: list[BoxState]) -> None:
    _run_agent(engine, subjects)
    doubtful = [s for s in subjects if s.episode and s.episode.first[1] > -1.5 and s.origin.reading.probability < 0.9]
    _run_agent(engine, flip_if_better(recognizer, doubtful))
    proposed = [(subject, Candidate(quad)) for subject in subjects for quad in _proposals(subject)]
    read(recognizer, proposed)
    for subject, candidate in proposed:
        subject.candidates.append(candidate)


def _run_agent(engine: Engine, subjects: list[BoxState]) -> None:
    if not subjects:
        return
    episodes = roll_out(engine, [(s.surface.grey, s.origin.quad) for s in subjects])
    settled = _settled(subjects, np.stack([episode.path[-1] for episode in episodes]))
    for subject, episode, quad in zip(subjects, episodes, settled, strict=True):
        subject.episode, subject.p_text = episode, logistic(float(episode.first[0] + episode.last[0]) / 2)
        subject.path = [*episode.path[:-1], quad]


def _settled(subjects: list[BoxState], quads: Quad) -> Quad:
    """The agent's last boxes with the usual margin, drawn a little towards the inputs, and kept within the image."""
    origins = np.stack([subject.origin.quad for subject in subjects])
    heights = np.array([size(quad)[1] for quad in quads], np.float32)[:, None, None]
    limits = np.array([subject.surface.grey.shape[::-1] for subject in subjects], np.float32)[:, None]
    margins = np.clip(MARGIN_PIXELS + MARGIN_SHARE * heights, -0.04 * heights, 0.08 * heights)
    quads = grown(quads, margins, margins)
    back = origins - quads
    quads += back * np.minimum(PULL, PULL_LIMIT * heights / np.maximum(np.hypot(back[..., :1], back[..., 1:]), 1e-6))
    quads = quads.clip(np.minimum(origins.min(1, keepdims=True), 0), np.maximum(origins.max(1, keepdims=True), limits))
    return np.where(is_sound(quads, like=origins)[:, None, None], quads, origins)


def _proposals(subject: BoxState) -> list[Quad]:
    origin, moved = subject.origin.quad, subject.path[-1]
    if subject.p_text < NOT_TEXT or not 0.1 < iou(origin, moved) < SAME_BOX:
        return []
    quads = [moved]
    length, height = size(moved)
    start, stop = share_along(moved, origin)
    far_start, far_stop = abs(start) * length > FAR_END * height, abs(stop - 1) * length > FAR_END * height
    if far_start or far_stop:  # the same fit above and below, between the input's own ends
        between = part(moved, start if far_start else 0, stop if far_stop else 1)
        quads += [between] if is_sound(between, like=origin) else []
    return list(filter(subject.surface.allows, quads))
