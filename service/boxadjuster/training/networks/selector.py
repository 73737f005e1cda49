"""The selector, and its training on the candidates that the agent and the recognizer really produce."""

import random
from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from boxadjuster.imaging.decoding import Picture
from boxadjuster.imaging.geometry import iou, is_sound
from boxadjuster.imaging.rectified import RectifiedBox
from boxadjuster.models.engines import Engine
from boxadjuster.models.recognizer import plain
from boxadjuster.models.repository import Card
from boxadjuster.models.repository import Tensor as Spec
from boxadjuster.refinement import selection
from boxadjuster.refinement.policies.boxdqn import propose
from boxadjuster.refinement.state import BoxState, Candidate, reread
from boxadjuster.refinement.toolkit import Toolkit
from boxadjuster.training.data.examples import Example
from boxadjuster.training.data.mistakes import jitter, mistaken

CARD = Card(
    name="selector",
    kind="selector",
    about="Scores the candidates for a box",
    max_batch_size=1024,
    inputs={"features": Spec(type="FP32", dims=[selection.FEATURES])},
    outputs={"logits": Spec(type="FP32", dims=[3])},
)
_CHUNK = 128
_ALREADY_RIGHT = 0.1  # the share of inputs that are the truth itself


class Selector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(selection.FEATURES, 48), nn.Tanh(), nn.Linear(48, 48), nn.Tanh(), nn.Linear(48, 3)
        )

    def forward(self, features: Tensor) -> tuple[Tensor]:
        """Logits of: a good box on legible text, the IoU with a person's box, and a right reading."""
        return (self.layers(features),)


def collect(engine: Engine, rng: random.Random, examples: Iterator[Example], count: int) -> tuple[Tensor, Tensor]:
    """Features and targets for the candidates of `count` boxes. The truth is drawn as loosely as people draw it."""
    kit, rows, targets = Toolkit.of(engine), [], []
    for _ in trange(max(count // _CHUNK, 1), desc="candidates", unit_scale=_CHUNK, unit="box"):
        cases = []
        for example in islice(examples, _CHUNK):
            truth = jitter(rng, example.quad, 0.07, 0.06, 0.03)
            start = (
                mistaken(rng, example.quad, example.text) if example.text and rng.random() > _ALREADY_RIGHT else truth
            )
            if is_sound(start):
                surface = RectifiedBox(Picture(example.image), example.image, start, [])
                cases.append((example, cv2.convexHull(truth)[:, 0], BoxState(0, surface, (0,), (Candidate(start),))))
        proposed = propose(kit, reread(kit.recognizer, [box for _, _, box in cases]))
        for (example, truth, _), subject in zip(cases, proposed, strict=True):
            rows += selection.features(subject)
            for candidate in subject.candidates:
                overlap = iou(truth, candidate.quad) if example.text else 0
                right = bool(example.text) and plain(candidate.reading.text) == plain(example.text)
                targets.append((example.legible and overlap > 0.55, overlap, right))
    return torch.from_numpy(np.array(rows, np.float32)), torch.from_numpy(np.array(targets, np.float32))


def selector_losses(
    model: Selector, rng: random.Random, table: tuple[Tensor, Tensor]
) -> Iterator[tuple[Tensor, dict[str, float]]]:
    device = next(model.parameters()).device
    features, targets = (part.to(device) for part in table)
    while True:
        rows = torch.randint(len(features), (512,))
        yield functional.binary_cross_entropy_with_logits(model(features[rows])[0], targets[rows]), {}
