"""The reference spotter, as `adapt` takes any other."""

from pathlib import Path

from boxadjuster.adaptation.finetune import finetune_detector, finetune_recognizer
from boxadjuster.adaptation.protocol import TrainingSet
from boxadjuster.adaptation.spotter import SHIPPED_SPOTTER, Spotter
from boxadjuster.imaging.arrays import Image
from boxadjuster.imaging.decoding import Picture
from boxadjuster_client import Box


class ReferenceSpotter:
    def __init__(self, weights: Path | None, size: int) -> None:
        self.networks, self.size = Spotter.load(weights or SHIPPED_SPOTTER), size

    def spot(self, image: Image) -> list[Box]:
        words = self.networks.spot(Picture(image), self.size)
        return [Box(points=word.points, text=word.text, score=word.score) for word in words]

    def finetune(self, data: TrainingSet) -> None:
        finetune_detector(self.networks.detector, data, self.size)
        finetune_recognizer(self.networks.recognizer, data)

    def save(self, folder: Path) -> None:
        self.networks.save(folder)
