"""Times the shipped networks and the rollout under torch, to show what a GPU does for them."""

import time
from collections import Counter
from pathlib import Path

import torch
from torch import nn

from boxadjuster.arrays import Array
from boxadjuster.benchmark import Samples, Table, seconds
from boxadjuster.engines import Engine
from boxadjuster.imaging import decode
from boxadjuster.refiner import Refiner
from boxadjuster.repository import model_folders, read_card
from boxadjuster.training.boxdqn import BoxDQN
from boxadjuster.training.crnn import CRNN
from boxadjuster.training.export import load_weights
from boxadjuster.training.selector import Selector
from boxadjuster_client import InputError, Options


class TorchEngine(Engine):
    def __init__(self, device: str, repository: Path | None) -> None:
        if device not in {"cpu", "cuda"} or (device == "cuda" and not torch.cuda.is_available()):
            raise InputError(f"torch has no device {device!r} here")
        folders, self._device = model_folders(repository), device
        networks: dict[str, nn.Module] = {"boxdqn": BoxDQN(), "crnn": CRNN(), "selector": Selector()}
        self._networks = {
            name: load_weights(network, folders[name]).eval().to(device) for name, network in networks.items()
        }
        self.cards = {name: read_card(folders[name]) for name in networks}
        self.spent: Counter[str] = Counter()

    def batch_size(self, model: str) -> int:
        return 1024 if self._device == "cuda" else 32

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


def measure(samples: Samples, device: str, models: Path | None) -> dict[str, Table]:
    engine = TorchEngine(device, models)
    refiner, pages = Refiner(engine), [(decode(image), boxes) for image, boxes in samples]
    refiner.refine(pages, Options())  # meets every batch shape once
    engine.spent.clear()
    whole, boxes = seconds(lambda: refiner.refine(pages, Options())), sum(len(boxes) for _, boxes in pages)
    spent = {name: nanoseconds / 1e9 for name, nanoseconds in engine.spent.items()}
    spent |= {"all networks, with transfers": sum(spent.values()), "with views and choice on one CPU thread": whole}
    title = torch.cuda.get_device_name() if device == "cuda" else "torch on the CPU"
    return {
        f"{title}, {boxes} boxes": {name: {"ms/box": round(1e3 * taken / boxes, 3)} for name, taken in spent.items()}
    }
