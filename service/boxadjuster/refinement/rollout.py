"""Runs the default agent on many boxes at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boxadjuster.imaging import views
from boxadjuster.imaging.arrays import Image, Quad
from boxadjuster.imaging.geometry import iou, is_sound
from boxadjuster.models.agent_contract import HISTORY, MOST_STEPS, STEP_COST, TOKEN
from boxadjuster.models.engines import Engine
from boxadjuster.models.readings import logistic

_HARDLY_TEXT = -1.0  # a logit
_FAR = (0.3, 0.2)  # heights, along and across
_BOXES_AT_ONCE = 512


class Look(NamedTuple):
    """What the agent makes of a box at one step."""

    on_text_logit: float
    upside_down_logit: float
    overlap_logit: float  # the IoU that its move will reach


class Episode(NamedTuple):
    path: list[Quad]  # the input box, then the box after each step
    first: Look
    last: Look
    overlap: float  # the IoU of the first box and the last

    @property
    def p_text(self) -> float:
        return logistic((self.first.on_text_logit + self.last.on_text_logit) / 2)


def roll_out(engine: Engine, boxes: Sequence[tuple[Image, Quad]], most_steps: int = MOST_STEPS) -> list[Episode]:
    calls = max(most_steps // engine.card("boxdqn").outputs["path"].dims[0], 1)  # an agent may take several in one
    chunks = (boxes[start : start + _BOXES_AT_ONCE] for start in range(0, len(boxes), _BOXES_AT_ONCE))
    return [episode for chunk in chunks for episode in _roll_out(engine, chunk, calls)]


def _roll_out(engine: Engine, boxes: Sequence[tuple[Image, Quad]], calls: int) -> list[Episode]:
    origins = np.array([quad for _, quad in boxes])
    paths, (firsts, lasts) = [[quad] for quad in origins], np.zeros((2, len(boxes), len(Look._fields)))
    active, quads = np.arange(len(boxes)), origins
    history = np.zeros((len(boxes), HISTORY - 1, 2, TOKEN), np.float32)
    for call in range(calls):
        frames = views.end_frames(quads)
        windows = views.end_windows([boxes[i][0] for i in active.tolist()], frames)
        origin, length = views.to_frames(origins[active], frames), views.lengths(frames)
        ends, value, looks, history = engine.run(
            "boxdqn", windows=windows, origin=origin, length=length, history=history
        )
        steps = np.stack([views.from_frames(step, frames) for step in ends.swapaxes(0, 1)], 1)
        sound = is_sound(steps, like=origins[active, None]).cumprod(1).sum(1)
        for index, taken, count in zip(active.tolist(), steps, sound.tolist(), strict=True):
            paths[index].extend(taken[:count])
        firsts, lasts[active] = firsts if call else looks[:, 0], looks[:, -1]
        on_text = looks[:, -1, Look._fields.index("on_text_logit")] > _HARDLY_TEXT
        # A short move leaves little to gain, whereas a long one may be the first part of a longer.
        moves = np.abs(ends[:, -1] - [[0, -0.5], [0, 0.5]]).mean(2).max(1)
        going_on = (moves > _FAR).any(1) & (value[:, 0] > STEP_COST) & on_text & (sound == steps.shape[1])
        active, quads, history = active[going_on], steps[going_on, -1], history[going_on]
        if not len(active):
            break
    overlaps = (iou(path[0], path[-1]) for path in paths)
    return list(map(Episode, paths, map(Look._make, firsts.tolist()), map(Look._make, lasts.tolist()), overlaps))
