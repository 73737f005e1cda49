"""PaddleOCR and PPOCRLabel: `image<TAB>[{"transcription": ..., "points": ...}]`, and PaddleOCR 3's result files."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import Format, LabelFile, Page, Region, dumps, region

START = re.compile(r"([^\t]+)\t\s*(\[.*)", re.S)
_PREDICTION_FILES = {"system_results.txt", "det_results.txt", "predicts_db.txt"}


def _records(file: LabelFile) -> Iterator[tuple[int, str]]:
    """Joins the lines of a record that an editor has wrapped."""
    start, parts = 0, list[str]()
    for number, line in file.lines():
        if parts and START.match(line):
            yield start, " ".join(parts)
            parts = []
        start = start if parts else number
        parts.append(line)
    if parts:
        yield start, " ".join(parts)


def _region(item: Any) -> Region:
    if isinstance(item, list):  # predict_det.py writes bare points
        return region(item)
    text = item.get("transcription")
    return region(item["points"], text, item.get("difficult") or text == "*", item, score=item.get("score"))


def _item(box: Region) -> Any:
    if box.raw and box.ignore and box.reliable is None:
        return box.raw
    points = shapes.rounded(box.polygon) if box.moved else box.raw["points"] if box.raw else box.polygon
    return box.record(
        transcription=box.label, points=points, **({} if box.raw or box.score is None else {"score": box.score})
    )


class PaddleOcr(Format):
    name = "paddleocr"
    file_name = "Label.txt"
    ignore_mark = "the transcription ###"

    def read(self, file: LabelFile) -> Iterator[Page]:
        for number, record in _records(file):
            with file.reading(f"line {number}"):
                if not (found := START.match(record)):
                    raise ValueError("expected an image path, a tab and a JSON list")
                regions = [_region(item) for item in json.loads(found[2])]
            yield Page(found[1].strip(), regions, annotated=file.path.name not in _PREDICTION_FILES)

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        return (f"{page.image}\t{dumps([_item(box) for box in page.regions])}\n" for page in pages)


class PaddleOcrPredictions(Format):
    name = "paddleocr-predictions"
    file_name = "{stem}_res.json"
    written_as = "paddleocr"

    def recognises(self, document: Any) -> bool:
        return isinstance(document, dict) and any(
            key in document.get("res", document) for key in ("dt_polys", "rec_polys")
        )

    def read(self, file: LabelFile) -> Iterator[Page]:
        document = file.json()
        found = document.get("res", document)
        if "rec_texts" in found:  # rec_polys leaves out the detections whose reading was filtered
            columns = found.get("rec_polys", found.get("dt_polys")), found["rec_texts"], found.get("rec_scores")
        else:
            columns = found["dt_polys"], None, found.get("dt_scores")
        stem = file.stem.removesuffix("_res")
        named = str(PurePosixPath(stem).parent / PureWindowsPath(found.get("input_path") or stem).name)
        yield Page(named, predicted_regions(*columns), annotated=False, aliases=(stem,))


def predicted_regions(polygons: list[Any], texts: list[Any] | None, scores: list[Any] | None) -> list[Region]:
    texts, scores = ([None] * len(polygons) if column is None else column for column in (texts, scores))
    if not len(polygons) == len(texts) == len(scores):
        raise ValueError(f"{len(polygons)} polygons, but {len(texts)} texts and {len(scores)} scores")
    return [region(points, text, score=score) for points, text, score in zip(polygons, texts, scores, strict=True)]
