"""`adapt`: rounds of spotting, refining and finetuning, in a folder that they resume from."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from boxadjuster.adaptation.defaults import SIZE, STEPS, THRESHOLD
from boxadjuster.adaptation.finetune import CHECKPOINTS
from boxadjuster.adaptation.folder import claim, digest, save
from boxadjuster.adaptation.labelling import guess, refine, spotted
from boxadjuster.adaptation.plot import plot
from boxadjuster.adaptation.protocol import Adaptable, Labels, SpotterClass, TrainingSet, checked, rgb
from boxadjuster.adaptation.reference import ReferenceSpotter
from boxadjuster.adaptation.source import train_source
from boxadjuster.adaptation.spotter import SHIPPED_SPOTTER, Spotter
from boxadjuster.datasets.images import ImageIndex
from boxadjuster.evaluation import accuracy
from boxadjuster.jobs.dataset import Place, open_backend
from boxadjuster_client import Backend, InputError
from boxadjuster_client.schemas import Policy, as_options

_FIGURES = ("precision", "recall", "detection F", "end-to-end F")


@dataclass(frozen=True)
class Source:
    """How to train the reference spotter on synthetic scenes first."""

    steps: int
    fonts: Sequence[Path]
    backgrounds: Sequence[Path]
    identity: object = None  # what a resumed run must agree on


@dataclass
class Adaptation:
    spotter: Path | None  # the last round's weights
    scores: dict[str, dict[str, float]] = field(default_factory=dict)  # on the test images: "before", "round 1", ...
    errors: list[str] = field(default_factory=list)  # images that could not be read, and were left out
    plot: Path | None = None


def adapt(
    images: Place,
    out: Place,
    spotter_class: SpotterClass | None = None,
    *,
    spotter: Place | None = None,
    source: Source | None = None,
    test: tuple[Place, Place] | None = None,
    threshold: float = THRESHOLD,
    rounds: int = 1,
    steps: int = STEPS,
    size: int | None = None,
    seed: int = 0,
    find: bool = True,
    policy: Policy = "boxdqn",
    refiner: Backend | None = None,
    on_error: Callable[[str], object] = lambda message: None,
) -> Adaptation:
    """Finetunes a spotter on its own refined boxes, and resumes what an earlier call left in `out`.

    The arguments are the command's, with `spotter_class` for `--class`. `refiner` is an open `Refiner` or `Client`.
    """
    images, out, weights = Path(images), Path(out), Path(spotter) if spotter else None
    if out.resolve().is_relative_to(images.resolve()):
        raise InputError(f"--out is inside {images}, where its pictures would count as yours: choose another folder")
    if spotter_class and (size or source):
        raise InputError("--size and --source-steps are for the reference spotter, so they do not go with --class")
    if weights and source:
        raise InputError("give --spotter or --source-steps, not both")
    options = as_options(None, {"unit": "word", "find": find, "policy": policy})
    index, tested = ImageIndex(images), _TestSet(Path(test[0]), Path(test[1]), threshold) if test else None
    settings: dict[str, object] = {"steps": steps, "seed": seed, "find": find, "policy": policy}
    if spotter_class:
        name = getattr(spotter_class, "__name__", type(spotter_class).__name__)
        settings["spotter"] = [name, weights and digest(weights)]
    else:
        spotter_class, weights = partial(ReferenceSpotter, size=size or SIZE), weights or SHIPPED_SPOTTER
        settings |= {"spotter": source.identity if source else Spotter.digest(weights), "size": size or SIZE}
    model, result, finished = checked(spotter_class(weights)), Adaptation(weights), list[Path]()

    def note_error(message: str) -> None:
        if message not in result.errors:
            result.errors.append(message)
            on_error(message)

    def record(name: str) -> None:
        if tested:
            result.scores[name] = tested.score(model)
        result.plot = plot(finished, result.scores, out / "progress.png")

    with ExitStack() as stack:
        backend = refiner or stack.enter_context(open_backend(None, None, None))
        stack.enter_context(claim(out, index, settings))
        if source:
            result.spotter = out / "source" / "spotter"
            if not Spotter.is_in(result.spotter):
                trained = train_source(source.steps, list(source.fonts), list(source.backgrounds), seed, out / "source")
                trained.save(result.spotter)
            model = spotter_class(result.spotter)
        record("before")
        for number in range(1, rounds + 1):
            folder = out / f"round-{number}"
            result.spotter = folder / "spotter"
            if not result.spotter.exists():
                guesses = guess(model, index, folder / "guesses", note_error)
                labels = refine(images, folder / "guesses", guesses, folder / "refined", backend, options)
                if all(region.ignore for regions in labels.values() for region in regions):
                    raise InputError(f"no word in {images} was found and read, so there is nothing to learn from")
                model.finetune(TrainingSet(index, labels, guesses, steps, seed, folder))
                save(model, result.spotter)
                for checkpoint in CHECKPOINTS if isinstance(model, ReferenceSpotter) else ():
                    (folder / checkpoint).unlink(missing_ok=True)
            del model  # two of them may not fit on a GPU
            model = spotter_class(result.spotter)  # from its files, as a resumed run would have it
            finished.append(folder)
            record(f"round {number}")
    return result


class _TestSet:
    def __init__(self, images: Path, truth: Path, threshold: float) -> None:
        self._index, self._threshold = ImageIndex(images), threshold
        self._truth: Labels = dict(accuracy.labelled(self._index, truth))
        if not self._truth:
            raise InputError(f"no label in {truth} is for an image in {images}")

    def score(self, spotter: Adaptable) -> dict[str, float]:
        """By ICDAR 2015's rules, with the spotter's own text."""
        total = Counter[str]()
        for name, true in tqdm(self._truth.items(), "testing", unit="image", disable=None):
            words = spotted(spotter, rgb(self._index.picture(name).colour), name)
            found = [word for word in words if word.score is None or word.score >= self._threshold]
            total.update(accuracy.tally(true, found, [word.text for word in found], np.zeros(len(true), bool)))
        return {name: value for name, value in accuracy.figures(total).items() if name in _FIGURES}
