"""The default policy: the agent proposes, the recognizer reads, and the selector chooses."""

from dataclasses import replace

import numpy as np

from boxadjuster.imaging.arrays import Quad
from boxadjuster.imaging.geometry import grown, iou, is_sound, part, share_along, size
from boxadjuster.refinement.orientation import turn_if_better
from boxadjuster.refinement.rollout import roll_out
from boxadjuster.refinement.selection import select
from boxadjuster.refinement.state import BoxState, read, updated
from boxadjuster.refinement.toolkit import Toolkit
from boxadjuster.refinement.tuning import Tuning


def refine(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    return select(kit, propose(kit, boxes))


def propose(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    boxes = _flip_upside_down(kit, _run_agent(kit, boxes))
    proposed = read(kit.recognizer, boxes, (_proposals(kit.tuning, box) for box in boxes))
    return [replace(box, candidates=box.candidates + more) for box, more in zip(boxes, proposed, strict=True)]


def _flip_upside_down(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    doubtful = [
        box
        for box in boxes
        if box.episode
        and box.episode.first.upside_down_logit > kit.tuning.perhaps_upside_down
        and box.origin.reading.probability < kit.tuning.surely_upright
    ]
    tried = zip(doubtful, turn_if_better(kit, doubtful, (2,)), strict=True)
    flipped = {old: new for old, new in tried if new is not old}
    return updated(boxes, flipped, _run_agent(kit, list(flipped.values())))


def _run_agent(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    if not boxes:
        return []
    episodes = roll_out(kit.engine, [(box.rectified.grey, box.origin.quad) for box in boxes])
    settled = _settled(kit.tuning, boxes, np.stack([episode.path[-1] for episode in episodes]))
    return [
        replace(box, episode=episode, path=(*episode.path[:-1], quad))
        for box, episode, quad in zip(boxes, episodes, settled, strict=True)
    ]


def _settled(tuning: Tuning, boxes: list[BoxState], quads: Quad) -> Quad:
    """The agent's last boxes with the usual margin, drawn a little towards the inputs, and kept within the image."""
    origins = np.stack([box.origin.quad for box in boxes])
    heights = np.array([size(quad)[1] for quad in quads], np.float32)[:, None, None]
    limits = np.array([box.rectified.grey.shape[::-1] for box in boxes], np.float32)[:, None]
    margins = np.clip(tuning.margin_pixels + tuning.margin_share * heights, -0.04 * heights, 0.08 * heights)
    quads = grown(quads, margins, margins)
    back = origins - quads
    distances = np.maximum(np.hypot(back[..., :1], back[..., 1:]), 1e-6)
    quads += back * np.minimum(tuning.pull, tuning.pull_limit * heights / distances)
    quads = quads.clip(np.minimum(origins.min(1, keepdims=True), 0), np.maximum(origins.max(1, keepdims=True), limits))
    return np.where(is_sound(quads, like=origins)[:, None, None], quads, origins)


def _proposals(tuning: Tuning, box: BoxState) -> list[Quad]:
    origin, moved = box.origin.quad, box.path[-1]
    if (box.episode and box.episode.p_text < tuning.not_text) or not 0.1 < iou(origin, moved) < tuning.same_box:
        return []
    quads = [moved]
    length, height = size(moved)
    start, stop = share_along(moved, origin)
    far_start, far_stop = (abs(share) * length > tuning.far_end * height for share in (start, stop - 1))
    if far_start or far_stop:  # the same fit above and below, between the input's own ends
        between = part(moved, start if far_start else 0, stop if far_stop else 1)
        quads += [between] if is_sound(between, like=origin) else []
    return list(filter(box.rectified.allows, quads))
