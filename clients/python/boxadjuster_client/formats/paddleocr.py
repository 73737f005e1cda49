"""PaddleOCR and PPOCRLabel: `image<TAB>[{"transcription": ..., "points": ...}]`, and PaddleOCR 3's result files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from boxadjuster_client import shapes
from boxadjuster_client.adapters import from_paddleocr, is_paddleocr, turned_back
from boxadjuster_client.errors import LabelError
from boxadjuster_client.formats.base import Format, LabelFile, Page, Region, dumps, parse_json, region, spotted_regions
from boxadjuster_client.formats.names import telling_depths

START = re.compile(r"([^\t]+)\t\s*(\[.*)", re.S)
RESULT_FILES = re.compile(r"predicts.*|(system|det|e2e)_results.*")
_PLACEHOLDERS = ("TEMPORARY", "NULL", "待识别", "无法识别")  # PPOCRLabel's, for a box that it has not read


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
    text, own_id = item.get("transcription"), item.get("id")
    if text in _PLACEHOLDERS and "difficult" in item and "text_reliable" not in item:
        text = None
    fields = {"score": item.get("score"), "id": own_id if isinstance(own_id, int | str) else None}
    return region(item["points"], text, item.get("difficult") or text == "*", item, **fields)


def _item(box: Region) -> dict[str, Any]:
    if box.raw and box.ignore and box.reliable is None:
        return dict(box.raw)
    points = shapes.rounded(box.polygon) if box.moved else box.raw["points"] if box.raw else box.polygon
    return box.record(
        transcription=box.label, points=points, **({} if box.raw or box.score is None else {"score": box.score})
    )


def _items(page: Page) -> list[dict[str, Any]]:
    """In a set for key information, each piece of a split box has an id of its own, and the links of the whole."""
    items = [_item(box) for box in page.regions]
    if not page.raw:
        return items
    pieces: dict[Any, list[Any]] = defaultdict(list, {given: [] for given in page.raw})
    linked = any("linking" in item for item in items)
    for box, item in zip(page.regions, items, strict=True):
        if box.id is not None:
            pieces[item.get("id")].append(box.id)
            item |= {"id": box.id} | ({"label": "other", "linking": []} if linked and not box.raw else {})
    for box, item in zip(page.regions, items, strict=True):
        if box.id is not None and box.raw and isinstance(item.get("linking"), list):
            own = {box.raw["id"]: [box.id]}
            item["linking"] = [new for link in item["linking"] for new in _links(link, own, pieces)]
    return items


def _links(link: Any, own: dict[Any, list[Any]], pieces: dict[Any, list[Any]]) -> list[Any]:
    if not isinstance(link, list) or len(link) != 2 or not all(isinstance(end, int | str) for end in link):
        return [link]
    starts, ends = (own.get(end) or pieces.get(end, [end]) for end in link)
    return [[start, end] for start in starts for end in ends]


class PaddleOcr(Format):
    name = "paddleocr"
    file_name = "Label.txt"
    ignore_mark = "the transcription ###"
    streams = True

    def check_name(self, image: str) -> None:
        if re.search(r"[\t\n\r]", image):
            raise LabelError(f"{self.file_name} cannot hold the tab or line break in the name {image!r}: rename it")

    def read(self, file: LabelFile) -> Iterator[Page]:
        depths = telling_depths(found[1].strip() for _, line in file.lines() if (found := START.match(line)))
        annotated = not RESULT_FILES.fullmatch(file.path.name)
        for number, record in _records(file):
            with file.reading(f"line {number}"):
                if not (found := START.match(record)):
                    raise ValueError("expected an image path, a tab and a JSON list")
                regions = [_region(item) for item in parse_json(found[2])]
            image, ids = found[1].strip(), [box.id for box in regions if box.id is not None]
            yield Page(image, regions, annotated=annotated, aliases=(found[1],), raw=ids, depth=depths.get(image, 1))

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        for page in pages:
            self.check_name(page.image)
            yield f"{page.image}\t{dumps(_items(page))}\n"


class PaddleOcrResults(PaddleOcr):
    """The same rows from PaddleOCR 2's tools. The file keeps its name, unless it is converted to `Label.txt`."""

    name = "paddleocr-results"
    only_written_back = True


class PaddleOcrPredictions(Format):
    name = "paddleocr-predictions"
    file_name = "{stem}_res.json"
    written_as = "paddleocr"

    def recognises(self, document: Any) -> bool:
        return is_paddleocr(document)

    def read(self, file: LabelFile) -> Iterator[Page]:
        document = file.json()
        found, (boxes, angle) = document.get("res", document), from_paddleocr(document)
        stem = file.stem.removesuffix("_res")
        named = str(PurePosixPath(stem).parent / PureWindowsPath(found.get("input_path") or stem).name)
        page = Page(named, spotted_regions(boxes), annotated=False, aliases=(stem,), alone=False)
        page.number = int(found.get("page_index") or 0) + 1
        page.to_pixels = partial(turned_back, angle) if angle else None
        yield page
