"""Rounds of spotting, refining and finetuning, in a folder that they resume from."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from tqdm import tqdm

from boxadjuster.adaptation.finetune import finetune_detector, finetune_recognizer
from boxadjuster.adaptation.labelling import guess, refine
from boxadjuster.adaptation.spotter import THRESHOLD, Spotter
from boxadjuster.adaptation.tiles import Labels
from boxadjuster.datasets.images import ImageIndex
from boxadjuster.evaluation import accuracy
from boxadjuster.jobs.job import Job
from boxadjuster_client import Backend, InputError, Options
from boxadjuster_client.files import replacing
from boxadjuster_client.schemas import Policy

_FIGURES = ("precision", "recall", "detection F", "end-to-end F")


def claim(out: Path, index: ImageIndex, settings: Mapping[str, object]) -> None:
    """Makes sure that `out` is new, or holds a run on the same images with the same settings."""
    sizes = b"".join(os.fsencode(f"{name}/{(index.root / name).stat().st_size}/") for name in index.names)
    settings, path = {"images": hashlib.sha256(sizes).hexdigest(), **settings}, out / "boxadjuster-run.json"
    if path.exists():
        saved = json.loads(path.read_bytes())
        if changed := [name for name, value in settings.items() if saved.get(name) != value]:
            raise InputError(f"{out} holds a run that differs in its {' and '.join(changed)}: choose a new folder")
    elif out.exists() and any(out.iterdir()):
        raise InputError(f"--out would overwrite what is in {out}: choose a new folder")
    with replacing(path) as file:
        json.dump(settings, file)


@dataclass(frozen=True)
class Loop:
    images: Path
    size: int
    steps: int  # of the detector; the recognizer gets half as many
    seed: int
    on_error: Callable[[str], object]

    @cached_property
    def index(self) -> ImageIndex:
        return ImageIndex(self.images)

    def finetune(self, start: Path, labels: Labels, guesses: Labels, folder: Path) -> None:
        """Writes `folder`/spotter."""
        spotter = Spotter.load(start)
        finetune_detector(spotter.detector, self.index, labels, guesses, self.size, self.steps, self.seed, folder)
        finetune_recognizer(spotter.recognizer, self.index, labels, self.steps // 2, self.seed, folder)
        spotter.save(folder / "spotter")
        for checkpoint in folder.glob("*.pt"):
            checkpoint.unlink()

    def rounds(self, source: Path, backend: Backend, policy: Policy, out: Path, count: int) -> Iterator[Path]:
        """The folder of each round's spotter, when it is finished."""
        start, options = source, Options(unit="word", policy=policy)
        for folder in (out / f"round-{number}" for number in range(1, count + 1)):
            if not Spotter.is_in(folder / "spotter"):
                guesses = guess(Spotter.load(start), self.index, self.size, folder / "guesses", self.on_error)
                labels = refine(Job(self.images, folder / "guesses", folder / "refined", options), backend, guesses)
                if all(region.ignore for regions in labels.values() for region in regions):
                    raise InputError(f"no word in {self.images} was found and read, so there is nothing to learn from")
                self.finetune(start, labels, guesses, folder)
            yield (start := folder / "spotter")


def score(spotter: Spotter, index: ImageIndex, truth: Labels, size: int) -> dict[str, float]:
    """By ICDAR 2015's rules, with the spotter's own recognizer."""
    total = Counter[str]()
    for name, true in tqdm(truth.items(), "testing", unit="image", disable=None):
        found = spotter.spot(index.picture(name), size, THRESHOLD)
        total.update(accuracy.tally(true, found, [word.text for word in found], np.zeros(len(true), bool)))
    return {name: value for name, value in accuracy.figures(total).items() if name in _FIGURES}
