"""Q-learning for the default agent, on the recognition reward. The dense loss stays on, as an anchor."""

import random
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from boxadjuster.imaging import views
from boxadjuster.models.agent_contract import BLOCK_STEPS, STEP_COST
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.training.data.episodes import Block, Episode, observe
from boxadjuster.training.data.examples import Example
from boxadjuster.training.networks.boxdqn import BoxDQN, Decision, act, at_rest, overlap
from boxadjuster.training.run import mixed_precision
from boxadjuster.training.stages.dense import dense_loss
from boxadjuster.training.stages.replay import ReplayMemory, TargetNetwork, confidences

GAMMA = 0.5
EPSILON = 0.25  # for each branch
ADVANTAGE_SCALE = 0.015  # of reward, for each unit of preference
CONFIDENCE_WEIGHT = 0.5  # beside the gain in overlap, without which a box may cut off what is hard to read
_EPISODES = 16  # for each gradient step
_BATCH = 64


def q_value(decision: Decision, action: Tensor) -> Tensor:
    chosen = decision.preferences.gather(-1, action[..., None])[..., 0]
    return decision.value + ADVANTAGE_SCALE * (chosen - decision.preferences.amax(-1)).sum((1, 2))


def _decide(model: BoxDQN, block: Block, ends: Tensor) -> Decision:
    with mixed_precision(ends.device):
        return model.decide(model.survey(block.windows), ends, block.origin, block.length, block.history)


@torch.no_grad()
def _explore(model: BoxDQN, episodes: list[Episode], recognizers: Sequence[Recognizer], memory: ReplayMemory) -> float:
    """Plays a block of steps into the memory, and returns the mean gain in confidence."""
    device = model.moves.device
    block, frames = observe(episodes, device)
    labels = torch.tensor([(bool(e.example.text), e.upside_down) for e in episodes], device=device).float()

    def worth(ends: Tensor) -> tuple[Tensor, Tensor]:
        quads = views.from_frames(ends.cpu().numpy(), frames)
        confidence = (
            torch.from_numpy(confidences(recognizers, [e.example for e in episodes], quads)).to(device) * labels[:, 0]
        )
        return confidence, CONFIDENCE_WEIGHT * confidence + overlap(ends, block.goal, block.length) * labels[:, 0]

    ends = at_rest(block.origin)
    first, before = worth(ends)
    for _ in range(BLOCK_STEPS):
        decision = _decide(model, block, ends)
        tried = torch.distributions.Categorical(logits=decision.preferences / 1.5).sample()  # type: ignore[no-untyped-call]
        action = torch.where(torch.rand(tried.shape, device=device) < EPSILON, tried, decision.preferences.argmax(-1))
        moved = act(ends, model.moves[torch.arange(4), action])
        confidence, after = worth(moved)
        memory.add(*block, labels, ends, action, after - before, moved, decision.history)
        block, ends, before = block._replace(history=decision.history), moved, after
    return (confidence - first).mean().item()


def q_losses(
    model: BoxDQN, rng: random.Random, examples: Iterator[Example], recognizers: Sequence[Recognizer]
) -> Iterator[tuple[Tensor, dict[str, float]]]:
    memory, target = ReplayMemory(4096), TargetNetwork(model.eval(), period=50)  # eval: batch norm stays as it is
    while True:
        count = _EPISODES if len(memory) else 8 * _EPISODES
        gain = _explore(model, [Episode.begin(rng, next(examples)) for _ in range(count)], recognizers, memory)
        *state, labels, ends, action, reward, moved, history = memory.sample(_BATCH)
        block = Block(*state)
        with torch.no_grad():  # the agent may stop, which is worth nothing and costs nothing
            later = (_decide(target.get(), block._replace(history=history), moved).value - STEP_COST).clamp(min=0)
        decision = _decide(model, block, ends)
        # On no text, no move is better than another.
        q = torch.where(labels[:, 0] > 0, q_value(decision, action), decision.value)
        error = functional.smooth_l1_loss(q, reward + GAMMA * later, beta=0.2)
        yield (
            20 * error + dense_loss(model, decision, block, ends, labels),
            {"td": error.item(), "confidence gain": gain},
        )
