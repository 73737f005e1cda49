"""Q-learning for the default agent: a move's value becomes its dense one plus the recognition reward.

The reward is that of the box which a move reaches, so nothing is carried over from later steps. Several moves are
tried from each state and compared with one another, since words differ far more than the boxes of one word do.
"""

import math
import random
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from boxadjuster.imaging import Picture, views
from boxadjuster.models.recognizer import Recognizer, Word, recognition_rewards
from boxadjuster.refinement.workers import default_threads
from boxadjuster.training.data.episodes import Episodes, begin
from boxadjuster.training.data.examples import Example
from boxadjuster.training.networks.boxdqn import BoxDQN, Decision, act, at_rest, no_history
from boxadjuster.training.run import Step, mixed_precision
from boxadjuster.training.stages.dense import dense_loss
from boxadjuster.training.stages.replay import ReplayMemory

_ADVANTAGE_SCALE = 0.015  # of reward, for each unit of preference
_TEMPER = 1 / 3  # the power of a likelihood that counts, so that the boxes of a misread word still differ
_SPREAD = (0.16, 0.1, 0.09, 0.09)  # heights, of the tried moves around the best one
_TRIED = 6
_SECOND_LOOKS = 0.3
_NEW = 6  # states for each gradient step
_BATCH = 32
_WEIGHT = 300  # against the dense loss, which holds the moves that are never tried


def q_losses(
    model: BoxDQN, dense: BoxDQN, rng: random.Random, examples: Iterator[Example], recognizers: Sequence[Recognizer]
) -> Iterator[Step]:
    """`dense` is the agent as it was. Only the layers that choose moves learn, so what the scoring reads stays."""
    dense.eval().to(model.moves.device)
    model.eval().requires_grad_(False)
    for head in (model.steer, model.along, model.across):
        head.requires_grad_(True)
    memory = ReplayMemory(2048)
    while True:
        new = list(islice(examples, _NEW if len(memory) else _BATCH))
        reward = _explore(model, dense, rng, new, recognizers, memory)
        *fields, ends, history, actions, values = memory.sample(_BATCH)
        episodes = Episodes(*fields)
        decision = _decide(model, episodes, ends, history)
        errors = _advantages(decision, actions) - values
        error = (errors - errors.mean(1, keepdim=True)).square().mean()
        anchor = dense_loss(model, decision, episodes, ends, act(ends, model.greedy(decision.preferences.detach())))
        yield _WEIGHT * error + anchor, {"error": error.detach(), "reward": reward}


def _advantages(decision: Decision, actions: Tensor) -> Tensor:
    """Of [batch, tried, end, branch] moves."""
    return _ADVANTAGE_SCALE * decision.preferences.gather(-1, actions.permute(0, 2, 3, 1)).sum((1, 2))


def _decide(model: BoxDQN, episodes: Episodes, ends: Tensor, history: Tensor) -> Decision:
    with mixed_precision(ends.device):
        return model.decide(episodes.surroundings, ends, episodes.length, history)


@torch.no_grad()
def _explore(
    model: BoxDQN,
    dense: BoxDQN,
    rng: random.Random,
    examples: list[Example],
    recognizers: Sequence[Recognizer],
    memory: ReplayMemory,
) -> float:
    """Adds a state on each example to the memory, with some moves and their values. Returns their mean reward."""
    device, (parts, frames) = model.moves.device, begin(rng, examples, upside_down=0)
    episodes = Episodes(*(torch.as_tensor(part, device=device) for part in parts))
    ends, history = at_rest(episodes.goal), no_history(episodes.goal)
    decision = _decide(model, episodes, ends, history)
    if rng.random() < _SECOND_LOOKS:
        ends, history = act(ends, model.greedy(decision.preferences)), decision.history
        decision = _decide(model, episodes, ends, history)
    noise = torch.randn(len(examples), _TRIED // 2, 2, 4, device=device) * ends.new_tensor(_SPREAD)
    wanted = model.greedy(decision.preferences)[:, None] + torch.cat([noise, -noise], 1)
    actions = (wanted[..., None] - model.moves).abs().argmin(-1)
    reached = act(ends[:, None], model.moves[torch.arange(4), actions])
    tried = zip(examples, views.from_frames(reached.cpu().numpy(), frames[:, None]), strict=True)
    words = [Word(Picture(example.image), quad, example.text) for example, quads in tried for quad in quads]
    with ThreadPoolExecutor(threads := min(default_threads(), len(examples))) as pool:
        step = math.ceil(len(examples) / threads) * _TRIED
        shares = pool.map(
            partial(recognition_rewards, recognizers), (words[at : at + step] for at in range(0, len(words), step))
        )
    rewards = np.exp(_TEMPER * np.concatenate(list(shares))).reshape(-1, _TRIED)
    values = _advantages(_decide(dense, episodes, ends, history), actions) + ends.new_tensor(rewards)
    memory.add(*episodes, ends, history, actions, values)
    return float(rewards.mean())
