"""Muon for weight matrices and convolution kernels, AdamW for the rest.

On these small networks Muon needs far fewer samples than AdamW alone. torch's own takes only 2-D weights.
"""

from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.93
_DECAY = 0.04


class Optimizer:
    def __init__(self, model: nn.Module) -> None:
        self._matrices: list[nn.Parameter] = []
        others: list[nn.Parameter] = []
        for weight in model.parameters():
            (self._matrices if min(len(weight), weight[0].numel()) > 16 else others).append(weight)
        self._velocities = [torch.zeros_like(weight) for weight in self._matrices]
        self._adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True)
        self._model = model

    @torch.no_grad()
    def step(self, rate: float) -> None:
        nn.utils.clip_grad_norm_(self._model.parameters(), 5, foreach=True)
        for weight, velocity in zip(self._matrices, self._velocities, strict=True):
            if weight.grad is not None:
                velocity.lerp_(weight.grad, 1 - _MOMENTUM)
                update = _orthogonalise(weight.grad.lerp(velocity, _MOMENTUM).flatten(1))
                weight.mul_(1 - rate * _DECAY).add_(
                    update.reshape(weight.shape), alpha=-rate * 0.2 * max(update.shape) ** 0.5
                )
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._model.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"velocities": self._velocities, "adam": self._adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._velocities = state["velocities"]
        self._adam.load_state_dict(state["adam"])


def has_fast_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz iteration, with the coefficients of Jordan et al. (2024)."""
    tall = matrix.shape[0] > matrix.shape[1]
    x: Tensor = (matrix.T if tall else matrix) / (matrix.norm() + 1e-7)
    x = x.bfloat16() if has_fast_bfloat16(x.device) else x
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x.T if tall else x).float()
