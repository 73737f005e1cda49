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
        features, levels = functional.pixel_unshuffle((image.float()[:, None] - 128) / 64, CORNER_CELL), []
        for stage in self.down:
            levels.append(features := stage(features))
        for narrow, level in zip(self.narrow, levels[-2::-1], strict=True):
            features = level + functional.interpolate(narrow(features), scale_factor=2)
        features = self.fuse(features)
        return functional.pixel_shuffle(self.head(features).float(), 2)[:, 0] - 4, self.point(features).float()

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        logits, corners = self.maps(image)
        return (255 * logits.sigmoid()).to(torch.uint8), corners.permute(0, 2, 3, 1)
