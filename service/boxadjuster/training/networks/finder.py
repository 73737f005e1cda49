"""The finder: a small U-shaped network over a grey picture, sized for int8 on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from boxadjuster.models.finder import CORNER_CELL
from boxadjuster.models.repository import Card
from boxadjuster.models.repository import Tensor as Spec
from boxadjuster.training.networks.layers import Residual, convolution

CARD = Card(
    name="finder",
    kind="finder",
    about="Finds the words of a whole image",
    max_batch_size=1,
    inputs={"image": Spec(type="UINT8", dims=[-1, -1])},
    outputs={"cores": Spec(type="UINT8", dims=[-1, -1]), "corners": Spec(type="FP32", dims=[-1, -1, 8])},
)


# These two are `pixel_unshuffle` and `interpolate`, written as copies of whole runs of channels.
# ONNX Runtime would otherwise move single bytes, for a sixth of the network's time.
def _in_cells(image: Tensor) -> Tensor:
    batch, height, _ = image.shape
    cells = image.reshape(batch * (height // CORNER_CELL), CORNER_CELL, -1, CORNER_CELL).transpose(1, 2)
    return cells.reshape(batch, height // CORNER_CELL, -1, CORNER_CELL**2).permute(0, 3, 1, 2)


def _doubled(features: Tensor) -> Tensor:
    batch, channels, height, _ = features.shape
    pixels = features.permute(0, 2, 3, 1)
    rows = torch.cat([pixels, pixels], 3).reshape(batch, height, -1)
    return torch.cat([rows, rows], 2).reshape(batch, 2 * height, -1, channels).permute(0, 3, 1, 2)


class Finder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                convolution(CORNER_CELL**2, 32),
                nn.Sequential(convolution(32, 64, 2), convolution(64, 64)),
                nn.Sequential(convolution(64, 96, 2), Residual(96)),
                nn.Sequential(convolution(96, 128, 2), Residual(128)),
            ]
        )
        self.narrow = nn.ModuleList([convolution(128, 96, 1, 1, 0), convolution(96, 64, 1, 1, 0), convolution(64, 32)])
        self.fuse = convolution(32, 32)
        self.head = nn.Conv2d(32, 4, 1)
        self.point = nn.Conv2d(32, 8, 1)

    def maps(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """[batch, height, width] grey levels to the cores' logits at half size, and [batch, 8] corners at a quarter."""
        features, levels = (_in_cells(image).float() - 128) / 64, []
        for stage in self.down:
            levels.append(features := stage(features))
        for narrow, level in zip(self.narrow, levels[-2::-1], strict=True):
            features = level + _doubled(narrow(features))
        features = self.fuse(features)
        return functional.pixel_shuffle(self.head(features).float(), 2)[:, 0] - 4, self.point(features).float()

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        logits, corners = self.maps(image)
        return (255 * logits.sigmoid()).to(torch.uint8), corners.permute(0, 2, 3, 1)
