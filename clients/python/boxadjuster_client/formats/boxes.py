"""A JSON file for each image, with the `boxes` of a request to the service."""

from collections.abc import Iterable, Iterator
from typing import Any

from boxadjuster_client.formats.base import Format, LabelFile, Page, Region, json_array, region
from boxadjuster_client.schemas import Box


def _region(item: Any) -> Region:
    box = Box.model_validate(item)
    return region(box.points, box.text, raw=item, **box.model_dump(include={"id", "score", "bezier", "text_mode"}))


def _item(box: Region) -> dict[str, Any]:
    known = {"id": box.id, "score": box.score, "bezier": box.bezier or None}
    fields = {name: value for name, value in known.items() if value is not None}
    return box.record(points=box.points, text=box.label, **fields)


class Boxes(Format):
    name = "boxes"
    file_name = "{stem}.json"
    ignore_mark = "the text ###"

    def recognises(self, document: Any) -> bool:
        return isinstance(document, list) and any(isinstance(item, dict) and "points" in item for item in document[:1])

    def read(self, file: LabelFile) -> Iterator[Page]:
        regions = []
        for index, item in enumerate(file.json() or ()):
            with file.reading(f"box {index}"):
                regions.append(_region(item))
        yield Page(file.stem, regions, annotated=False)

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        for page in pages:
            yield from json_array(map(_item, page.regions))
            yield "\n"
