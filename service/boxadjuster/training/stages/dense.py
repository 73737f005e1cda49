"""Dense pretraining: the goal is known, so every move's reward is known in every state."""

import random
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from boxadjuster.training.data.episodes import Episodes, begin
from boxadjuster.training.data.examples import Example
from boxadjuster.training.feed import batch_scale, feed
from boxadjuster.training.networks.boxdqn import BoxDQN, Decision, act, action_towards, at_rest, no_history, overlap
from boxadjuster.training.run import Step, mixed_precision

_BATCH = 48
_LOOKS = (1, 0.6, 0.3)  # the weight of each


def dense_losses(model: BoxDQN, rng: random.Random, examples: Iterator[Example]) -> Iterator[Step]:
    """Follows the agent's own moves, so that it learns in the states that it will meet."""
    device = next(model.train().parameters()).device
    size = _BATCH * batch_scale(device)
    for parts in feed(iter(lambda: begin(rng, [next(examples) for _ in range(size)])[0], None), rng, device):
        episodes = Episodes(*parts)
        on_text, ends, history = episodes.labels[:, 0], at_rest(episodes.goal), no_history(episodes.goal)
        reached, loss, figures = overlap(ends, episodes.goal, episodes.length), torch.zeros((), device=device), {}
        for look, weight in enumerate(_LOOKS):
            with mixed_precision(device):
                decision = model.decide(episodes.surroundings, ends, episodes.length, history)
            moved = act(ends, model.greedy(decision.preferences.detach()))
            before, reached = reached, overlap(moved, episodes.goal, episodes.length)
            value = 20 * functional.mse_loss(decision.value, (reached - before) * on_text)
            loss = loss + weight / sum(_LOOKS) * (value + dense_loss(model, decision, episodes, ends, moved))
            figures[f"overlap {look + 1}"] = (reached * on_text).sum() / on_text.sum().clamp(min=1)
            ends, history = moved, decision.history
        yield loss, figures


def dense_loss(model: BoxDQN, decision: Decision, episodes: Episodes, ends: Tensor, moved: Tensor) -> Tensor:
    """A move's reward is minus its squared miss. `moved` is where the best move leads."""
    on_text = episodes.labels[:, 0]
    best = torch.clamp(action_towards(ends, episodes.goal), model.moves[:, 0], model.moves[:, -1])
    rewards = -(((model.moves - best[..., None]) / (model.moves[:, 1:2] - model.moves[:, :1])) ** 2)
    along, slant, top, bottom = -(rewards.softmax(-1) * decision.preferences.log_softmax(-1)).sum(-1).mean(1).T
    policy = along + 0.3 * slant + 0.6 * (top + bottom)

    targets = torch.cat([episodes.labels, overlap(moved, episodes.goal, episodes.length)[:, None]], 1)
    is_text, upside_down, fit = functional.binary_cross_entropy_with_logits(
        decision.opinions, targets, reduction="none"
    ).T
    return torch.mean(on_text * (policy + 0.5 * upside_down + 2 * fit) + 2 * is_text)
