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
        pairs = [
            (w, velocity) for w, velocity in zip(self._matrices, self._velocities, strict=True) if w.grad is not None
        ]
        # A GPU waits for Python unless it gets all matrices at once, and a CPU would waste its time on their padding.
        for group in [pairs] if pairs and pairs[0][0].is_cuda else [[pair] for pair in pairs]:
            _muon([weight for weight, _ in group], [velocity for _, velocity in group], rate)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._model.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"velocities": self._velocities, "adam": self._adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._velocities = state["velocities"]
        self._adam.load_state_dict(state["adam"])


def has_fast_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" or bool(torch.cpu._is_avx512_bf16_supported())


def _muon(weights: list[Tensor], velocities: list[Tensor], rate: float) -> None:
    gradients = [weight.grad for weight in weights if weight.grad is not None]
    torch._foreach_lerp_(velocities, gradients, 1 - _MOMENTUM)
    torch._foreach_lerp_(gradients, velocities, _MOMENTUM)
    shapes = [sorted((len(weight), weight[0].numel())) for weight in weights]
    stack = weights[0].new_zeros(len(weights), *map(max, zip(*shapes, strict=True)))

    places = (layer[:rows, :columns] for layer, (rows, columns) in zip(stack, shapes, strict=True))
    updates = [(p if len(p) == len(w) else p.T).view(w.shape) for p, w in zip(places, weights, strict=True)]
    torch._foreach_copy_(updates, gradients)
    stack.copy_(_orthogonalise(stack))
    torch._foreach_mul_(weights, 1 - rate * _DECAY)
    for weight, update, (_, longer) in zip(weights, updates, shapes, strict=True):
        weight.add_(update, alpha=-rate * 0.2 * longer**0.5)


def _orthogonalise(stack: Tensor) -> Tensor:
    """Newton-Schulz iteration, with the coefficients of Jordan et al. (2024)."""
    x: Tensor = stack / (stack.norm(dim=(1, 2), keepdim=True) + 1e-7)
    x = x.bfloat16() if has_fast_bfloat16(x.device) else x
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
