"""Mines unlabelled images for what the models are sure enough of to learn from: words, their boxes, and clutter."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from boxadjuster.datasets.images import ImageIndex
from boxadjuster.imaging import Picture
from boxadjuster.imaging.arrays import Image, Quad
from boxadjuster.imaging.geometry import is_sound, size
from boxadjuster.models.alphabet import FOREIGN
from boxadjuster.models.readings import Reading
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster.refinement.rollout import roll_out
from boxadjuster.synthesis.camera import photograph
from boxadjuster.synthesis.corpus import english_words
from boxadjuster.training.data.examples import Example, MinedImage
from boxadjuster.training.data.lexicon import Lexicon
from boxadjuster.training.data.mistakes import jitter
from boxadjuster_client import Box, InputError, Options, RefinedBox, shapes
from boxadjuster_client.formats import find_label_files

_VOTES = 9
_SURE_BOX, _CLUTTER = 0.7, 0.22  # p_box, p_text
_MOST_IMAGES = 5_000
_MOST_PIXELS = 10**9


@dataclass
class Unlabelled:
    words: list[Example] = field(default_factory=list)
    pictures: list[MinedImage] = field(default_factory=list)
    blurred: list[Example] = field(default_factory=list)  # surely text, though it cannot be read


def _quads(boxes: list[Box] | list[RefinedBox]) -> Quad:
    outlines = [shapes.outline(box.points, box.bezier) for box in boxes]
    quads = np.array([shapes.enclosing_quad(outline) for outline in outlines if len(outline) > 2], np.float32).reshape(
        -1, 4, 2
    )
    return np.asarray(quads[is_sound(quads)])


def boxes_by_image(index: ImageIndex, labels: Path) -> list[tuple[str, list[Box]]]:
    pages = ((index.find(page), page) for file in find_label_files(labels) for page in file.pages())
    if not (found := [(name, page.boxes()) for name, page in pages if name]):
        raise InputError(f"no label in {labels} names an image in {index.root}")
    return found


def mine(loop: RefinementLoop | None, images: Path, labels: Path, rng: random.Random) -> Unlabelled:
    """Only the boxes' positions are used. Without a loop, nothing is read, and every box is doubtful."""
    index, found, pixels = ImageIndex(images), Unlabelled(), 0
    ballots: list[tuple[Example, list[Reading]]] = []
    pages = boxes_by_image(index, labels)
    for name, given in tqdm(rng.sample(pages, min(len(pages), _MOST_IMAGES)), "reading images", unit="image"):
        picture, boxes = index.picture(name), [box.model_copy(update={"text": None}) for box in given]
        mined = MinedImage(picture.grey, _quads([]), _quads(boxes), _quads([]))
        if loop:
            results = loop.refine([(picture, boxes)], Options(unit="word", find=True))[0].boxes
            words = [box for box in results if box.p_box > _SURE_BOX]
            clutter = [box for box in results if box.p_text < (_CLUTTER if box.sources else _CLUTTER / 2)]
            doubtful = [b for b in results if b.p_box <= _SURE_BOX and b.p_text >= (_CLUTTER if b.sources else 0.3)]
            mined = MinedImage(picture.grey, _quads(words), _quads(doubtful), _quads(clutter))
            readable = [
                box for box in words + doubtful if len(box.points) == 4 and box.confidence > 0.6 and box.p_box > 0.3
            ]
            ballots += _ballots(loop, picture, list(_quads(readable)), rng)
            unread = _quads([box for box in doubtful if box.p_text > 0.85 and len(box.reading) > 1])
            found.blurred += [cut_out(picture.grey, quad)._replace(text=FOREIGN, legible=False) for quad in unread]
        if (pixels := pixels + picture.grey.size) < _MOST_PIXELS:
            found.pictures.append(mined)
    # Names that are read surely in one place help to read them in another.
    surest = (max(votes, key=lambda vote: vote.probability) for _, votes in ballots)
    own = Counter(vote.text.lower() for vote in surest if vote.probability > 0.9)
    shares = {word: 0.5 * share for word, share in english_words().items()}
    shares |= {word: shares.get(word, 0) + 0.3 * (count - 0.8) / own.total() for word, count in own.items()}
    lexicon = Lexicon(shares)
    found.words = [example._replace(text=text) for example, votes in ballots if (text := lexicon.label(votes))]
    return found


def _ballots(
    loop: RefinementLoop, picture: Picture, quads: list[Quad], rng: random.Random
) -> Iterator[tuple[Example, list[Reading]]]:
    """For each box that the agent would leave about where it is: the readings of several nearby boxes."""
    image = loop.reader.plane_of(picture)
    for episode in roll_out(loop.engine, [(picture.grey, quad) for quad in quads]):
        settled = episode.path[-1]
        if episode.overlap > 0.7:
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


def degraded(rng: random.Random, words: list[Example]) -> Iterator[Example]:
    """Harder copies of mined words, so that there is something to learn from what was read right."""
    while True:
        example = rng.choice(words)
        length, height = size(example.quad)
        curve = 255 * np.linspace(0, 1, 256, dtype=np.float32) ** rng.uniform(0.6, 1.6) * rng.uniform(0.4, 1.3)
        light = (curve[::-1] if rng.random() < 0.25 else curve)[example.image]
        legible, detail = rng.random() > 0.08, min(height, 1.8 * length / len(example.text))
        blur = detail * (rng.triangular(0, 0.07, 0) if legible else rng.uniform(0.12, 0.22))
        yield example._replace(image=photograph(rng, light, blur, rng.uniform(0, 3)), legible=legible)
