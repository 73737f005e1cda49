"""Runs refined labels through docTR's data sets and target builders, and draws a batch of each.

python load_doctr.py OUT/train
"""
# mypy: disable-error-code="import-not-found, import-untyped"

import sys
from collections.abc import Iterator
from typing import Any

from batch_picture import show_detection, show_recognition
from doctr import datasets, models, transforms
from torch.utils.data import DataLoader


def batches(dataset: Any) -> Any:
    return DataLoader(dataset, batch_size=3, collate_fn=dataset.collate_fn)


def detection(folder: str) -> Iterator[tuple[Any, Any, Any]]:
    resize = transforms.Resize((1024, 1024), preserve_aspect_ratio=True, symmetric_pad=True)
    dataset = datasets.DetectionDataset(f"{folder}/images", f"{folder}/labels.json", True, sample_transforms=resize)
    model = models.db_mobilenet_v3_large(pretrained=False, pretrained_backbone=False)
    for images, boxes in batches(dataset):
        target, counted, _, _ = model.build_target(boxes, (1, 1024, 1024))
        yield from zip(images, target[:, 0], counted[:, 0], strict=True)


def recognition(folder: str) -> Iterator[tuple[Any, str]]:
    resize = transforms.Resize((32, 128), preserve_aspect_ratio=True)
    dataset = datasets.RecognitionDataset(f"{folder}/images", f"{folder}/labels.json", img_transforms=resize)
    model = models.crnn_mobilenet_v3_small(pretrained=False, pretrained_backbone=False)
    for images, texts in batches(dataset):
        for image, codes, length in zip(images, *model.build_target(texts), strict=True):
            yield image, "".join(model.vocab[code] for code in codes[:length])


if __name__ == "__main__":
    show_detection(detection(sys.argv[1]), "detection.png")
    show_recognition(recognition(f"{sys.argv[1]}/crops"), "recognition.png")
