"""Times the shipped networks and the rollout under torch, to show what a GPU does for them."""

from pathlib import Path

import torch
from torch import nn

from boxadjuster.evaluation.timing import Samples, Table, seconds
from boxadjuster.imaging.decoding import decode
from boxadjuster.models.alphabet import CHARSET
from boxadjuster.models.repository import model_folders, read_card
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster.training.export import load_weights
from boxadjuster.training.networks.boxdqn import BoxDQN
from boxadjuster.training.networks.crnn import CRNN
from boxadjuster.training.networks.finder import Finder
from boxadjuster.training.torch_engine import TorchEngine
from boxadjuster_client import InputError, Options


def measure(samples: Samples, options: Options, device: str, models: Path | None) -> dict[str, Table]:
    if device not in {"cpu", "cuda"} or (device == "cuda" and not torch.cuda.is_available()):
        raise InputError(f"torch has no device {device!r} here")
    folders = model_folders(models)
    networks: dict[str, nn.Module] = {
        "boxdqn": BoxDQN(),
        "finder": Finder(),
        "crnn": CRNN(read_card(folders["crnn"]).charset == CHARSET),
    }
    loaded = ((read_card(folders[name]), load_weights(network, folders[name])) for name, network in networks.items())
    engine = TorchEngine(loaded, torch.device(device))
    loop, pages = RefinementLoop(engine), [(decode(image), boxes) for image, boxes in samples]
    loop.refine(pages, options)  # meets every batch shape once
    engine.spent.clear()
    whole, boxes = seconds(lambda: loop.refine(pages, options)), sum(len(boxes) for _, boxes in pages)
    spent = {name: nanoseconds / 1e9 for name, nanoseconds in engine.spent.items()}
    spent |= {"all networks, with transfers": sum(spent.values()), "with views and choice on one CPU thread": whole}
    title = torch.cuda.get_device_name() if device == "cuda" else "torch on the CPU"
    return {
        f"{title}, {boxes} boxes": {name: {"ms/box": round(1e3 * taken / boxes, 3)} for name, taken in spent.items()}
    }
