"""Replay memory for both Q-learners, and the target network and Eq. 1 reward of the paper's own."""

import copy
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from boxadjuster.imaging.arrays import Array, Quad
from boxadjuster.imaging.geometry import is_sound
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.training.data.examples import Example

Network = TypeVar("Network", bound=nn.Module)


class ReplayMemory:
    """A ring of transitions, each a row of several tensors."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._added, self._columns = capacity, 0, list[Tensor]()

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, *columns: Tensor) -> None:
        self._columns = self._columns or [column.new_empty((self._capacity, *column.shape[1:])) for column in columns]
        rows = (self._added + torch.arange(len(columns[0]))) % self._capacity
        for store, column in zip(self._columns, columns, strict=True):
            store[rows] = column
        self._added += len(rows)

    def sample(self, count: int) -> list[Tensor]:
        rows = torch.randint(len(self), (count,))
        return [store[rows] for store in self._columns]


class TargetNetwork(Generic[Network]):
    """A copy of the network that is brought up to date only at every `period`-th use."""

    def __init__(self, online: Network, period: int) -> None:
        self._online, self._copy, self._period, self._uses = online, copy.deepcopy(online).eval(), period, 0

    def get(self) -> Network:
        if self._uses % self._period == 0:
            self._copy.load_state_dict(self._online.state_dict())
        self._uses += 1
        return self._copy


def confidences(recognizers: Sequence[Recognizer], examples: Sequence[Example], quads: Quad) -> Array:
    """Eq. 1 with the true text's length, averaged over the recognizers. A box that has folded scores zero."""
    rows = np.flatnonzero(is_sound(quads)).tolist()
    scores = np.zeros(len(quads), np.float32)
    for recognizer in recognizers:
        readings = recognizer.read([(examples[row].image, quads[row]) for row in rows])
        scores[rows] += [
            reading.confidence(len(examples[row].text)) for row, reading in zip(rows, readings, strict=True)
        ]
    return scores / len(recognizers)
