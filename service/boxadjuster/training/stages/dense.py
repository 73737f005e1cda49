"""Dense pretraining: the goal is known, so every move's reward is known in every state."""

import random
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from boxadjuster.models.agent_contract import BLOCK_STEPS, MAX_BLOCKS, STEP_COST
from boxadjuster.training.data.episodes import Block, Episode, advance, observe
from boxadjuster.training.data.examples import Example
from boxadjuster.training.networks.boxdqn import BoxDQN, Decision, act, action_towards, at_rest, overlap
from boxadjuster.training.run import mixed_precision

_BATCH = 64


def dense_losses(
    model: BoxDQN, rng: random.Random, examples: Iterator[Example]
) -> Iterator[tuple[Tensor, dict[str, float]]]:
    """Follows the agent's own moves, so that it learns in the states that it will meet."""
    device = next(model.train().parameters()).device
    episodes: list[Episode] = []
    while True:
        episodes += [Episode.begin(rng, next(examples)) for _ in range(_BATCH - len(episodes))]
        block, frames = observe(episodes, device)
        labels = torch.tensor([(bool(e.example.text), e.upside_down) for e in episodes], device=device).float()
        ends, history, loss = at_rest(block.origin), block.history, torch.zeros((), device=device)
        with mixed_precision(device):
            survey = model.survey(block.windows)
        for step in range(BLOCK_STEPS):
            with mixed_precision(device):
                decision = model.decide(survey, ends, block.origin, block.length, history, first=step == 0)
            moved = act(ends, model.greedy(decision.preferences.detach()))
            gain = overlap(moved, block.goal, block.length) - overlap(ends, block.goal, block.length)
            value = 20 * functional.mse_loss(decision.value, gain * labels[:, 0])
            loss = loss + (value + dense_loss(model, decision, block, ends, labels)) / BLOCK_STEPS
            ends, history = moved, decision.history
        reached = overlap(ends, block.goal, block.length)
        yield loss, {"overlap": ((reached * labels[:, 0]).sum() / labels[:, 0].sum().clamp(min=1)).item()}

        advance(episodes, frames, ends, history)
        going_on = ((decision.value > STEP_COST) & (reached > 0.15) & (labels[:, 0] > 0)).tolist()
        episodes = [e for e, go in zip(episodes, going_on, strict=True) if go and e.blocks < MAX_BLOCKS][: _BATCH // 6]


def dense_loss(model: BoxDQN, decision: Decision, block: Block, ends: Tensor, labels: Tensor) -> Tensor:
    """`labels` is [batch, 2]: on text, and upside down. A move's reward is minus its squared miss."""
    on_text = labels[:, 0]
    best = torch.clamp(action_towards(ends, block.goal), model.moves[:, 0], model.moves[:, -1])
    rewards = -(((model.moves - best[..., None]) / (model.moves[:, 1:2] - model.moves[:, :1])) ** 2)
    misses = -(rewards.softmax(-1) * decision.preferences.log_softmax(-1)).sum(-1)
    policy = misses.mean(1) @ torch.tensor([1, 0.3, 0.6, 0.6], device=ends.device)

    after = overlap(act(ends, model.greedy(decision.preferences.detach())), block.goal, block.length)
    targets = torch.cat([labels, after[:, None]], 1)
    traits = functional.binary_cross_entropy_with_logits(decision.traits, targets, reduction="none")
    return (on_text * (policy + 0.5 * traits[:, 1] + 2 * traits[:, 2]) + traits[:, 0]).mean()
