"""Q-learning for the default agent, on the recognition reward. The dense loss stays on, as an anchor."""

import random
from collections.abc import Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor
from torch.nn import functional

from boxadjuster.imaging import views
from boxadjuster.models.agent_contract import STEP_COST
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.training.data.episodes import Episodes, begin
from boxadjuster.training.data.examples import Example
from boxadjuster.training.networks.boxdqn import BoxDQN, Decision, act, at_rest, no_history, overlap
from boxadjuster.training.run import Step, mixed_precision
from boxadjuster.training.stages.dense import dense_loss
from boxadjuster.training.stages.replay import ReplayMemory, TargetNetwork, confidences

GAMMA = 0.5
EPSILON = 0.25  # for each branch
ADVANTAGE_SCALE = 0.015  # of reward, for each unit of preference
CONFIDENCE_WEIGHT = 0.5  # beside the gain in overlap, without which a box may cut off what is hard to read
_EPISODES = 16  # for each gradient step
_STEPS = 2
_BATCH = 64


def q_value(decision: Decision, action: Tensor) -> Tensor:
    chosen = decision.preferences.gather(-1, action[..., None])[..., 0]
    return decision.value + ADVANTAGE_SCALE * (chosen - decision.preferences.amax(-1)).sum((1, 2))


def _decide(model: BoxDQN, episodes: Episodes, ends: Tensor, history: Tensor) -> Decision:
    with mixed_precision(ends.device):
        return model.decide(episodes.surroundings, ends, episodes.length, history)


@torch.no_grad()
def _explore(
    model: BoxDQN, rng: random.Random, examples: list[Example], recognizers: Sequence[Recognizer], memory: ReplayMemory
) -> float:
    """Plays a few steps on each example into the memory, and returns the mean gain in confidence."""
    device, (parts, frames) = model.moves.device, begin(rng, examples)
    episodes = Episodes(*(torch.as_tensor(part, device=device) for part in parts))
    on_text = episodes.labels[:, 0]

    def worth(ends: Tensor) -> tuple[Tensor, Tensor]:
        quads = views.from_frames(ends.cpu().numpy(), frames)
        confidence = torch.from_numpy(confidences(recognizers, examples, quads)).to(device) * on_text
        return confidence, CONFIDENCE_WEIGHT * confidence + overlap(ends, episodes.goal, episodes.length) * on_text

    ends, history = at_rest(episodes.goal), no_history(episodes.goal)
    first, before = worth(ends)
    for _ in range(_STEPS):
        decision = _decide(model, episodes, ends, history)
        tried = torch.distributions.Categorical(logits=decision.preferences / 1.5).sample()  # type: ignore[no-untyped-call]
        action = torch.where(torch.rand(tried.shape, device=device) < EPSILON, tried, decision.preferences.argmax(-1))
        moved = act(ends, model.moves[torch.arange(4), action])
        confidence, after = worth(moved)
        memory.add(*episodes, ends, history, action, after - before, moved, decision.history)
        ends, history, before = moved, decision.history, after
    return (confidence - first).mean().item()


def q_losses(
    model: BoxDQN, rng: random.Random, examples: Iterator[Example], recognizers: Sequence[Recognizer], anchor: float = 1
) -> Iterator[Step]:
    """`anchor` is the weight of the dense loss."""
    memory, target = ReplayMemory(4096), TargetNetwork(model.eval(), period=50)  # eval: batch norm stays as it is
    while True:
        gain = _explore(
            model, rng, list(islice(examples, _EPISODES if len(memory) else 8 * _EPISODES)), recognizers, memory
        )
        *fields, ends, history, action, reward, moved, next_history = memory.sample(_BATCH)
        episodes = Episodes(*fields)
        with torch.no_grad():  # the agent may stop, which is worth nothing and costs nothing
            later = (_decide(target.get(), episodes, moved, next_history).value - STEP_COST).clamp(min=0)
        decision = _decide(model, episodes, ends, history)
        # On no text, no move is better than another.
        q = torch.where(episodes.labels[:, 0] > 0, q_value(decision, action), decision.value)
        error = functional.smooth_l1_loss(q, reward + GAMMA * later, beta=0.2)
        dense = dense_loss(model, decision, episodes, ends, act(ends, model.greedy(decision.preferences.detach())))
        yield 20 * error + anchor * dense, {"td": error.detach(), "confidence gain": gain}
