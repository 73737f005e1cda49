"""Runs the default agent on many boxes at once, a block of steps at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boxadjuster.imaging import views
from boxadjuster.imaging.arrays import Array, Image, Quad
from boxadjuster.imaging.geometry import is_sound
from boxadjuster.models.agent_contract import HISTORY, MAX_BLOCKS, STEP_COST, TOKEN
from boxadjuster.models.engines import Engine

_SURELY_NOT_TEXT = -3.0  # a logit
_BOXES_AT_ONCE = 512


@dataclass
class Episode:
    path: list[Quad]  # the input box, then the box after each step
    first: Array  # the agent's logits at its first look: on text, upside down, expected overlap
    last: Array
    value: float  # what it still expected to gain at its last look


def roll_out(engine: Engine, boxes: Sequence[tuple[Image, Quad]]) -> list[Episode]:
    chunks = (boxes[start : start + _BOXES_AT_ONCE] for start in range(0, len(boxes), _BOXES_AT_ONCE))
    return [episode for chunk in chunks for episode in _roll_out(engine, chunk)]


def _roll_out(engine: Engine, boxes: Sequence[tuple[Image, Quad]]) -> list[Episode]:
    origins = np.stack([quad for _, quad in boxes])
    episodes = [Episode([quad], np.zeros(3), np.zeros(3), 0) for quad in origins]
    active, quads = np.arange(len(boxes)), origins
    history = np.zeros((len(boxes), HISTORY - 1, 2, TOKEN), np.float32)
    for block in range(MAX_BLOCKS):
        frames = views.end_frames(quads)
        windows = np.stack(
            [views.end_windows(boxes[i][0], pair) for i, pair in zip(active.tolist(), frames, strict=True)]
        )
        origin, length = views.to_frames(origins[active], frames), views.lengths(frames)
        path, value, traits, history = engine.run(
            "boxdqn", windows=windows, origin=origin, length=length, history=history
        )
        steps = np.stack([views.from_frames(ends, frames) for ends in path.swapaxes(0, 1)], 1)
        going_on = (value[:, 0] > STEP_COST) & (traits[:, -1, 0] > _SURELY_NOT_TEXT)
        sound = is_sound(steps, like=origins[active, None]).cumprod(1).sum(1)
        going_on &= sound == steps.shape[1]
        for row, index in enumerate(active):
            episode = episodes[index]
            episode.path.extend(steps[row, : sound[row]])
            episode.first = episode.first if block else traits[row, 0]
            episode.last, episode.value = traits[row, -1], float(value[row, 0])
        active, quads, history = active[going_on], steps[going_on, -1], history[going_on]
        if not len(active):
            break
    return episodes
