"""Runs the default agent on many boxes at once, a block of steps at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boxadjuster.imaging import views
from boxadjuster.imaging.arrays import Image, Quad
from boxadjuster.imaging.geometry import is_sound
from boxadjuster.models.agent_contract import HISTORY, MAX_BLOCKS, STEP_COST, TOKEN
from boxadjuster.models.engines import Engine
from boxadjuster.models.recognizer import logistic

_SURELY_NOT_TEXT = -3.0  # a logit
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
    value: float  # what it still expected to gain at its last look

    @property
    def p_text(self) -> float:
        return logistic((self.first.on_text_logit + self.last.on_text_logit) / 2)


def roll_out(engine: Engine, boxes: Sequence[tuple[Image, Quad]]) -> list[Episode]:
    chunks = (boxes[start : start + _BOXES_AT_ONCE] for start in range(0, len(boxes), _BOXES_AT_ONCE))
    return [episode for chunk in chunks for episode in _roll_out(engine, chunk)]


def _roll_out(engine: Engine, boxes: Sequence[tuple[Image, Quad]]) -> list[Episode]:
    origins = np.stack([quad for _, quad in boxes])
    episodes = [Episode([quad], Look(0, 0, 0), Look(0, 0, 0), 0) for quad in origins]
    active, quads = np.arange(len(boxes)), origins
    history = np.zeros((len(boxes), HISTORY - 1, 2, TOKEN), np.float32)
    for block in range(MAX_BLOCKS):
        frames = views.end_frames(quads)
        windows = np.stack(
            [views.end_windows(boxes[i][0], pair) for i, pair in zip(active.tolist(), frames, strict=True)]
        )
        origin, length = views.to_frames(origins[active], frames), views.lengths(frames)
        ends, value, looks, history = engine.run(
            "boxdqn", windows=windows, origin=origin, length=length, history=history
        )
        steps = np.stack([views.from_frames(step, frames) for step in ends.swapaxes(0, 1)], 1)
        going_on = (value[:, 0] > STEP_COST) & (looks[:, -1, Look._fields.index("on_text_logit")] > _SURELY_NOT_TEXT)
        sound = is_sound(steps, like=origins[active, None]).cumprod(1).sum(1)
        going_on &= sound == steps.shape[1]
        for row, index in enumerate(active):
            before, (first, *_, last) = episodes[index], (Look(*look) for look in looks[row].tolist())
            path = [*before.path, *steps[row, : sound[row]]]
            episodes[index] = Episode(path, before.first if block else first, last, float(value[row, 0]))
        active, quads, history = active[going_on], steps[going_on, -1], history[going_on]
        if not len(active):
            break
    return episodes
