"""RapidOCR as a spotter for `boxadjuster adapt`, which finetunes its PP-OCRv6 detector to find your words.

    pip install rapidocr==3.10.0 onnx2torch
    boxadjuster adapt IMAGES --out DIR --class rapidocr_spotter.py:RapidOcrSpotter

DIR/round-1/spotter/detector.onnx is the same graph with other weights: give it to RapidOCR as `Det.model_path`.
"""
# mypy: disable-error-code="import-not-found, import-untyped"

import math
import random
from collections import defaultdict
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnx2torch import convert
from rapidocr import RapidOCR
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from boxadjuster.adaptation.protocol import TrainingSet

RAPIDOCRS_OWN = Path(str(files("rapidocr"))) / "models" / "PP-OCRv6_det_small.onnx"
RATE = 5e-3  # of each tensor's own scale: with batch norm folded in, those differ too much for one absolute rate
BATCH = 4
GAP_WEIGHT = 6  # of the pixels between two words: the detector was taught to bridge them
STEEPNESS = 3  # RapidOCR scores a box by its mean probability, which must be high in a thin core too
HARD_NEGATIVES = 3  # for each pixel of a core


class RapidOcrSpotter:
    def __init__(self, weights: Path | None) -> None:
        """`weights` is a PP-OCR detector as an ONNX file, or a folder that `save` wrote. Default: RapidOCR's own."""
        settings = {
            "Global.log_level": "error",
            "EngineConfig.onnxruntime.intra_op_num_threads": torch.get_num_threads(),
        }
        path = weights / "detector.onnx" if weights and weights.is_dir() else weights or RAPIDOCRS_OWN
        self.graph, self.ocr = onnx.load(path), RapidOCR(params=settings | {"Det.model_path": str(path)})

    def spot(self, image: np.ndarray[Any, Any]) -> Any:
        return self.ocr(cv2.cvtColor(image, cv2.COLOR_RGB2BGR), return_word_box=True)

    def finetune(self, data: TrainingSet) -> None:
        network = to_torch(self.graph)
        tensors = initializers(self.graph, network)
        groups = [{"params": [t.requires_grad_()], "lr": RATE * t.detach().std().item()} for t in tensors.values()]
        optimizer = torch.optim.Adam(groups, betas=(0.9, 0.98))
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / 10, 1, 1.25 * (1 - step / data.steps))
        )
        pieces = data.pieces(self.ocr.cfg.Global.max_side_len)(random.Random(data.seed))
        cut = torch.tensor(self.ocr.cfg.Det.thresh).logit()  # even odds must lie here, or the boxes come out too fat
        for _ in trange(data.steps, desc="finetuning", disable=None):
            batch = list(islice(pieces, BATCH))
            bgr = torch.from_numpy(np.stack([piece.image[..., ::-1] for piece in batch])).permute(0, 3, 1, 2)
            maps = np.stack([targets(piece, self.ocr.cfg.Det.unclip_ratio) for piece in batch])
            optimizer.zero_grad()
            logits = (network(bgr / 127.5 - 1)[:, 0] - cut) / STEEPNESS
            loss(logits, *torch.from_numpy(maps).unbind(1)).backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(list(tensors.values()), 1, error_if_nonfinite=True)
            optimizer.step()
            schedule.step()
        for initializer in self.graph.graph.initializer:
            if (tensor := tensors.get(initializer.name)) is not None:
                initializer.CopyFrom(numpy_helper.from_array(tensor.detach().numpy(), initializer.name))

    def save(self, folder: Path) -> None:
        onnx.save(self.graph, folder / "detector.onnx")


def to_torch(graph: onnx.ModelProto) -> Any:
    """The network without its last sigmoid. onnx2torch needs `SAME_UPPER` spelt out, which at stride 1 is simple."""
    graph = onnx.load_from_string(graph.SerializeToString())
    graph.graph.node[-1].op_type = {"Sigmoid": "Identity"}[graph.graph.node[-1].op_type]
    for node in graph.graph.node:
        named = {attribute.name: attribute for attribute in node.attribute}
        if "auto_pad" in named and named["auto_pad"].s == b"SAME_UPPER":
            sides = named["kernel_shape"].ints
            pads = [(side - 1) // 2 for side in sides] + [side // 2 for side in sides]
            named["auto_pad"].CopyFrom(onnx.helper.make_attribute("pads", pads))
    return convert(graph).eval()


def initializers(graph: onnx.ModelProto, network: torch.nn.Module) -> dict[str, Tensor]:
    """The network's kernels and biases by their names in the graph. onnx2torch renames them, so values are matched."""
    names = defaultdict(list)
    for initializer in graph.graph.initializer:
        names[numpy_helper.to_array(initializer).tobytes()].append(initializer.name)
    tensors = [t for t in network.state_dict(keep_vars=True).values() if t.ndim == 4 and t.numel() > 1]
    return {found[0]: t for t in tensors if len(found := names[t.detach().numpy().tobytes()]) == 1}


def targets(piece: Any, unclip: float) -> np.ndarray[Any, Any]:
    """[2, height, width]: 1 in each word's core, and each pixel's weight in the loss."""
    core, ignored, near = np.zeros((3, *piece.image.shape[:2]), np.float32)
    for quad, ignore in zip(piece.quads, piece.ignored, strict=True):
        if quad.max(0).min() < 0 or quad.min(0).max() > len(core):
            continue
        centre, (width, height), angle = cv2.minAreaRect(quad)
        if ignore:
            fill(ignored, centre, (width, height), angle)
            continue
        # RapidOCR grows a core by unclip x its area / its perimeter. This is the inset which that undoes.
        a, b, c = 8 + 4 * unclip, (2 + 2 * unclip) * (width + height), unclip * width * height
        inset = (b - math.sqrt(b * b - 4 * a * c)) / (2 * a)
        short, long = (max(side - 2 * inset - 1, 2) for side in sorted((width, height)))  # filling adds the outline
        angle += 90 * (height > width)
        fill(core, centre, (long, short), angle)
        near += fill(np.zeros_like(near), centre, (long + 8 * inset, short), angle)
    gaps = (near > 1) & (core == 0)
    return np.stack([core, np.maximum(core, 1 - ignored) * np.where(gaps, np.float32(GAP_WEIGHT), 1)])


def fill(image: Any, centre: Any, size: tuple[float, float], angle: float) -> Any:
    return cv2.fillConvexPoly(image, (16 * cv2.boxPoints((centre, size, angle))).round().astype(np.int32), 1, shift=4)


def loss(logits: Tensor, core: Tensor, weight: Tensor) -> Tensor:
    """DBNet's losses on the probability map. The exported graph has no threshold map."""
    errors = functional.binary_cross_entropy_with_logits(logits, core, weight, reduction="none")
    count, negatives = max(int(core.sum()), 200), errors[core == 0]
    hardest = negatives.topk(min(HARD_NEGATIVES * count, len(negatives)), sorted=False).values
    probability = logits.sigmoid() * weight
    dice = 1 - (2 * (probability * core).sum() + 1) / (probability.sum() + core.sum() + 1)
    return (errors[core > 0].sum() + hardest.sum()) / ((1 + HARD_NEGATIVES) * count) + dice
