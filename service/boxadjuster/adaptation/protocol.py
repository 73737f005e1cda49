"""What `adapt` asks of a spotter, and what it gives one to learn from."""

import importlib
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from boxadjuster.datasets.images import ImageIndex
from boxadjuster.imaging.arrays import Image
from boxadjuster_client import InputError
from boxadjuster_client.formats import Region

if TYPE_CHECKING:
    from boxadjuster.adaptation.train_detector import Tile

Labels = Mapping[str, list[Region]]  # by image
_CACHED_BYTES = 2**31


@dataclass(frozen=True)
class TrainingSet:
    index: ImageIndex
    labels: Labels  # nothing should be learnt where `ignore` is set, and text only where `reliable` is
    guesses: Labels  # the spotter's own boxes: those that `labels` lack are its false alarms
    steps: int
    seed: int
    work: Path  # the round's folder, which is still there when a killed run resumes

    def image(self, name: str) -> Image:
        """[height, width, RGB] bytes, as displayed."""
        return rgb(self.index.picture(name).colour)

    def pieces(self, size: int) -> Callable[[random.Random], Iterator["Tile"]]:
        """A source of augmented 224-pixel squares for a detector, from the images shrunk to a longer side of `size`."""
        from boxadjuster.adaptation.spotter import shrink
        from boxadjuster.adaptation.tiles import pieces

        shrunk = lru_cache(max(_CACHED_BYTES // (2 * size**2), 1))(lambda name: shrink(self.index.picture(name), size))
        return lambda rng: pieces(rng, shrunk, self.labels, self.guesses)


class Adaptable(Protocol):
    def spot(self, image: Image) -> Any:
        """The boxes on [height, width, RGB] bytes, in any form that `Refiner.refine` takes. Faint ones are welcome."""

    def finetune(self, data: TrainingSet) -> None: ...

    def save(self, folder: Path) -> None:
        """Into an empty folder, which the class is later called with."""


SpotterClass = Callable[[Path | None], Adaptable]  # takes the weights to start from, or None for its own


def rgb(pixels: Image) -> Image:
    return pixels[..., None].repeat(3, 2) if pixels.ndim == 2 else pixels


def checked(spotter: Any) -> Adaptable:
    """So that a missing `save` shows before the training, and not after it."""
    if missing := [name for name in ("spot", "finetune", "save") if not callable(getattr(spotter, name, None))]:
        raise InputError(f"{type(spotter).__name__} is not a spotter: it has no method {' or '.join(missing)}")
    return spotter  # type: ignore[no-any-return]


def import_class(name: str) -> SpotterClass:
    """From `FILE.py:CLASS` or `MODULE:CLASS`. As for a script, the file's folder or the working one is searched."""
    place, _, attribute = name.rpartition(":")
    if not place or not attribute:
        raise InputError(f"--class takes FILE.py:CLASS or MODULE:CLASS, not {name!r}")
    folder, module = (Path(place).parent, Path(place).stem) if place.endswith(".py") else (Path(), place)
    if place.endswith(".py") and not Path(place).is_file():
        raise InputError(f"--class {name}: {place} does not exist")
    sys.path.insert(0, str(folder.absolute()))
    try:
        found = getattr(importlib.import_module(module), attribute, None)
    except ModuleNotFoundError as error:
        raise InputError(f"--class {name}: {error}") from None
    if not callable(found):
        raise InputError(f"--class {name}: {sys.modules[module].__file__} has no class {attribute}")
    return found  # type: ignore[no-any-return]
