"""Writes the report from a job's log: the page, its scripts, and the data in blocks."""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias
from urllib.parse import quote

from boxadjuster.datasets.images import ImageIndex
from boxadjuster.imaging.decoding import decode
from boxadjuster.jobs.doubts import doubts, mean_p_label
from boxadjuster.jobs.log import logged_name, read_log
from boxadjuster.jobs.report.pictures import preview
from boxadjuster_client import Box, InputError, RefinedBox, shapes
from boxadjuster_client.files import staged
from boxadjuster_client.schemas import Thresholds
from boxadjuster_client.store import Record

Create: TypeAlias = Callable[[Path], AbstractContextManager[BinaryIO]]

EMBEDDED_BYTES = 32 * 2**20  # of pictures; more would keep the page from opening quickly
_BLOCK = 200  # boxes
_COLUMNS = (
    *("verdict", "outcome", "text", "given_text", "reading", "text_mode", "text_reliable", "foreign", "contradicted"),
    *("p_label", "p_box", "p_text", "p_reading", "p_given", "confidence", "confidence_before"),
)


@contextmanager
def _create(path: Path) -> Iterator[BinaryIO]:
    with staged(path) as partial, partial.open("wb") as file:
        yield file


class _Pictures:
    """Puts pictures into the page while it has room, and then into a folder beside it."""

    def __init__(self, index: ImageIndex, folder: Path, create: Create) -> None:
        self._index, self._names = index, {logged_name(name): name for name in index.names}
        self._folder, self._create, self._room = folder, create, EMBEDDED_BYTES
        self._written = set[str]()

    def add(self, record: Record) -> dict[str, str]:
        try:
            if record.image not in self._names:
                raise InputError("the image is no longer there")
            picture = decode(self._index.read(self._names[record.image]), record.options.pixels == "displayed")
            if (picture.width, picture.height) != (record.result.width, record.result.height):
                raise InputError("the image's size has changed since it was refined")
        except InputError as error:
            return {"problem": str(error)}
        jpeg = preview(picture, record.result.boxes)
        self._room -= len(jpeg)
        if self._room >= 0:
            return {"link": f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"}
        name = f"{hashlib.sha256(jpeg).hexdigest()[:20]}.jpg"
        if name not in self._written:
            self._written.add(name)
            with self._create(self._folder / name) as file:
                file.write(jpeg)
        return {"link": f"{quote(self._folder.name, errors='surrogateescape')}/{name}"}


def _flat(points: list[tuple[float, float]]) -> list[float]:
    numbers = [value for point in points for value in point]
    return [round(value, 1) for value in numbers] if all(abs(value) < 1e9 for value in numbers) else []


def _outline(box: Box | RefinedBox) -> list[float]:
    return _flat(shapes.outline(box.points, box.bezier)) if _flat(box.points) else []


def _facts(record: Record) -> tuple[dict[str, Any], list[list[Any]]]:
    """What the page filters and counts by. A `fixed` box has a verdict that no threshold changes."""
    result, corrected = record.result, getattr(record, "corrected", False)
    image = {"name": record.image, "corrected": corrected, "p_label": mean_p_label(result.boxes)}
    image |= result.model_dump(include={"width", "height", "quality"})
    return image, [
        [
            corrected or box.outcome in {"passed", "unusable"},
            bool(_flat(box.points)),
            *(getattr(box, name) for name in _COLUMNS),
        ]
        for box in result.boxes
    ]


def _details(record: Record) -> dict[str, Any]:
    """What it needs only to show the image or one of its boxes."""
    boxes = []
    for box in record.result.boxes:
        steps = [_flat(shapes.outline(points, box.bezier)) for points in box.trajectory or ()]
        optional = {"doubts": doubts(box) or None, "steps": steps or None, "score": box.score}
        boxes.append(
            {"points": _outline(box), "sources": box.sources[:8], "reason": box.reason}
            | {name: value for name, value in optional.items() if value is not None}
        )
    return {"inputs": [_outline(box) for box in record.boxes], "boxes": boxes}


def _blocks(records: Iterable[Record]) -> Iterator[list[Record]]:
    block, size = [], 0
    for record in records:
        block.append(record)
        if (size := size + len(record.result.boxes) + 1) >= _BLOCK:
            yield block
            block, size = [], 0
    if block:
        yield block


def _data(kind: str, value: object) -> bytes:
    """With every < escaped, no text can end the element."""
    text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json" class="{kind}">{text}</script>\n'.encode()


def _template() -> list[bytes]:
    def part(name: str) -> str:
        return (files("boxadjuster.jobs.report") / name).read_text("utf-8")

    page = re.sub(r"/\* (\w+\.(?:css|js)) \*/", lambda found: part(found[1]), part("page.html"))
    return page.encode().split(b"<!-- data -->")


def write_report(
    log: Path,
    index: ImageIndex | Path,
    path: Path,
    create: Create = _create,
    *,
    min_quality: float = 0,
    only_reliable: bool = False,
    marks_ignored: bool = True,
) -> None:
    """The keywords say how the label files were written, so that the report's totals are theirs."""
    index = ImageIndex(index) if isinstance(index, Path) else index
    folder, thresholds = path.with_suffix(".images"), Thresholds()
    pictures, (head, tail) = _Pictures(index, folder, create), _template()
    with create(path) as page:
        page.write(head)
        for block in _blocks(read_log(log)):
            page.write(_data("facts", [_facts(record) for record in block]))
            page.write(_data("details", [_details(record) | pictures.add(record) for record in block]))
            thresholds = block[-1].options
        run = {
            "columns": ["fixed", "writable", *_COLUMNS],
            "limits": thresholds.model_dump(include=set(Thresholds.model_fields)) | {"min_quality": min_quality},
            "only_reliable": only_reliable,
            "marks_ignored": marks_ignored,
            "folder": logged_name(folder.name),
        }
        page.write(_data("run", run) + tail)
