"""Trains the finder: each cell on whether it lies in a word's core, and those that do on where the corners are."""

import random
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from boxadjuster.imaging.arrays import Array
from boxadjuster.models.finder import CORE_CELL, CORNER_CELL
from boxadjuster.training.data.tiles import BACKGROUND, SIDE, UNLABELLED
from boxadjuster.training.feed import batch_scale, feed
from boxadjuster.training.networks.finder import Finder
from boxadjuster.training.run import Step, mixed_precision

_BATCH = 6
_SURE = 1.5  # a logit. An unlabelled cell that the finder is this sure of is more likely missed text than clutter.


def finder_losses(model: Finder, rng: random.Random, tiles: Iterator[tuple[Array, ...]]) -> Iterator[Step]:
    device = next(model.train().parameters()).device
    size = _BATCH * batch_scale(device)
    batches = iter(lambda: tuple(map(np.stack, zip(*islice(tiles, size), strict=True))), None)
    steps = torch.arange(SIDE // CORE_CELL, device=device) // 2 * CORNER_CELL + (CORNER_CELL - 1) / 2
    for images, cells, words in feed(batches, rng, device):
        tile, row, column = (cells >= 0).nonzero().T
        with mixed_precision(device):
            logits, corners = model.maps(images)
        quads = words[tile, cells[tile, row, column].long()]
        edges = (quads - quads.roll(1, 1)).norm(dim=2)
        side = edges.amin(1, keepdim=True).clamp(min=4)
        # A word counts by about the square root of its area, so that long and large ones do not drown the rest.
        weight = (18 / (side[:, 0] * edges.amax(1)).sqrt()).clamp(max=2)
        missed = (functional.softplus(-logits[tile, row, column]) * weight).sum() / (120 * size)
        cores = 3 * missed + _false_alarms(logits, cells).sum() / (120 * size)

        true = quads - torch.stack([steps[column], steps[row]], 1)[:, None]
        offsets = 6 * corners[tile, :, row // 2, column // 2].clamp(-6, 6).sinh().reshape(-1, 4, 2)
        seen = ((quads > -2) & (quads < SIDE + 1)).all(2)
        say = (torch.exp(-true.norm(dim=2) / side) + 0.01) * seen * (18 / side) ** 2
        misses = ((offsets - true).abs().sum(2) / side).clamp(max=3)
        pointing = (misses * say).sum() / (say.sum() + 10)
        yield cores + 12 * pointing, {"cores": cores.detach(), "corners": pointing.detach()}


def _false_alarms(logits: Tensor, cells: Tensor) -> Tensor:
    near_sure = functional.max_pool2d(logits.detach()[:, None], 7, 1, 3)[:, 0] > _SURE
    return functional.softplus(logits) * ((cells == BACKGROUND) + (cells == UNLABELLED) * (1 - 0.85 * near_sure))
