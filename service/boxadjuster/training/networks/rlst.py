"""RLST's Progressive Attention Network: from a context's features at seven scales, the reward of 12 moves."""

import torch
from torch import Tensor, nn

from boxadjuster.models.repository import Card
from boxadjuster.models.repository import Tensor as Spec
from boxadjuster.refinement.policies.stepping import BLOCK_STEPS
from boxadjuster.training.networks.layers import convolution, resample, standardise, stem
from boxadjuster.training.networks.paper import PATCH_INPUTS, PATH

ACTIONS = ("up", "down", "left", "right", "rr", "rl", "awi", "awd", "ahi", "ahd", "su", "sd")
REWARD_SCALE = 0.05  # of IoU, for each unit of output
_SCALES = (-0.3, -0.15, 0, 0.15, 0.3, 0.5, 0.7)  # of the auxiliaries: the margin on each side, in heights
_BINS = (3, 8)
_CHANNELS = 16
CARD = Card(
    name="rlst",
    kind="agent",
    about="RLST's refiner, for --policy rlst",
    inputs=PATCH_INPUTS,
    outputs={"path": PATH, "gains": Spec(type="FP32", dims=[BLOCK_STEPS])},
)


def _axes(quad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """[batch, 2] vectors one height long, along and down the box, and its [batch, 1] length in heights."""
    along, down = (
        (quad[:, 1] + quad[:, 2] - quad[:, 0] - quad[:, 3]) / 2,
        (quad[:, 2] + quad[:, 3] - quad[:, 0] - quad[:, 1]) / 2,
    )
    length = torch.sqrt(((along * along).sum(1, keepdim=True) + 1e-6) / ((down * down).sum(1, keepdim=True) + 1e-6))
    return along / length, down, length


class ProgressiveAttention(nn.Module):
    bins: Tensor
    pushes: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.context = nn.Sequential(stem(16), convolution(16, 32, 2), convolution(32, 32), convolution(32, _CHANNELS))
        pooled = len(_SCALES) * _BINS[0] * _BINS[1] * _CHANNELS
        self.head = nn.Sequential(
            nn.Flatten(), nn.Linear(pooled, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 12)
        )
        rows, columns = (torch.linspace(-0.5, 0.5, n) for n in _BINS)
        cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).reshape(1, -1, 2)
        margins = 2 * torch.tensor(_SCALES)[:, None, None]
        # For each scale and bin: its place along the box's length, then along and down in heights.
        bins = torch.cat(
            [cells[..., :1].expand(len(_SCALES), -1, 1), cells * margins + cells * torch.tensor([0, 1])], -1
        )
        x, y, zero, one = torch.tensor([-1.0, 1, 1, -1]), torch.tensor([-1.0, -1, 1, 1]), torch.zeros(4), torch.ones(4)
        pairs = [
            (zero, -0.06 * one),
            (-0.1 * one, zero),
            (zero, 0.05 * x),
            (0.1 * x, zero),
            (zero, 0.04 * y),
            (0.06 * x, 0.03 * y),
        ]
        pushes = torch.stack([sign * torch.stack(pair, 1) for pair in pairs for sign in (1, -1)])
        self.register_buffer("bins", bins, persistent=False)
        self.register_buffer("pushes", pushes, persistent=False)

    def survey(self, patch: Tensor) -> Tensor:
        features: Tensor = self.context(standardise(patch.float()[:, None]))
        return features

    def rewards(self, features: Tensor, quad: Tensor, to_patch: Tensor) -> Tensor:
        """RoI align of the attention and its auxiliaries, then [batch, 12] rewards."""
        with torch.autocast(quad.device.type, enabled=False):
            along, down, length = _axes(quad)
            places = self.bins @ torch.stack([along * length, along, down], 1)[:, None] + quad.mean(1)[:, None, None]
            grid = places @ to_patch[:, None]
        rewards: Tensor = self.head(resample(features, grid))
        return rewards.float()

    def outcomes(self, quad: Tensor) -> Tensor:
        """[batch, 12, 4, 2]: the box after each action."""
        along, down, _ = _axes(quad)
        return quad[:, None] + self.pushes @ torch.stack([along, down], 1)[:, None]

    def forward(self, patch: Tensor, quad: Tensor, to_patch: Tensor) -> tuple[Tensor, Tensor]:
        features, path, gains = self.survey(patch), [], []
        for _ in range(BLOCK_STEPS):
            gain, action = self.rewards(features, quad, to_patch).max(1)
            along, down, _ = _axes(quad)
            quad = quad + self.pushes[action] @ torch.stack([along, down], 1)
            path.append(quad)
            gains.append(gain)
        return torch.stack(path, 1), torch.stack(gains, 1)
