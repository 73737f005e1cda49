"""The reference spotter: a detector and a recognizer, stored as two folders of weights."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import torch

from boxadjuster.adaptation.detector import COARSEST, Detector, offsets
from boxadjuster.adaptation.maps import to_boxes
from boxadjuster.adaptation.protocol import rgb
from boxadjuster.imaging.arrays import Image, Quad
from boxadjuster.imaging.decoding import Picture
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.models.repository import ModelError
from boxadjuster.training.export import WEIGHTS, load_weights, save_weights
from boxadjuster.training.networks import crnn
from boxadjuster.training.run import best_device, mixed_precision
from boxadjuster.training.torch_engine import TorchEngine
from boxadjuster_client import shapes
from boxadjuster_client.formats import Region

SHIPPED_SPOTTER = Path(__file__).with_name("source-spotter")
_PARTS = ("detector", "crnn")


def rescaled(quads: Quad, scale: float) -> Quad:
    return (quads + 0.5) * scale - 0.5


def shrink(picture: Picture, size: int) -> tuple[Image, float]:
    """The picture in RGB with its longer side at most `size`, and the scale."""
    scale = min(max(size / max(picture.width, picture.height), 1 / min(picture.width, picture.height)), 1)
    image = cv2.resize(picture.colour, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return rgb(image), scale


@dataclass
class Spotter:
    detector: Detector
    recognizer: crnn.CRNN

    @staticmethod
    def is_in(folder: Path) -> bool:
        return all((folder / part / WEIGHTS).exists() for part in _PARTS)

    @classmethod
    def digest(cls, folder: Path) -> str:
        """Also checks that the spotter loads."""
        cls.load(folder)
        return hashlib.sha256(b"".join((folder / part / WEIGHTS).read_bytes() for part in _PARTS)).hexdigest()

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not cls.is_in(folder):
            raise ModelError(f"{folder} is not a spotter: it needs detector/{WEIGHTS} and crnn/{WEIGHTS}")
        return cls(load_weights(Detector(), folder / "detector"), load_weights(crnn.CRNN(), folder / "crnn"))

    def save(self, folder: Path) -> None:
        save_weights(self.detector, folder / "detector")
        save_weights(self.recognizer, folder / "crnn")

    def spot(self, picture: Picture, size: int, threshold: float = 0) -> list[Region]:
        """By default every proposal, however faint. Those with a low score are only worth refining."""
        image, scale = shrink(picture, size)
        found = [(rescaled(quad, 1 / scale), score) for quad, score in self._detect(image) if score >= threshold]
        reader = Recognizer(TorchEngine([(crnn.CARD, self.recognizer)], best_device()), crnn.CARD.name)
        readings = reader.read([(picture.grey, quad) for quad, _ in found])
        return [
            Region(shapes.as_points(quad), reading.text, score=round(score, 3))
            for (quad, score), reading in zip(found, readings, strict=True)
        ]

    def _detect(self, image: Image) -> list[tuple[Quad, float]]:
        device, (below, right) = best_device(), (-side % COARSEST for side in image.shape[:2])
        padded = np.pad(image, ((0, below), (0, right), (0, 0)), constant_values=114)
        detector = self.detector.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        with torch.no_grad(), mixed_precision(device):
            maps = detector(torch.from_numpy(padded)[None].to(device))
        probability, corners = maps.logit[0].sigmoid().cpu().numpy(), maps.corners[0].cpu()
        return list(to_boxes(probability, lambda rows, columns: offsets(corners[rows, columns]).numpy()))
