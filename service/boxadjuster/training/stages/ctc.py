"""Trains the recognizer with CTC."""

import random
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from boxadjuster.imaging import views
from boxadjuster.imaging.arrays import Image, Quad
from boxadjuster.models import alphabet
from boxadjuster.training.data.examples import Example
from boxadjuster.training.data.mistakes import jitter
from boxadjuster.training.networks.crnn import CRNN, HEIGHT, STRIDE
from boxadjuster.training.run import mixed_precision

_BATCH_PIXELS = 12_288  # of width


def can_learn(quad: Quad, text: str) -> bool:
    """Whether the box's crop has a frame for each character, and is not too long to batch."""
    return STRIDE * len(text) <= views.reading_width(quad, HEIGHT) <= 16 * HEIGHT


def _batches(rng: random.Random, examples: Iterator[Example]) -> Iterator[list[tuple[Image, str]]]:
    waiting = defaultdict[int, list[tuple[Image, str]]](list)
    for image, quad, text, legible in examples:
        looseness = rng.choice((0.5, 1, 1, 1.6))
        quad = jitter(rng, quad, 0.06 * looseness, 0.06 * looseness, 0.035 * looseness)
        if legible and can_learn(quad, text):
            width = views.reading_width(quad, HEIGHT)
            waiting[width].append((views.crop(image, quad, HEIGHT, width), text))
            if len(waiting[width]) * width >= _BATCH_PIXELS:
                yield waiting.pop(width)


def ctc_losses(
    model: CRNN, rng: random.Random, examples: Iterator[Example]
) -> Iterator[tuple[Tensor, dict[str, float]]]:
    device = next(model.train().parameters()).device
    for batch in _batches(rng, examples):
        crops, texts = zip(*batch, strict=True)
        with mixed_precision(device):
            logits = model.logits(torch.from_numpy(np.stack(crops)).to(device))
        letters = torch.tensor(alphabet.encode("".join(texts)), dtype=torch.long, device=device)
        frames, sizes = torch.full((len(texts),), len(logits)), torch.tensor([len(text) for text in texts])
        losses = functional.ctc_loss(
            logits.log_softmax(-1), letters, frames, sizes, reduction="none", zero_infinity=True
        )
        yield losses.sum() / 400, {"sure": (losses < 0.69).float().mean().item()}
