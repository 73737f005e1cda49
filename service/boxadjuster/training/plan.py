"""Runs the stages of `boxadjuster train` into a repository, and resumes them."""

import hashlib
import json
import os
import random
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from boxadjuster.datasets.images import ImageIndex
from boxadjuster.evaluation.accuracy import labelled
from boxadjuster.models.engines import open_engine
from boxadjuster.models.repository import SHIPPED, complete, model_folders, read_card
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster.training.data.known_words import split_sheets
from boxadjuster.training.data.mining import Unlabelled, mine
from boxadjuster.training.data.sources import Sources
from boxadjuster.training.recipe import Recipe
from boxadjuster.training.stages.scoring import Sample
from boxadjuster_client import InputError
from boxadjuster_client.files import replacing, staged
from boxadjuster_client.formats import Page


@dataclass(frozen=True)
class Inputs:
    own: tuple[Path, Path] | None  # images, and a spotter's boxes on them
    truth: tuple[Path, Path, Path] | None  # other images, boxes and the truth
    scenes: Path | None
    fonts: list[Path]
    backgrounds: list[Path]
    models: Path | None  # the repository to start from
    scratch: bool
    seed: int

    def fingerprint(self) -> dict[str, object]:
        return {
            "images or labels": _listing(self.own or ()),
            "--truth": _listing(self.truth or ()),
            "--scenes": _listing([self.scenes / "layouts.jsonl"] if self.scenes else ()),
            "--backgrounds": _listing(self.backgrounds),
            "--fonts": [str(folder.resolve()) for folder in self.fonts],
            "starting models": [
                read_card(f).digest for f in model_folders(self.models).values() if f.parent != SHIPPED
            ],
            "--scratch": self.scratch,
            "--seed": self.seed,
        }


def _listing(places: Iterable[Path]) -> str:
    """Stands for the names and sizes of the files there, wherever they are moved."""
    files = ((path.relative_to(place), path) for place in places for path in (place, *sorted(place.rglob("*"))))
    return hashlib.sha256(
        b"".join(os.fsencode(f"{name}/{path.stat().st_size}/") for name, path in files if path.is_file())
    ).hexdigest()


def _claim(out: Path, work: Path, inputs: Inputs) -> None:
    """Makes sure that `out` is new, or holds a run on the same inputs."""
    if out in {SHIPPED.resolve(), inputs.models and inputs.models.resolve()} or (
        not work.exists() and out.exists() and any(out.iterdir())
    ):
        raise InputError(f"--out would overwrite what is in {out}: choose a new folder")
    path, fingerprint = work / "inputs.json", inputs.fingerprint()
    if path.exists():
        saved = json.loads(path.read_bytes())
        if changed := [name for name, value in fingerprint.items() if saved.get(name) != value]:
            raise InputError(
                f"{out} holds a run that differs in its {' and '.join(changed)}:"
                f" choose a new folder, and give --models {out} to go on from it"
            )
    with replacing(path) as file:
        json.dump(fingerprint, file)


def _samples(images: Path, labels: Path, truth: Path) -> list[Sample]:
    index = ImageIndex(images)
    true = dict(labelled(index, truth))
    samples = [
        Sample(index.picture(name), Page(name, regions).boxes(), true[name])
        for name, regions in labelled(index, labels)
        if name in true
    ]
    if not samples:
        raise InputError(f"no image in {images} has both boxes in {labels} and the truth in {truth}")
    return samples


def run_stages(plan: list[tuple[str, int]], inputs: Inputs, out: Path, report: Callable[[str], object]) -> None:
    work = out.with_name(f"{out.name}.work")
    samples = _samples(*inputs.truth) if inputs.truth else []
    _claim(out, work, inputs)
    for name, folder in model_folders(inputs.models).items():
        if folder.parent != SHIPPED and not (out / name).exists():
            with staged(out / name) as partial:
                shutil.copytree(folder, partial, dirs_exist_ok=True)
    complete(out)
    marks = [work / f"{name}={steps}.done" for name, steps in plan]
    if not (left := [(*stage, mark) for stage, mark in zip(plan, marks, strict=True) if not mark.exists()]):
        return
    unlabelled = Unlabelled()
    if inputs.own and any(name != "qlearning" for name, *_ in left):
        teacher = None if inputs.scratch else RefinementLoop(open_engine(inputs.models))
        unlabelled = mine(teacher, *inputs.own, random.Random(inputs.seed))
        report(f"{len(unlabelled.words):,} words of your images are read surely enough to learn from.")
    recipe = Recipe(
        out, work, Sources(inputs.fonts, inputs.backgrounds, unlabelled, inputs.scenes), inputs.scratch, inputs.seed
    )
    for name, steps, mark in left:
        if name == "scoring":
            recipe.scoring(steps, samples)
        elif name == "qlearning":
            own = split_sheets(*inputs.own, random.Random(inputs.seed)) if inputs.own else None
            report(str(recipe.qlearning(steps, own)))
        else:
            getattr(recipe, name)(steps)
        mark.touch()
