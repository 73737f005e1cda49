"""Words whose text is given or reliably read, for the recognition reward."""

import math
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from boxadjuster.datasets.images import ImageIndex
from boxadjuster.imaging import Picture
from boxadjuster.imaging.arrays import Quad
from boxadjuster.imaging.geometry import is_sound
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster.refinement.rollout import roll_out
from boxadjuster.training.data.examples import Example
from boxadjuster.training.data.mining import boxes_by_image, cut_out
from boxadjuster_client import Box, InputError, Options


class Sheet(NamedTuple):
    picture: Picture
    boxes: list[Box]


class Sheets(NamedTuple):
    learnt: Iterator[Sheet]
    held: Iterator[Sheet]


def split_sheets(images: Path, labels: Path, rng: random.Random) -> Sheets:
    """A quarter of the images are held out. Each is decoded when it is reached."""
    index = ImageIndex(images)
    boxes = dict(boxes_by_image(index, labels))
    if len(names := rng.sample(sorted(boxes), len(boxes))) < 2:
        raise InputError(f"qlearning holds some images out, so it needs boxes on at least two in {images}")
    held = math.ceil(len(names) / 4)
    return Sheets(*((Sheet(index.picture(n), boxes[n]) for n in part) for part in (names[held:], names[:held])))


class Kept(NamedTuple):
    sources: tuple[int, ...]
    quad: Quad
    text: str  # empty, unless it is reliable


def kept_words(loop: RefinementLoop, sheet: Sheet) -> list[Kept]:
    """But for curved ones. Given texts count as hints, so that it is the agent which moves the boxes."""
    boxes = [box.model_copy(update={"text_mode": None}) for box in sheet.boxes]
    results = loop.refine([(sheet.picture, boxes)], Options(unit="word"))[0].boxes
    flat = (box for box in results if box.verdict == "keep" and len(box.points) == 4)
    kept = (Kept(tuple(b.sources), np.array(b.points, np.float32), b.text * b.text_reliable) for b in flat)
    return [word for word in kept if is_sound(word.quad)]


def known_words(loop: RefinementLoop, sheet: Sheet) -> Iterator[Example]:
    """Each in the box that the agent now gives it, before any margin."""
    words, grey = [word for word in kept_words(loop, sheet) if word.text], sheet.picture.grey
    for word, episode in zip(words, roll_out(loop.engine, [(grey, word.quad) for word in words]), strict=True):
        if episode.overlap > 0.7:
            yield cut_out(grey, episode.path[-1])._replace(text=word.text)
