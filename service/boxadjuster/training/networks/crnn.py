"""The shipped recognizer: convolutions, a bidirectional LSTM and CTC."""

from torch import Tensor, nn

from boxadjuster.models.alphabet import CHARSET
from boxadjuster.models.recognizer import OUTPUTS
from boxadjuster.models.repository import Card
from boxadjuster.models.repository import Tensor as Spec
from boxadjuster.training.networks.layers import convolution, standardise, stem

HEIGHT = 32
STRIDE = 4  # pixels of width for each frame
CARD = Card(
    name="crnn",
    kind="recognizer",
    about="The shipped recognizer, for printable ASCII",
    inputs={"crops": Spec(type="UINT8", dims=[HEIGHT, -1])},
    outputs=OUTPUTS,
    charset=CHARSET,
    classes=len(CHARSET),
)


class CRNN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            stem(16),
            convolution(16, 48, 2),
            convolution(48, 64),
            convolution(64, 96, (2, 1)),
            convolution(96, 96),
            convolution(96, 128, (2, 1)),
            convolution(128, 192, kernel=(2, 3), padding=(0, 1)),
        )
        self.context = nn.LSTM(192, 96, bidirectional=True)
        self.classify = nn.Linear(192, len(CHARSET))

    def logits(self, crops: Tensor) -> Tensor:
        """[batch, 32, width] grey levels to [width / 4, batch, classes]."""
        columns = self.features(standardise(crops.float()[:, None]))[:, :, 0].permute(2, 0, 1)
        logits: Tensor = self.classify(columns + self.context(columns)[0])
        return logits.float()

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Each frame's two likeliest classes and their probabilities, as [batch, frames, 2]."""
        probability, best = self.logits(crops).transpose(0, 1).softmax(-1).topk(2)
        return best.int(), probability
