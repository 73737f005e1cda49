"""An engine over torch networks, for models that are not exported and for timing on a GPU."""

import time
from collections import Counter
from collections.abc import Iterable

import torch
from torch import nn

from boxadjuster.imaging.arrays import Array
from boxadjuster.models.engines import Engine
from boxadjuster.models.repository import Card


class TorchEngine(Engine):
    def __init__(self, models: Iterable[tuple[Card, nn.Module]], device: torch.device) -> None:
        self.cards, self._networks, self._device = {}, {}, device
        for card, network in models:
            self.cards[card.name], self._networks[card.name] = card, network.eval().to(device)
        self.spent: Counter[str] = Counter()  # nanoseconds

    def batch_size(self, model: str) -> int:
        return 1024 if self._device.type == "cuda" else 32

    @torch.inference_mode()
    def infer(self, model: str, inputs: dict[str, Array]) -> list[Array]:
        start = time.perf_counter_ns()
        outputs = self._networks[model](
            **{name: torch.from_numpy(array).to(self._device) for name, array in inputs.items()}
        )
        arrays = [output.cpu().numpy() for output in outputs]  # waits for the device
        self.spent[model] += time.perf_counter_ns() - start
        return arrays

    def check(self) -> None:
        """The networks were loaded when this engine was made."""
