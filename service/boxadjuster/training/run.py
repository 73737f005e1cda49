"""A seeded, resumable run of gradient steps."""

import json
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from boxadjuster.training.optimizer import Optimizer, has_fast_bfloat16
from boxadjuster_client import InputError
from boxadjuster_client.files import staged

Step = tuple[Tensor, Mapping[str, float | Tensor]]  # a loss, and figures for the log
Losses = Callable[[random.Random], Iterator[Step]]


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float = 3e-3
    cooldown: float = 0.6  # the last share of the steps, over which the rate falls to zero
    seed: int = 0
    checkpoint_every: int = 500

    def rate_at(self, step: int) -> float:
        return self.rate * min((step + 1) / min(200, self.steps / 10), 1, (1 - step / self.steps) / self.cooldown)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device))


def fit(model: nn.Module, losses: Losses, schedule: Schedule, checkpoint: Path) -> None:
    """Trains `model`, going on from `checkpoint` if it exists.

    `losses` starts afresh after each checkpoint, from a seed made of the step, so a resumed run equals an unbroken one.
    """
    device = best_device()
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer, step = Optimizer(model), 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, device, weights_only=True)
        if any(saved["schedule"][name] != getattr(schedule, name) for name in ("steps", "seed")):
            raise InputError(f"{checkpoint} is from a run with other settings, {saved['schedule']}: use another folder")
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        step, schedule = saved["step"], Schedule(**saved["schedule"])
    every = schedule.checkpoint_every * (20 if device.type == "cuda" else 1)
    with tqdm(desc=checkpoint.stem, total=schedule.steps, initial=step, unit="step", mininterval=2) as progress:
        while step < schedule.steps:
            rng = random.Random(f"{schedule.seed}/{checkpoint.stem}/{step}")
            torch.manual_seed(rng.getrandbits(32))
            count, sums = min(every, schedule.steps - step), defaultdict[str, float | Tensor](float)
            for loss, figures in islice(losses(rng), count):
                loss.backward()  # type: ignore[no-untyped-call]
                optimizer.step(schedule.rate_at(step))
                step += 1
                progress.update()
                for name, value in {"loss": loss.detach(), **figures}.items():
                    sums[name] += value
            means = {name: float(total) / count for name, total in sums.items()}
            progress.set_postfix(means)
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "schedule": asdict(schedule)}
            with staged(checkpoint) as partial:
                torch.save({**state, "step": step}, partial)
            with checkpoint.with_suffix(".jsonl").open("a") as log:
                print(json.dumps({"step": step, **{name: round(v, 4) for name, v in means.items()}}), file=log)
    model.cpu().eval()
