"""The default agent: BoxDQN with moves scaled to the text's height.

A box is its two ends, each a top and a bottom corner in that end's own coordinates (`views.end_frames`).
An action has four branches for each end (along, slant, top, bottom), so all vertices move in one step.
The network is a duelling one: Q(s, a) = value(s) + the mean of the branches' advantages, and Q(s, stop) = 0.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from boxadjuster.imaging.views import PIXELS_PER_HEIGHT, WINDOW
from boxadjuster.models.agent_contract import HISTORY, TOKEN
from boxadjuster.models.repository import Card
from boxadjuster.models.repository import Tensor as Spec
from boxadjuster.training.networks.layers import Transformer, convolution, resample, standardise, stem

MOVES = 32  # in each branch
_REACH = (2.0, 0.8, 0.7, 0.7)  # the longest move of each branch, in heights
_FOREGROUND = (32, 64)
SURROUNDINGS = (80, 192)  # in training: the pixels around an end, from which the windows of later steps are cut
_COLUMN = 96
CARD = Card(
    name="boxdqn",
    kind="agent",
    about="The default agent",
    inputs={
        "windows": Spec(type="UINT8", dims=[2, *WINDOW]),
        "origin": Spec(type="FP32", dims=[2, 2, 2]),
        "length": Spec(type="FP32", dims=[2]),
        "history": Spec(type="FP32", dims=[HISTORY - 1, 2, TOKEN]),
    },
    outputs={
        "path": Spec(type="FP32", dims=[1, 2, 2, 2]),
        "value": Spec(type="FP32", dims=[1]),
        "traits": Spec(type="FP32", dims=[1, 3]),
        "next_history": Spec(type="FP32", dims=[HISTORY - 1, 2, TOKEN]),
    },
)


class Decision(NamedTuple):
    preferences: Tensor  # [batch, end, branch, MOVES]: advantages, up to a scale and a shift
    value: Tensor  # [batch]: the gain that moving on is expected to bring
    opinions: Tensor  # [batch, 3] logits: on text, upside down, and the overlap that this move will reach
    history: Tensor  # [batch, HISTORY - 1, end, TOKEN]: fused observations, the newest first


class BoxDQN(nn.Module):
    moves: Tensor
    lattice: Tensor
    nearness: Tensor
    to_unit: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.background = nn.Sequential(
            stem(16),
            convolution(16, 32, 2),
            convolution(32, 48, (2, 1)),
            convolution(48, 48),
            convolution(48, 64, 2, (3, 2), 0),
            nn.Flatten(),
            nn.Linear(64 * 8, TOKEN),
        )
        self.foreground = nn.Sequential(
            stem(16),
            convolution(16, 32, 2),
            convolution(32, 48),
            convolution(48, 64, (2, 1)),
            convolution(64, 64),
            convolution(64, _COLUMN, 1, (4, 1), 0),
        )
        self.summary = nn.Sequential(convolution(_COLUMN, 64, 2, (1, 2), 0), nn.Flatten(), nn.Linear(64 * 8, TOKEN))
        self.coordinates = nn.Sequential(nn.Linear(10, TOKEN), nn.ReLU(), nn.Linear(TOKEN, TOKEN))
        self.fusion = Transformer(TOKEN, tokens=4, kept=2)
        self.memory = Transformer(TOKEN, tokens=2 * HISTORY, kept=2)
        self.norm = nn.LayerNorm(TOKEN)
        self.steer = nn.Linear(TOKEN, _COLUMN + MOVES)
        self.column_position = nn.Parameter(torch.zeros(1, _COLUMN, 1, MOVES // 2))
        self.along = nn.Sequential(convolution(_COLUMN, 64, 1, (1, 5), (0, 2)), nn.Conv2d(64, 2, (1, 3), 1, (0, 1)))
        self.across = nn.Linear(TOKEN, 3 * MOVES)
        self.judge = nn.Sequential(nn.Linear(2 * TOKEN, 64), nn.ReLU(), nn.Linear(64, 4))

        index = torch.arange(MOVES)
        moves = torch.tensor(_REACH)[:, None] * ((index + 0.5) * 2 / MOVES - 1)
        rows, columns = ((torch.arange(n) + 0.5 - n / 2) / PIXELS_PER_HEIGHT for n in WINDOW)
        lattice = torch.stack([*torch.meshgrid(columns, rows, indexing="xy"), torch.ones(WINDOW)], -1)
        nearness = torch.exp(-(((index[:, None] - index) / 3.5) ** 4))
        to_unit = 2 * PIXELS_PER_HEIGHT / torch.tensor(SURROUNDINGS[::-1])
        constants = {"moves": moves, "lattice": lattice.reshape(-1, 3), "nearness": nearness, "to_unit": to_unit}
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def look(self, windows: Tensor, origin: Tensor, length: Tensor, history: Tensor) -> Decision:
        """`origin`, the input box, is [batch, end, corner, xy] in the frames of `windows`; `length` is [batch, end]."""
        pixels, ends = windows.float().reshape(-1, 1, *WINDOW), at_rest(origin)
        background = self.background(standardise(functional.avg_pool2d(pixels, 2))).reshape(-1, 2, TOKEN)
        top, left = ((outer - inner) // 2 for outer, inner in zip(WINDOW, _FOREGROUND, strict=True))
        columns = self.foreground(standardise(pixels[:, :, top:-top, left:-left]))
        span = length.clamp(0.1, 30)[..., None]
        place = [(ends - origin).flatten(2).clamp(-4, 4), ends.flatten(2), torch.log(span), 1 / (span + 0.5)]
        foreground = self.summary(columns).reshape(-1, 2, TOKEN) + self.coordinates(torch.cat(place, -1))
        fused = self.fusion(torch.cat([foreground, background], 1))
        observations = torch.cat([fused[:, None].float(), history], 1)
        state = self.norm(self.memory(observations.reshape(-1, 2 * HISTORY, TOKEN)))

        steer = self.steer(state).reshape(-1, _COLUMN + MOVES)
        along = self.along(columns + steer[:, :_COLUMN, None, None] + self.column_position.to(columns.dtype))
        along = along.permute(0, 2, 3, 1).reshape(-1, MOVES) + steer[:, _COLUMN:]
        preferences = torch.cat([along.reshape(-1, 2, 1, MOVES), self.across(state).reshape(-1, 2, 3, MOVES)], 2)
        verdict = self.judge(state.flatten(1)).float()
        return Decision(preferences.float(), verdict[:, 0] * 0.2, verdict[:, 1:], observations[:, :-1])

    def decide(self, surroundings: Tensor, ends: Tensor, length: Tensor, history: Tensor) -> Decision:
        """For training: a look from `ends`, which are in the frames of the input box, like all else here."""
        with torch.autocast(ends.device.type, enabled=False):
            grid = self.lattice @ (_axes(ends).reshape(-1, 3, 2) * self.to_unit)
            windows = resample(surroundings.reshape(-1, 1, *SURROUNDINGS), grid.reshape(-1, *WINDOW, 2))
            span = (length - ends[..., 0].mean(2).sum(1, keepdim=True)) / _axes(ends)[..., 1, 1]
        return self.look(windows, _seen_from(ends, at_rest(ends)), span, history)

    def greedy(self, preferences: Tensor) -> Tensor:
        """The best move of each branch, in heights. Its neighbours weigh in, which gives moves between the steps."""
        with torch.autocast(preferences.device.type, enabled=False):
            weights = preferences.softmax(-1)
            weights = weights * self.nearness[(weights @ self.nearness**8).argmax(-1)]
            return (weights * self.moves).sum(-1) / weights.sum(-1)

    def forward(self, windows: Tensor, origin: Tensor, length: Tensor, history: Tensor) -> tuple[Tensor, ...]:
        """One step, as a path of that length: the ends after it, its value, the agent's opinions, and the history."""
        decision = self.look(windows, origin, length, history)
        ends = act(at_rest(origin), self.greedy(decision.preferences))
        return ends[:, None], decision.value[:, None], decision.opinions[:, None], decision.history


def at_rest(like: Tensor) -> Tensor:
    """Where a box's corners are in its own frames."""
    y = torch.arange(2, device=like.device) - 0.5
    return torch.zeros_like(like) + torch.stack([0 * y, y], 1)


def no_history(like: Tensor) -> Tensor:
    return like.new_zeros(len(like), HISTORY - 1, 2, TOKEN)


def _axes(ends: Tensor) -> Tensor:
    """[..., 3, 2]: the along and down vectors and the centre of each end as it now stands."""
    down = ends[..., 1, :] - ends[..., 0, :]
    along = torch.stack([down[..., 1], torch.zeros_like(down[..., 1])], -1)
    return torch.stack([along, down, ends.mean(-2)], -2)


def act(ends: Tensor, action: Tensor) -> Tensor:
    """Applies [batch, end, branch] moves. An end keeps at least a third of its height, so it cannot flip."""
    along, slant, top, bottom = action.unbind(-1)
    give = (top - bottom - 2 / 3).clamp(min=0) / 2
    x = torch.stack([along + slant / 2, along - slant / 2], -1)
    y = torch.stack([top - give - 0.5, bottom + give + 0.5], -1)
    axes = _axes(ends)
    return x[..., None] * axes[..., :1, :] + y[..., None] * axes[..., 1:2, :] + axes[..., 2:, :]


def _seen_from(ends: Tensor, other: Tensor) -> Tensor:
    """The corners of `other` in the frames that `ends` have as they now stand."""
    axes = _axes(ends)
    offset, height = other - axes[..., 2:, :], axes[..., 1:2, 1]
    y = offset[..., 1] / height
    return torch.stack([(offset[..., 0] - y * axes[..., 1:2, 0]) / height, y], -1)


def action_towards(ends: Tensor, goal: Tensor) -> Tensor:
    """The inverse of `act`."""
    x, y = _seen_from(ends, goal).unbind(-1)
    return torch.stack([x.mean(-1), x[..., 0] - x[..., 1], y[..., 0] + 0.5, y[..., 1] - 0.5], -1)


def overlap(ends: Tensor, goal: Tensor, length: Tensor) -> Tensor:
    """Close to the IoU of two boxes that are given in the same frames, and far cheaper."""

    def area(box: Tensor) -> Tensor:
        width = (length.mean(1) - box[..., 0].mean(2).sum(1)).clamp(min=1e-3)
        return width * (box[:, :, 1, 1] - box[:, :, 0, 1]).mean(1).clamp(min=1e-3)

    inner = torch.maximum(ends, goal)
    inner[..., 1, 1] = torch.minimum(ends, goal)[..., 1, 1]
    shared = area(inner)
    return (shared / (area(ends) + area(goal) - shared)).clamp(0, 1)
