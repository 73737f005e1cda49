"""Runs refined labels through PaddleOCR's data loaders and label transforms, and draws a batch of each.

    python load_paddleocr.py OUT/train IMAGES

It needs paddleocr 2.x, whose package has the training code, or a clone's `ppocr` on PYTHONPATH.
"""
# mypy: disable-error-code="import-not-found, import-untyped"

import importlib.util
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from batch_picture import show_detection, show_recognition

if package := importlib.util.find_spec("paddleocr"):
    sys.path += package.submodule_search_locations or []

from ppocr import data


def batches(dataset: dict[str, Any], transforms: dict[str, Any], keys: list[str]) -> Any:
    steps = {"DecodeImage": {"img_mode": "BGR"}, **transforms, "KeepKeys": {"keep_keys": keys}}
    loader = {"shuffle": False, "drop_last": False, "batch_size_per_card": 3, "num_workers": 0}
    train = {"dataset": {**dataset, "transforms": [{name: steps[name]} for name in steps]}, "loader": loader}
    return data.build_dataloader({"Global": {}, "Train": train}, "Train", None, logging.getLogger())


def detection(folder: str, images: str) -> Iterator[tuple[Any, Any, Any]]:
    dataset = {"name": "SimpleDataSet", "data_dir": images, "label_file_list": [f"{folder}/Label.txt"]}
    transforms = {
        "DetLabelEncode": None,
        "EastRandomCropData": {"size": [960, 960], "max_tries": 50, "keep_ratio": True},
        "MakeBorderMap": {"shrink_ratio": 0.4},
        "MakeShrinkMap": {"shrink_ratio": 0.4, "min_text_size": 8},
        "ToCHWImage": None,
    }
    for pixels, target, counted in batches(dataset, transforms, ["image", "shrink_map", "shrink_mask"]):
        yield from zip(pixels.numpy()[:, ::-1], target.numpy(), counted.numpy(), strict=True)


def recognition(dataset: dict[str, Any]) -> Iterator[tuple[Any, str]]:
    dictionary = Path(data.__file__).parents[1] / "utils" / "en_dict.txt"
    encoding = {"max_text_length": 25, "character_dict_path": str(dictionary), "use_space_char": True}
    characters = data.imaug.CTCLabelEncode(**encoding).character
    transforms = {"CTCLabelEncode": encoding, "RecResizeImg": {"image_shape": [3, 32, 192]}}
    for batch in batches(dataset, transforms, ["image", "label", "length"]):
        for image, codes, length in zip(*(part.numpy() for part in batch), strict=True):
            yield image[::-1], "".join(characters[code] for code in codes[:length])


if __name__ == "__main__":
    show_detection(detection(*sys.argv[1:3]), "detection.png")
    crops = Path(sys.argv[1], "crops")
    listed = {"name": "SimpleDataSet", "data_dir": str(crops), "label_file_list": [str(crops / "rec_gt.txt")]}
    show_recognition(recognition(listed), "recognition.png")
    if (crops / "lmdb").exists():
        show_recognition(recognition({"name": "LMDBDataSet", "data_dir": str(crops / "lmdb")}), "lmdb.png")
