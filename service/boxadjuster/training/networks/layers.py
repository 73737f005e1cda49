"""Building blocks that the networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

Pair = int | tuple[int, int]


def convolution(inputs: int, outputs: int, stride: Pair = 1, kernel: Pair = 3, padding: Pair = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


class Residual(nn.Module):
    """Two convolutions around a skip."""

    def __init__(self, width: int, kernel: tuple[int, int] = (3, 3)) -> None:
        super().__init__()
        padding = kernel[0] // 2, kernel[1] // 2
        self.body = nn.Sequential(*(convolution(width, width, 1, kernel, padding) for _ in range(2)))

    def forward(self, features: Tensor) -> Tensor:
        added: Tensor = features + self.body(features)
        return added


def stem(outputs: int) -> nn.Sequential:
    """Halves a grey image. It has no batch norm, which at this resolution costs more than the convolution."""
    return nn.Sequential(nn.Conv2d(1, outputs, 4, 2, 1), nn.ReLU(inplace=True))


def standardise(pixels: Tensor) -> Tensor:
    """Gives each [1, height, width] image zero mean and unit contrast; a flat one becomes zeros."""
    centred = pixels - pixels.mean((2, 3), keepdim=True)
    return centred / torch.sqrt((centred * centred).mean((2, 3), keepdim=True) + 4)


def resample(image: Tensor, grid: Tensor) -> Tensor:
    """Bilinear samples at [batch, height, width, xy] places, from -1 to 1. CUDA does this only in float32."""
    with torch.autocast(image.device.type, enabled=False):
        return functional.grid_sample(image.float(), grid, "bilinear", "border", align_corners=False)


class Transformer(nn.Module):
    """A pre-norm encoder layer over a fixed number of tokens, which returns only the first `kept` of them."""

    def __init__(self, width: int, tokens: int, kept: int, heads: int = 4) -> None:
        super().__init__()
        self.width, self.tokens, self.kept, self.heads = width, tokens, kept, heads
        self.position = nn.Parameter(torch.randn(1, tokens, width) * 0.1)
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.position
        normed, depth = self.norm(tokens), self.width // self.heads
        query = self.query(normed[:, : self.kept]).reshape(-1, self.kept, self.heads, depth).transpose(1, 2)
        key = self.key(normed).reshape(-1, self.tokens, self.heads, depth).permute(0, 2, 3, 1)
        value = self.value(normed).reshape(-1, self.tokens, self.heads, depth).transpose(1, 2)
        with torch.autocast(tokens.device.type, enabled=False):  # tiny bfloat16 products are slow on a CPU
            attended = (query.float() @ key.float() / depth**0.5).softmax(-1) @ value.float()
        kept = tokens[:, : self.kept] + self.mix(attended.transpose(1, 2).reshape(-1, self.kept, self.width))
        fed: Tensor = kept + self.feed(kept)
        return fed
