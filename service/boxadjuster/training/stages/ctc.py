"""Trains the recognizer with CTC."""

import random
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch
from torch.nn import functional

from boxadjuster.imaging import views
from boxadjuster.imaging.arrays import Image, Quad
from boxadjuster.imaging.geometry import turned
from boxadjuster.models.alphabet import Encoder
from boxadjuster.models.repository import Card
from boxadjuster.training.data.examples import Example
from boxadjuster.training.data.mistakes import nearly_right
from boxadjuster.training.feed import Batch, batch_scale, feed
from boxadjuster.training.networks.crnn import CRNN, HEIGHT, STRIDE
from boxadjuster.training.run import Step, mixed_precision

_BATCH_PIXELS = 12_288  # of width
_READ_AGAIN = 0.6  # the share of crowded crops that are shown with more room
_UPSIDE_DOWN = 0.02  # these are to read as nothing, which tells the loop which way up a box is


def can_learn(quad: Quad, text: str) -> bool:
    """Whether the box's crop has a frame for each character, and is not too long to batch."""
    return _fits(int(views.reading_widths(quad, HEIGHT)), text)


def _fits(width: int, text: str) -> bool:
    return STRIDE * len(text) <= width <= 16 * HEIGHT


def _batches(rng: random.Random, examples: Iterator[Example], card: Card, pixels: int) -> Iterator[Batch]:
    """Illegible text is learnt too, so that the recognizer expects letters there, and none in clutter."""
    waiting, encode = defaultdict[int, list[tuple[Image, list[int]]]](list), Encoder(card.charset)
    for image, quad, text, legible in examples:
        if not legible and not text.isascii():  # or any blur would read as another script
            continue
        quad = nearly_right(rng, quad)
        if len(text) > 3 and rng.random() < _UPSIDE_DOWN:
            quad, text = turned(quad, 2), ""
        width = int(views.reading_widths(quad, HEIGHT, card.compact))
        if card.compact and rng.random() < _READ_AGAIN:
            width = views.width_for(width, HEIGHT, len(text))
        if _fits(width, text):
            waiting[width].append((views.crop(image, quad, HEIGHT, width), encode(text)))
            if len(waiting[width]) * width >= pixels:
                crops, texts = zip(*waiting.pop(width), strict=True)
                letters = np.array([letter for text in texts for letter in text], np.int64)
                yield np.stack(crops), letters, np.array([len(text) for text in texts])


def ctc_losses(model: CRNN, rng: random.Random, examples: Iterator[Example]) -> Iterator[Step]:
    device = next(model.train().parameters()).device
    scale = batch_scale(device)
    for crops, letters, sizes in feed(_batches(rng, examples, model.card, scale * _BATCH_PIXELS), rng, device):
        lengths = sizes.cpu()
        with mixed_precision(device):
            logits = model.logits(crops)
        frames = torch.full_like(lengths, len(logits))
        losses = functional.ctc_loss(
            logits.log_softmax(-1), letters, frames, lengths, reduction="none", zero_infinity=True
        )
        yield losses.sum() / (400 * scale), {"sure": (losses < 0.69).float().mean()}
