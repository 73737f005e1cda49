"""Word crops with reliable text, for finetuning a recognizer."""

import json
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from boxadjuster.imaging import views
from boxadjuster.imaging.decoding import Picture, decode
from boxadjuster.imaging.geometry import size
from boxadjuster.imaging.rectified import UnusableBoxError, rectify
from boxadjuster.jobs.log import read_log
from boxadjuster_client import Box
from boxadjuster_client.files import replacing
from boxadjuster_client.store import Record


def logged_pictures(log: Path, images: Path) -> Iterator[tuple[Record, Picture]]:
    for record in read_log(log):
        if record.result.boxes and (images / record.image).exists():
            yield record, decode((images / record.image).read_bytes(), record.options.pixels == "displayed")


def write_crops(log: Path, images: Path, folder: Path) -> int:
    """Writes images/, with rec_gt.txt for PaddleOCR and MMOCR, and labels.json for docTR."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    count = 0
    with replacing(folder / "rec_gt.txt") as lines, replacing(folder / "labels.json") as mapping:
        mapping.write("{")
        for record, picture in logged_pictures(log, images):
            for index, box in enumerate(record.result.boxes):
                if box.verdict != "keep" or not box.text_reliable:
                    continue
                try:
                    rectified = rectify(picture, Box(points=box.points, bezier=box.bezier))
                except UnusableBoxError:
                    continue
                width, height = (max(round(side), 1) for side in size(rectified.quad))
                name, text = f"{record.key[:16]}_{index}.png", " ".join(box.text.split())
                Image.fromarray(views.crop(rectified.colour, rectified.quad, height, width)).save(
                    folder / "images" / name, compress_level=1
                )
                lines.write(f"images/{name}\t{text}\n")
                mapping.write(f"{',' if count else ''}\n{json.dumps(name)}: {json.dumps(text)}")
                count += 1
        mapping.write("\n}\n")
    return count
