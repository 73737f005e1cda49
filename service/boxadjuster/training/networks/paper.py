"""BoxDQN as the paper describes it. The paper gives no layer sizes, so these are ours."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from boxadjuster.models.agent_contract import HISTORY
from boxadjuster.models.repository import Card
from boxadjuster.models.repository import Tensor as Spec
from boxadjuster.refinement.policies.grid import PIXEL_MOVES
from boxadjuster.refinement.policies.stepping import BLOCK_STEPS, PATCH
from boxadjuster.training.networks.layers import Transformer, convolution, resample, standardise, stem

_WIDTH = 64
_VIEW = (32, 64)
Q_SCALE = 0.1  # rewards are differences of confidence, so Q values are small
PATCH_INPUTS = {
    "patch": Spec(type="UINT8", dims=list(PATCH)),
    "quad": Spec(type="FP32", dims=[4, 2]),
    "to_patch": Spec(type="FP32", dims=[2, 2]),
}
PATH = Spec(type="FP32", dims=[BLOCK_STEPS, 4, 2])
_HISTORY = Spec(type="FP32", dims=[HISTORY - 1, 4, _WIDTH])
CARD = Card(
    name="paper",
    kind="agent",
    about="BoxDQN as published, for --policy paper",
    inputs={**PATCH_INPUTS, "history": _HISTORY},
    outputs={"path": PATH, "next_history": _HISTORY},
)


def _feature_map() -> nn.Sequential:
    """A 32 x 64 view to a 2 x 2 map: one cell for the surroundings of each vertex."""
    return nn.Sequential(
        stem(16),
        convolution(16, 32, 2),
        convolution(32, 48, 2),
        convolution(48, 48),
        convolution(48, _WIDTH, (2, 4), (2, 4), 0),
    )


class PaperDQN(nn.Module):
    moves: Tensor
    lattice: Tensor

    def __init__(self, foreground_only: bool = False) -> None:
        """`foreground_only` is the paper's ablation: it blanks the background and the coordinates."""
        super().__init__()
        self.context = 0.0 if foreground_only else 1.0
        self.background, self.foreground = _feature_map(), _feature_map()
        self.coordinates = nn.Linear(8, 4 * _WIDTH)
        self.fusion = Transformer(_WIDTH, tokens=8, kept=4)
        self.memory = Transformer(_WIDTH, tokens=4 * HISTORY, kept=4)
        self.head = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Flatten(), nn.Linear(4 * _WIDTH, len(PIXEL_MOVES)))
        rows, columns = ((torch.arange(n) + 0.5) / n for n in _VIEW)
        self.register_buffer("lattice", torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1), persistent=False)
        self.register_buffer("moves", torch.from_numpy(PIXEL_MOVES), persistent=False)

    def survey(self, patch: Tensor) -> tuple[Tensor, Tensor]:
        pixels = patch.float()[:, None]
        return pixels, self.background(standardise(functional.avg_pool2d(pixels, 2))).flatten(2).transpose(1, 2)

    def decide(
        self, survey: tuple[Tensor, Tensor], quad: Tensor, to_patch: Tensor, history: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The 16 Q values, and the next history. An all-zero history stands for this observation, four times."""
        pixels, background = survey
        corners = (quad[..., None] * to_patch[:, None]).sum(2)
        low, high = corners.amin(1)[:, None, None], corners.amax(1)[:, None, None]
        foreground = (
            self.foreground(standardise(resample(pixels, low + (high - low) * self.lattice))).flatten(2).transpose(1, 2)
        )
        place = self.coordinates(4 * corners.flatten(1)).reshape(-1, 4, _WIDTH)
        fused = self.fusion(torch.cat([foreground + self.context * place, self.context * background], 1))[
            :, None
        ].float()
        observations = torch.cat([fused, torch.where(history == 0, fused, history)], 1)
        return Q_SCALE * self.head(self.memory(observations.reshape(-1, 4 * HISTORY, _WIDTH))).float(), observations[
            :, :-1
        ]

    def forward(self, patch: Tensor, quad: Tensor, to_patch: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        survey, path = self.survey(patch), []
        for _ in range(BLOCK_STEPS):
            q, history = self.decide(survey, quad, to_patch, history)
            quad = quad + self.moves[q.argmax(1)]
            path.append(quad)
        return torch.stack(path, 1), history
