"""Runs refined labels through the training pipelines of MMOCR's DBNet and CRNN, and draws a batch of each.

python load_mmocr.py OUT/train IMAGES
"""
# mypy: disable-error-code="import-not-found, import-untyped"

import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import mmocr
from batch_picture import show_detection, show_recognition
from mmengine import Config
from mmengine.runner import Runner
from mmocr.registry import MODELS
from mmocr.utils import register_all_modules

CONFIGS = Path(mmocr.__file__).parent / ".mim" / "configs"


def batches(dataset: dict[str, Any]) -> Any:
    sampler = {"type": "DefaultSampler", "shuffle": False}
    return Runner.build_dataloader({"dataset": dataset, "batch_size": 3, "sampler": sampler})


def detection(folder: str, images: str) -> Iterator[tuple[Any, Any, Any]]:
    config = Config.fromfile(CONFIGS / "textdet/dbnet/_base_dbnet_resnet18_fpnc.py")
    dataset = {
        "type": "OCRDataset",
        "ann_file": f"{folder}/textspotting_train.json",
        "data_prefix": {"img_path": images},
    }
    loss = MODELS.build(config.model.det_head.module_loss)
    for batch in batches({**dataset, "pipeline": config.train_pipeline}):
        for sample in batch["data_samples"]:
            sample.set_metainfo({"batch_input_shape": sample.img_shape})
        target, counted, _, _ = loss.get_targets(batch["data_samples"])
        yield from zip((bgr.flip(0) for bgr in batch["inputs"]), target, counted, strict=True)


def recognition(dataset: dict[str, Any]) -> Iterator[tuple[Any, str]]:
    config = Config.fromfile(CONFIGS / "textrecog/crnn/_base_crnn_mini-vgg.py")
    if dataset["type"] == "RecogLMDBDataset":
        config.train_pipeline[0] = {"type": "LoadImageFromNDArray"}
    characters = CONFIGS.parent / "dicts/english_digits_symbols_space.txt"
    dictionary = {**config.dictionary, "dict_file": str(characters), "with_unknown": True}
    loss = MODELS.build({"type": "CTCModuleLoss", "dictionary": dictionary})
    for batch in batches({**dataset, "pipeline": config.train_pipeline}):
        for image, sample in zip(batch["inputs"], loss.get_targets(batch["data_samples"]), strict=True):
            yield image.flip(0), loss.dictionary.idx2str(sample.gt_text.indexes.tolist())


if __name__ == "__main__":
    if not importlib.util.find_spec("mmcv._ext"):  # mmcv-lite: MMOCR imports the compiled operators, but loads without
        sys.modules["mmcv._ext"] = MagicMock()
    register_all_modules()
    show_detection(detection(*sys.argv[1:3]), "detection.png")
    crops, parser = Path(sys.argv[1], "crops"), {"type": "LineStrParser", "separator": "\t"}
    listed = {"ann_file": str(crops / "rec_gt.txt"), "data_prefix": {"img_path": str(crops)}, "parser_cfg": parser}
    show_recognition(recognition({"type": "RecogTextDataset", **listed}), "recognition.png")
    if (crops / "lmdb").exists():
        show_recognition(recognition({"type": "RecogLMDBDataset", "ann_file": str(crops / "lmdb")}), "lmdb.png")
