"""RLST's training: try every action, regress the whole reward vector, then take a random one."""

import random
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from boxadjuster.imaging.arrays import Array, Quad
from boxadjuster.imaging.geometry import iou
from boxadjuster.refinement.policies.stepping import aligned_frame, observe
from boxadjuster.training.data.examples import Example
from boxadjuster.training.data.mistakes import mistaken
from boxadjuster.training.networks.rlst import ACTIONS, REWARD_SCALE, ProgressiveAttention
from boxadjuster.training.run import mixed_precision

_BATCH = 48
_STEPS = 2


def true_rewards(model: ProgressiveAttention, quads: Tensor, goals: Quad) -> Array:
    """[batch, 12] gains in IoU, in the network's units."""
    boxes = torch.cat([quads[:, None], model.outcomes(quads)], 1).cpu().numpy()
    overlaps = np.array(
        [[iou(goal, box) for box in tried] for goal, tried in zip(goals, boxes, strict=True)], np.float32
    )
    return (overlaps[:, 1:] - overlaps[:, :1]) / REWARD_SCALE


def reward_losses(
    model: ProgressiveAttention, rng: random.Random, examples: Iterator[Example]
) -> Iterator[tuple[Tensor, dict[str, float]]]:
    device = next(model.train().parameters()).device
    while True:
        batch = list(islice(examples, _BATCH))
        starts = np.stack([e.quad + (mistaken(rng, e.quad, e.text) - e.quad) * rng.uniform(0.3, 1) for e in batch])
        frames = np.stack([aligned_frame(quad) for quad in starts])
        patch, quad, to_patch = (
            torch.from_numpy(part).to(device) for part in observe([e.image for e in batch], frames, starts).values()
        )
        goals = (np.stack([e.quad for e in batch]) - frames[:, None, :, 2]).astype(np.float32)
        with mixed_precision(device):
            features = model.survey(patch)
        loss = torch.zeros((), device=device)
        for _ in range(_STEPS):
            with mixed_precision(device):
                expected = model.rewards(features, quad, to_patch)
            actual = torch.from_numpy(true_rewards(model, quad, goals)).to(device)
            loss = loss + functional.mse_loss(expected, actual)
            quad = model.outcomes(quad)[torch.arange(len(batch)), torch.randint(len(ACTIONS), (len(batch),))]
        yield loss, {"best action": (expected.argmax(1) == actual.argmax(1)).float().mean().item()}
