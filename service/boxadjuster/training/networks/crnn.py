"""The recognizer: convolutions, a bidirectional LSTM and CTC."""

import torch
from torch import Tensor, nn

from boxadjuster.models.alphabet import ASCII_CHARSET, CHARSET
from boxadjuster.models.recognizer import outputs
from boxadjuster.models.repository import Card
from boxadjuster.models.repository import Tensor as Spec
from boxadjuster.training.networks.layers import Residual, convolution, standardise, stem

HEIGHT = 32
STRIDE = 4  # pixels of width for each frame
_RIVALS = 4  # classes for each frame


def _card(charset: list[str], compact: bool, about: str) -> Card:
    crops = {"crops": Spec(type="UINT8", dims=[HEIGHT, -1])}
    classes = {"charset": charset, "classes": len(charset), "compact": compact}
    return Card.model_validate(
        {"name": "crnn", "kind": "recognizer", "about": about, "inputs": crops, "outputs": outputs(_RIVALS), **classes}
    )


CARD = _card(ASCII_CHARSET, False, "A recognizer for printable ASCII")
FULL_CARD = _card(CHARSET, True, "The shipped recognizer, for Latin, Cyrillic and Greek")


class CRNN(nn.Module):
    """The small one, for ASCII, is the reference spotter's. The `full` one is shipped for refining."""

    def __init__(self, full: bool = False) -> None:
        super().__init__()
        self.card, first = FULL_CARD if full else CARD, 32 if full else 16
        self.features = nn.Sequential(
            stem(first),
            convolution(first, 48, 2),
            convolution(48, 64),
            convolution(64, 96, (2, 1)),
            convolution(96, 96),
            convolution(96, 128, (2, 1)),
            convolution(128, 192, kernel=(2, 3), padding=(0, 1)),
            *(Residual(192, (1, 3)) for _ in range(2 * full)),
        )
        self.context = nn.LSTM(192, 96, bidirectional=True)
        self.classify = nn.Linear(192, self.card.classes)

    def logits(self, crops: Tensor) -> Tensor:
        """[batch, 32, width] grey levels to [width / 4, batch, classes]."""
        columns = self.features(standardise(crops.float()[:, None]))[:, :, 0].permute(2, 0, 1)
        with torch.autocast(crops.device.type, enabled=False):
            context = self.context(columns.float())[0]
        logits: Tensor = self.classify(columns + context)
        return logits.float()

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Each frame's likeliest classes and their probabilities, as [batch, frames, rivals]."""
        probability, best = self.logits(crops).transpose(0, 1).softmax(-1).topk(_RIVALS)
        return best.int(), probability
