"""Trains the detector with DBNet's three losses, and one on the corners."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from boxadjuster.adaptation.detector import Detector, offsets
from boxadjuster.adaptation.maps import to_maps
from boxadjuster.imaging.arrays import Image, Quad
from boxadjuster.training.run import Step, mixed_precision

SIDE = 224
_BATCH = 12
_STEEPNESS = 50  # of the differentiable binarisation
_HARD_NEGATIVES = 3  # for each cell of a core


class Tile(NamedTuple):
    image: Image  # [SIDE, SIDE, RGB]
    quads: Quad
    ignored: list[bool]


def detector_losses(model: Detector, tiles: Iterator[Tile]) -> Iterator[Step]:
    device = next(model.train().parameters()).device
    while True:
        batch = [(tile.image, *to_maps(tile.quads, tile.ignored, SIDE, SIDE)) for tile in islice(tiles, _BATCH)]
        images, core, weight, border, true_offsets, say = (
            torch.from_numpy(np.stack(part)).to(device) for part in zip(*batch, strict=True)
        )
        with mixed_precision(device):
            maps = model(images)
        inside, cells = core > 0, max(int(core.sum()), 200)
        errors = functional.binary_cross_entropy_with_logits(maps.logit, core, weight, reduction="none")
        hardest = (errors * (1 - core)).flatten().topk(min(_HARD_NEGATIVES * cells, core.numel()), sorted=False).values
        probability = (errors[inside].sum() + hardest.sum()) / ((1 + _HARD_NEGATIVES) * cells)

        binary = (_STEEPNESS * (maps.logit.sigmoid() - maps.threshold)).sigmoid()
        dice = 1 - (2 * (binary * core * weight).sum() + 1) / (((binary + core) * weight).sum() + 1)
        near = (border > 0) * (weight > 0)
        threshold = ((maps.threshold - 0.3 - 0.4 * border).abs() * near).sum() / (near.sum() + 1)

        misses = (offsets(maps.corners[inside]) - true_offsets[inside]).abs().sum(2)
        corners = (misses * say[inside]).sum() / (4 * max(cells / 150, 4))
        parts = {"probability": probability, "dice": dice, "threshold": threshold, "corners": corners}
        yield 4 * probability + dice + 3 * threshold + 2 * corners, {name: v.detach() for name, v in parts.items()}
