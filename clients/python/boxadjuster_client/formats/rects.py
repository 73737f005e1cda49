"""ReCTS: a JSON file for each image. Its `lines` are refined; its `chars` stay as they are."""

from collections.abc import Iterable, Iterator
from typing import Any

from boxadjuster_client.formats.base import Format, LabelFile, Page, Region, dumps, region
from boxadjuster_client.formats.icdar2015 import corners


def _line(box: Region) -> dict[str, Any]:
    text = box.text if box.reliable is None and box.raw else box.label
    return box.record(ignore=int(box.ignore), transcription=text, points=corners(box))


class Rects(Format):
    name = "rects"
    file_name = "{stem}.json"
    ignore_mark = "ignore: 1"

    def recognises(self, document: Any) -> bool:
        return isinstance(document, dict) and "lines" in document

    def read(self, file: LabelFile) -> Iterator[Page]:
        document, regions = file.json(), []
        for index, line in enumerate(document["lines"]):
            with file.reading(f"lines[{index}]"):
                regions.append(region(line["points"], line.get("transcription"), line.get("ignore"), line))
        yield Page(file.stem, regions, raw=document)

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        for page in pages:
            yield dumps({**(page.raw or {"chars": []}), "lines": [_line(box) for box in page.regions]}) + "\n"
