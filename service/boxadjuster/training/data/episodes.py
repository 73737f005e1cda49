"""The agent's environment: wrong boxes with known goals, seen as the service sees them."""

import random
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from boxadjuster.imaging import views
from boxadjuster.imaging.arrays import Array, Quad
from boxadjuster.models.agent_contract import HISTORY, TOKEN
from boxadjuster.training.data.examples import Example
from boxadjuster.training.data.mistakes import mistaken


@dataclass
class Episode:
    example: Example
    goal: Quad
    origin: Quad
    quad: Quad
    upside_down: bool
    blocks: int = 0
    history: Tensor = field(default_factory=lambda: torch.zeros(HISTORY - 1, 2, TOKEN))

    @classmethod
    def begin(cls, rng: random.Random, example: Example, upside_down: float = 0.04) -> "Episode":
        turned = bool(example.text) and rng.random() < upside_down
        origin = mistaken(rng, example.quad, example.text) if example.text else example.quad
        goal, origin = (np.roll(quad, 2, 0) if turned else quad for quad in (example.quad, origin))
        return cls(example, goal, origin, origin, turned)


class Block(NamedTuple):
    """What a batch of episodes holds at the start of a block of steps."""

    windows: Tensor
    origin: Tensor
    length: Tensor
    history: Tensor
    goal: Tensor


def observe(episodes: list[Episode], device: torch.device) -> tuple[Block, Array]:
    frames = views.end_frames(np.stack([e.quad for e in episodes]))
    windows = np.stack([views.end_windows(e.example.image, pair) for e, pair in zip(episodes, frames, strict=True)])
    origin = views.to_frames(np.stack([e.origin for e in episodes]), frames)
    goal = views.to_frames(np.stack([e.goal for e in episodes]), frames)
    history = torch.stack([e.history for e in episodes])
    parts = (windows, origin, views.lengths(frames), history, goal)
    return Block(*(torch.as_tensor(part, device=device) for part in parts)), frames


def advance(episodes: list[Episode], frames: Array, ends: Tensor, history: Tensor) -> None:
    quads = views.from_frames(ends.detach().cpu().numpy(), frames)
    for episode, quad, seen in zip(episodes, quads, history.detach().cpu(), strict=True):
        episode.quad, episode.history, episode.blocks = quad, seen, episode.blocks + 1
