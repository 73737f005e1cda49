"""The reference detector: DBNet on the first three stages of ResNet-18.

Beside DBNet's probability and threshold maps, each cell points to its word's corners. That takes the place of
DBNet's fixed margin around a turned rectangle, which cannot follow perspective.
"""

from typing import NamedTuple

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from boxadjuster.training.networks.layers import convolution

BACKBONE = "timm/resnet18.a1_in1k"
CELL = 2  # pixels to a cell of the maps
COARSEST = 16  # an input's sides are multiples of this
_WIDTH = 64


class Maps(NamedTuple):
    logit: Tensor  # [batch, rows, columns]: the cell is in the core of a word
    threshold: Tensor
    corners: Tensor  # [batch, rows, columns, 8], for `offsets`


def offsets(corners: Tensor) -> Tensor:
    """[..., 8] outputs as [..., 4, 2] pixels from the cell's centre."""
    return 6 * torch.unflatten(corners.float().clamp(-6, 6).sinh(), -1, (4, 2))


class _Block(nn.Module):
    """Its parts have the names that pretrained ResNets give them."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = convolution(inputs, outputs, stride, 1, 0)[:2] if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu_(self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())) + self.downsample(x))


class _Backbone(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False).requires_grad_(False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(_Block(inputs, outputs), _Block(outputs, outputs))
            for inputs, outputs in ((64, 64), (64, 128), (128, 256))
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # Pooling first leaves the batch norm a quarter of the work.
        fine = self.layer1(self.bn1(functional.max_pool2d(self.conv1(pixels), 3, 2, 1)).relu_())
        middle = self.layer2(fine)
        return fine, middle, self.layer3(middle)


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = _Backbone()
        self.laterals = nn.ModuleList(convolution(inputs, _WIDTH, 1, 1, 0) for inputs in (256, 128, 64))
        self.fusions = nn.ModuleList(convolution(_WIDTH, _WIDTH) for _ in range(2))
        self.head = nn.Conv2d(_WIDTH, CELL * CELL * 10, 1)

    def pretrained(self) -> "Detector":
        """Takes the backbone from the hub, with kernels scaled to suit the optimizer. Batch norm undoes the scale."""
        saved = load_file(hf_hub_download(BACKBONE, "model.safetensors"))
        weights = {name: saved[name] for name in self.backbone.state_dict()}
        self.backbone.load_state_dict({name: 0.05 * w / w.std() if w.ndim == 4 else w for name, w in weights.items()})
        return self

    def forward(self, images: Tensor) -> Maps:
        """From [batch, height, width, RGB] bytes."""
        levels = self.backbone((images.permute(0, 3, 1, 2) - 114.0) / 58)
        fused, *finer = (lateral(level) for lateral, level in zip(self.laterals, levels[::-1], strict=True))
        for fuse, level in zip(self.fusions, finer, strict=True):
            fused = fuse(level + functional.interpolate(fused, scale_factor=2))
        blocks = self.head(fused).permute(0, 2, 3, 1).unflatten(3, (CELL, CELL, 10))
        cells = blocks.transpose(2, 3).flatten(3, 4).flatten(1, 2)
        return Maps(cells[..., 0].float() - 3, cells[..., 1].float().sigmoid(), cells[..., 2:])
