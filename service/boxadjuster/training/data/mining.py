"""Finds, in unlabelled images, the words that the models are sure enough of to learn from."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from boxadjuster.datasets.images import ImageIndex
from boxadjuster.imaging.arrays import Image, Quad
from boxadjuster.imaging.decoding import Picture
from boxadjuster.imaging.geometry import iou, is_sound, size
from boxadjuster.models.recognizer import Reading, plain
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster.refinement.rollout import roll_out
from boxadjuster.synthesis.camera import photograph
from boxadjuster.synthesis.corpus import common_words
from boxadjuster.training.data.examples import Example
from boxadjuster.training.data.mistakes import jitter
from boxadjuster_client import InputError, Options, shapes
from boxadjuster_client.formats import find_label_files

_VOTES = 10
_WORD = re.compile(r"[$#]?[A-Za-z0-9][!-~]*")  # other marks at the start are mostly logos and arrows
_MOST_IMAGES = 5_000
_MOST_CLUTTER_PIXELS = 10**9


@dataclass
class Unlabelled:
    """A user's images: words to learn, and whole pictures with the boxes that clutter must keep away from."""

    words: list[Example] = field(default_factory=list)
    pictures: list[tuple[Image, Quad]] = field(default_factory=list)


def harvest(loop: RefinementLoop | None, images: Path, labels: Path, rng: random.Random) -> Unlabelled:
    """Only the boxes' positions are used. Without a loop, only the pictures are gathered."""
    index, found, pixels = ImageIndex(images), Unlabelled(), 0
    ballots: list[tuple[Example, list[Reading]]] = []
    pages = [(name, page) for file in find_label_files(labels) for page in file.pages() if (name := index.find(page))]
    if not pages:
        raise InputError(f"no label in {labels} names an image in {images}")
    for name, page in tqdm(rng.sample(pages, min(len(pages), _MOST_IMAGES)), "reading images", unit="image"):
        picture = index.picture(name)
        if (pixels := pixels + picture.grey.size) < _MOST_CLUTTER_PIXELS:
            avoided = [shapes.rectangle(*shapes.bounds(region.points)) for region in page.regions if region.points]
            found.pictures.append((picture.grey, np.array(avoided, np.float32).reshape(-1, 4, 2)))
        if loop:
            boxes = [box.model_copy(update={"text": None}) for box in page.boxes()]
            result = loop.refine([(picture, boxes)], Options(unit="word"))[0]
            quads = [np.array(b.points, np.float32) for b in result.boxes if len(b.points) == 4 and b.confidence > 0.6]
            ballots += _ballots(loop, picture, [quad for quad in quads if is_sound(quad)], rng)
    sure = Counter(plain(text) for _, votes in ballots if (text := _winner(votes, frozenset())))
    known = common_words() | {word for word, count in sure.items() if count > 1}
    found.words = [example._replace(text=text) for example, votes in ballots if (text := _winner(votes, known))]
    return found


def _ballots(
    loop: RefinementLoop, picture: Picture, quads: list[Quad], rng: random.Random
) -> Iterator[tuple[Example, list[Reading]]]:
    """For each box that the agent would leave about where it is: the readings of several nearby boxes."""
    image = loop.reader.plane_of(picture)
    for quad, episode in zip(quads, roll_out(loop.engine, [(picture.grey, quad) for quad in quads]), strict=True):
        settled = episode.path[-1]
        if iou(quad, settled) > 0.7:
            votes = loop.reader.read([(image, jitter(rng, settled, 0.04, 0.05, 0.025)) for _ in range(_VOTES)])
            yield cut_out(picture.grey, settled), votes


def cut_out(image: Image, quad: Quad) -> Example:
    """The box with its surroundings, at no more than the size that the networks see."""
    height = size(quad)[1]
    reach, scale = np.array([5, 2.5]) * height, min(40 / height, 1)
    (left, top), (right, bottom) = np.maximum(quad.min(0) - reach, 0).astype(int), (quad.max(0) + reach).astype(int)
    patch = cv2.resize(
        image[top : bottom + 2, left : right + 2], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
    )
    return Example(patch, np.asarray((quad - (left, top) + 0.5) * scale - 0.5, np.float32), "")


def _winner(votes: list[Reading], known: frozenset[str]) -> str:
    """A reading that nearly all crops agree on, or a known word that several do. The second kind teaches the most."""
    usable = [vote for vote in votes if len(plain(vote.text)) > 2 and _WORD.fullmatch(vote.text)]
    for rank, (word, count) in enumerate(Counter(plain(vote.text) for vote in usable).most_common(2)):
        agreeing = [vote for vote in usable if plain(vote.text) == word]
        needed = (7 if len(word) == 3 else 4 if len(word) == 4 else 2) if word in known else 9
        if count >= needed + rank and max(vote.probability for vote in agreeing) > (0.35 if word in known else 0.8):
            return Counter(vote.text for vote in agreeing).most_common(1)[0][0]
    return ""


def degraded(rng: random.Random, words: list[Example]) -> Iterator[Example]:
    """Harder copies of harvested words, so that there is something to learn from what was read right."""
    while True:
        example = rng.choice(words)
        length, height = size(example.quad)
        curve = 255 * np.linspace(0, 1, 256, dtype=np.float32) ** rng.uniform(0.6, 1.6) * rng.uniform(0.4, 1.3)
        light = (curve[::-1] if rng.random() < 0.25 else curve)[example.image]
        legible, detail = rng.random() > 0.08, min(height, 1.8 * length / len(example.text))
        blur = detail * (rng.triangular(0, 0.07, 0) if legible else rng.uniform(0.12, 0.22))
        yield example._replace(image=photograph(rng, light, blur, rng.uniform(0, 3)), legible=legible)
