"""Finetunes a spotter on labelled images. It does not know where the labels came from."""

import random
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from boxadjuster.adaptation.detector import Detector
from boxadjuster.adaptation.spotter import shrink
from boxadjuster.adaptation.tiles import Labels, pieces, quad_of
from boxadjuster.adaptation.train_detector import detector_losses
from boxadjuster.datasets.images import ImageIndex
from boxadjuster.imaging.geometry import is_sound
from boxadjuster.training.data.examples import Example
from boxadjuster.training.data.mining import cut_out, degraded
from boxadjuster.training.networks.crnn import CRNN
from boxadjuster.training.run import Schedule, fit
from boxadjuster.training.stages.ctc import can_learn, ctc_losses

DETECTOR_RATE = 3e-3
RECOGNIZER_RATE = 2e-4
_CACHED_BYTES = 2**31
_MOST_WORDS = 100_000
_WORDS_FOR_A_STEP = 8  # at least, so that a few words are not learnt by heart


def finetune_detector(
    model: Detector, index: ImageIndex, labels: Labels, guesses: Labels, size: int, steps: int, seed: int, work: Path
) -> None:
    """`guesses`, the detector's own boxes, only say where to look: those that `labels` lack are its mistakes."""
    shrunk = lru_cache(_CACHED_BYTES // (2 * size**2))(lambda name: shrink(index.picture(name), size))
    for early in (model.backbone.bn1, model.backbone.layer1):
        early.requires_grad_(False)
    schedule = Schedule(steps, DETECTOR_RATE, 0.8, seed, checkpoint_every=25)
    fit(model, lambda rng: detector_losses(model, pieces(rng, shrunk, labels, guesses)), schedule, work / "detector.pt")


def _words(index: ImageIndex, labels: Labels, rng: random.Random) -> Iterator[Example]:
    """Those whose text is not marked as unreliable."""
    count = 0
    for name in rng.sample(list(labels), len(labels)):
        words = [(quad_of(r), r.text) for r in labels[name] if r.text and not r.ignore and r.reliable is not False]
        words = [(quad, text) for quad, text in words if is_sound(quad) and can_learn(quad, text)]
        if words and count < _MOST_WORDS:
            image, count = index.picture(name).grey, count + len(words)
            yield from (cut_out(image, quad)._replace(text=text) for quad, text in words)


def finetune_recognizer(model: CRNN, index: ImageIndex, labels: Labels, steps: int, seed: int, work: Path) -> None:
    words = list(_words(index, labels, random.Random(seed)))
    if steps := min(steps, len(words) // _WORDS_FOR_A_STEP):
        schedule = Schedule(steps, RECOGNIZER_RATE, 0.8, seed, checkpoint_every=25)
        fit(model, lambda rng: ctc_losses(model, rng, degraded(rng, words)), schedule, work / "crnn.pt")
