"""Finetunes the reference spotter on labelled images. It does not know where the labels came from."""

import random
from collections.abc import Iterator

from boxadjuster.adaptation.detector import Detector
from boxadjuster.adaptation.protocol import Labels, TrainingSet
from boxadjuster.adaptation.tiles import quad_of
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
CHECKPOINTS = ("detector.pt", "crnn.pt")
_MOST_WORDS = 100_000
_WORDS_FOR_A_STEP = 8  # at least, so that a few words are not learnt by heart


def finetune_detector(model: Detector, data: TrainingSet, size: int) -> None:
    for early in (model.backbone.bn1, model.backbone.layer1):
        early.requires_grad_(False)
    pieces, schedule = data.pieces(size), Schedule(data.steps, DETECTOR_RATE, 0.8, data.seed, checkpoint_every=25)
    fit(model, lambda rng: detector_losses(model, pieces(rng)), schedule, data.work / CHECKPOINTS[0])


def _words(index: ImageIndex, labels: Labels, rng: random.Random) -> Iterator[Example]:
    """Those whose text is not marked as unreliable."""
    count = 0
    for name in rng.sample(list(labels), len(labels)):
        words = [(quad_of(r), r.text) for r in labels[name] if r.text and not r.ignore and r.reliable is not False]
        words = [(quad, text) for quad, text in words if is_sound(quad) and can_learn(quad, text)]
        if words and count < _MOST_WORDS:
            image, count = index.picture(name).grey, count + len(words)
            yield from (cut_out(image, quad)._replace(text=text) for quad, text in words)


def finetune_recognizer(model: CRNN, data: TrainingSet) -> None:
    words = list(_words(data.index, data.labels, random.Random(data.seed)))
    if steps := min(data.steps // 2, len(words) // _WORDS_FOR_A_STEP):
        schedule = Schedule(steps, RECOGNIZER_RATE, 0.8, data.seed, checkpoint_every=25)
        fit(model, lambda rng: ctc_losses(model, rng, degraded(rng, words)), schedule, data.work / CHECKPOINTS[1])
