"""Mixes synthetic and mined examples, in the shares that each network learns best from."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Array, Image
from boxadjuster.synthesis.dataset import FreshScenes, SceneFolder, load_photographs
from boxadjuster.synthesis.fonts import FontLibrary
from boxadjuster.training.data import examples
from boxadjuster.training.data.examples import Example, MinedImage
from boxadjuster.training.data.mining import Unlabelled, degraded
from boxadjuster.training.data.tiles import tiles

_MINED_SHARE = 0.1
_SHOWINGS_OF_A_WORD = 400  # on average at most, so that a few mined words are not learnt by heart


@dataclass
class Sources:
    font_folders: list[Path]
    backgrounds: list[Path]  # folders of photographs without text
    unlabelled: Unlabelled
    scenes_folder: Path | None = None  # without it, scenes are drawn as they are needed

    @cached_property
    def fonts(self) -> FontLibrary:
        return FontLibrary(self.font_folders)

    @cached_property
    def empty(self) -> list[Image]:
        return load_photographs(self.backgrounds, cv2.IMREAD_GRAYSCALE)

    @cached_property
    def scenes(self) -> SceneFolder | FreshScenes:
        if self.scenes_folder:
            return SceneFolder(self.scenes_folder)
        return FreshScenes(self.fonts, 4 * self.empty + [picture.grey for picture in self.unlabelled.pictures])

    def examples(self, rng: random.Random, phrases: float, clutter: float, showings: int = 0) -> Iterator[Example]:
        """`showings` is how many examples the stage draws in all; without it, none are mined words."""
        words, none = self.unlabelled.words, np.zeros((0, 4, 2), np.float32)
        mined = min(_MINED_SHARE, _SHOWINGS_OF_A_WORD * len(words) / showings) if showings else 0
        photographs = self.unlabelled.pictures + [MinedImage(grey, none, none, none) for grey in self.empty]
        return examples.mixed(
            rng,
            (1 - clutter - mined, examples.synthetic(rng, self.scenes, phrases, blanks=3 * clutter)),
            (clutter, examples.clutter(rng, photographs)),
            (mined, degraded(rng, words)),
        )

    def for_recognizer(self, rng: random.Random, showings: int) -> Iterator[Example]:
        return self.examples(rng, 0.17, 0.03, showings)

    def for_agent(self, rng: random.Random, showings: int) -> Iterator[Example]:
        """With real text that cannot be read, or the agent would take all real blur for clutter."""
        blurred = self.unlabelled.blurred
        return examples.mixed(
            rng, (1, self.examples(rng, 0.28, 0.13, showings)), (0.03 * bool(blurred), degraded(rng, blurred))
        )

    def for_finder(self, rng: random.Random) -> Iterator[tuple[Array, ...]]:
        return tiles(rng, self.fonts, self.empty, self.unlabelled.pictures)
