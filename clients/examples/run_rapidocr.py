"""Saves RapidOCR's result for each image of a folder, which its own command only prints.

python run_rapidocr.py IMAGES BOXES
"""
# mypy: disable-error-code="import-not-found, import-untyped"

import json
import sys
from pathlib import Path

from rapidocr import RapidOCR

SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}


def main(images: Path, boxes: Path) -> None:
    """Images that have a result already are skipped."""
    ocr = RapidOCR(params={"Global.log_level": "error", "Global.text_score": 0.2})
    for image in sorted(path for path in images.rglob("[!.]*") if path.suffix.lower() in SUFFIXES):
        if not (result := boxes / f"{image.relative_to(images)}.json").exists():
            result.parent.mkdir(parents=True, exist_ok=True)
            result.write_text(json.dumps(ocr(image).to_json() or []))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
