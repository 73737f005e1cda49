"""Algorithm 1 of the paper, and the dense warm start without which it would need days."""

import random
from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from boxadjuster.imaging.arrays import Array
from boxadjuster.imaging.geometry import size
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.refinement.policies.paper import ENOUGH, STEPS
from boxadjuster.refinement.policies.stepping import observe, upright_frame
from boxadjuster.training.data.examples import Example
from boxadjuster.training.data.mistakes import mistaken
from boxadjuster.training.networks.paper import CARD, Q_SCALE, PaperDQN
from boxadjuster.training.run import mixed_precision
from boxadjuster.training.stages.replay import ReplayMemory, TargetNetwork, confidences

GAMMA = 0.9
EPSILON = (1.0, 0.2)
_BATCH = 128
_EPISODES = 24  # side by side


def _begin(rng: random.Random, examples: list[Example], device: torch.device) -> tuple[Array, list[Tensor]]:
    """Each patch's centre; then the patch, the box, the map to the patch, and an empty history."""
    quads = np.stack([mistaken(rng, example.quad, example.text) for example in examples])
    frames = np.stack([upright_frame(quad) for quad in quads])
    seen = observe([example.image for example in examples], frames, quads).values()
    history = np.zeros((len(examples), *CARD.inputs["history"].dims), np.float32)
    return frames[:, None, :, 2].astype(np.float32), [torch.from_numpy(part).to(device) for part in (*seen, history)]


def _decide(model: PaperDQN, patch: Tensor, quad: Tensor, to_patch: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
    with mixed_precision(patch.device):
        return model.decide(model.survey(patch), quad, to_patch, history)


def warm_start_losses(
    model: PaperDQN, rng: random.Random, examples: Iterator[Example]
) -> Iterator[tuple[Tensor, dict[str, float]]]:
    """Teaches that a move is worth the distance that its vertex still has to go that way."""
    device = next(model.train().parameters()).device
    while True:
        batch = list(islice(examples, _BATCH))
        centres, (patch, quad, to_patch, history) = _begin(rng, batch, device)
        goal = torch.from_numpy(np.stack([example.quad for example in batch]) - centres).to(device)
        heights = torch.tensor([size(example.quad)[1] for example in batch], device=device)
        quad = torch.lerp(
            quad, goal, torch.rand(len(batch), 1, 1, device=device) * torch.rand_like(quad)
        )  # part of the way there
        wanted = torch.tanh(3 * (goal - quad).flatten(1) @ model.moves.flatten(1).T / heights[:, None])
        q = _decide(model, patch, quad, to_patch, history)[0] / Q_SCALE
        yield (
            10 * functional.mse_loss(q, wanted),
            {"helps": (wanted.gather(1, q.argmax(1, keepdim=True)) > 0).float().mean().item()},
        )


def algorithm_1(
    model: PaperDQN, rng: random.Random, examples: Iterator[Example], recognizers: Sequence[Recognizer], steps: int
) -> Iterator[tuple[Tensor, dict[str, float]]]:
    device, progress = model.moves.device, (step / steps for step in count())
    memory, target = ReplayMemory(10_000), TargetNetwork(model.eval(), period=100)
    while True:
        batch = list(islice(examples, _EPISODES))
        centres, (patch, quad, to_patch, history) = _begin(rng, batch, device)
        alive = torch.ones(len(batch), dtype=torch.bool, device=device)
        first = confidence = torch.from_numpy(confidences(recognizers, batch, quad.cpu().numpy() + centres)).to(device)
        for t in range(STEPS):
            with torch.no_grad():
                q, next_history = _decide(model, patch, quad, to_patch, history)
            explores = torch.rand(len(batch), device=device) < np.interp(next(progress), (0, 1), EPSILON)
            action = torch.where(explores, torch.randint(q.shape[1], explores.shape, device=device), q.argmax(1))
            moved = quad + model.moves[action]
            reached = torch.from_numpy(confidences(recognizers, batch, moved.cpu().numpy() + centres)).to(device)
            terminal = (reached >= ENOUGH * first) | (t + 1 == STEPS)
            transition = patch, to_patch, quad, history, action, reached - confidence, moved, next_history, terminal
            memory.add(*(column[alive] for column in transition))
            quad, history, confidence, alive = moved, next_history, reached, alive & ~terminal
            yield _q_loss(model, target.get(), memory), {}
            if not alive.any():
                break


def _q_loss(model: PaperDQN, target: PaperDQN, memory: ReplayMemory) -> Tensor:
    """Eq. 3 and Eq. 4."""
    patch, to_patch, quad, history, action, reward, moved, next_history, terminal = memory.sample(_BATCH // 2)
    with torch.no_grad():
        y = reward + ~terminal * GAMMA * _decide(target, patch, moved, to_patch, next_history)[0].amax(1)
    return functional.mse_loss(_decide(model, patch, quad, to_patch, history)[0].gather(1, action[:, None])[:, 0], y)
