"""The agent's environment: wrong boxes with known goals, and the pixels around each of their ends."""

import random
from typing import NamedTuple

import numpy as np
from torch import Tensor

from boxadjuster.imaging import views
from boxadjuster.imaging.arrays import Array
from boxadjuster.training.data.examples import Example
from boxadjuster.training.data.mistakes import mistaken
from boxadjuster.training.feed import Batch
from boxadjuster.training.networks.boxdqn import SURROUNDINGS


class Episodes(NamedTuple):
    """Each in the frames of its input box."""

    surroundings: Tensor
    length: Tensor
    goal: Tensor
    labels: Tensor  # [batch, 2]: on text, and upside down


def begin(rng: random.Random, examples: list[Example], upside_down: float = 0.04) -> tuple[Batch, Array]:
    """The fields of `Episodes`, and the frames."""
    labels = np.array([(bool(e.text), len(e.text) > 1 and rng.random() < upside_down) for e in examples], np.float32)
    quads = np.stack([(mistaken(rng, e.quad, e.text) if e.text else e.quad, e.quad) for e in examples])
    origins, goals = np.where(labels[:, 1, None, None, None], np.roll(quads, 2, 2), quads).swapaxes(0, 1)
    frames = views.end_frames(origins)
    seen = views.end_windows([example.image for example in examples], frames, SURROUNDINGS)
    return (seen, views.lengths(frames), views.to_frames(goals, frames), labels), frames
