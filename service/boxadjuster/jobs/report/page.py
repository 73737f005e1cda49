"""Writes the report from a job's log: the page, its scripts, and the data in blocks."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import quote

from boxadjuster.datasets.guard import Files
from boxadjuster.jobs.doubts import doubts, mean_p_label
from boxadjuster.jobs.log import Logged, logged_name
from boxadjuster.jobs.report.pictures import preview
from boxadjuster.refinement.verdicts import decide
from boxadjuster_client import Box, RefinedBox, Result, shapes
from boxadjuster_client.schemas import Thresholds
from boxadjuster_client.store import Record

EMBEDDED_BYTES = 32 * 2**20  # of pictures; more would keep the page from opening quickly
_BLOCK = 200  # boxes
_MILDEST = Thresholds(keep_above=0, drop_below=0, reliable_above=0)
_HARSHEST = Thresholds.model_construct(keep_above=2, drop_below=2, reliable_above=2)  # which no probability reaches
_COLUMNS = (
    *("outcome", "text", "given_text", "reading"),
    *("p_label", "p_box", "p_text", "p_reading", "p_given", "confidence", "confidence_before"),
)


class _Pictures:
    """Puts pictures into the page while it has room, and then into a folder beside it."""

    def __init__(self, files: Files, folder: Path) -> None:
        self._files, self._folder, self._room = files, folder, EMBEDDED_BYTES
        self._beside = set[str]()

    def add(self, logged: Logged) -> dict[str, str]:
        name = f"{logged.record.key}.jpg"
        if self._room >= 0 or not (name in self._beside or self._files.keep(self._folder / name)):
            if not logged.picture:
                return {"problem": "the image is gone, or has changed since it was refined"}
            jpeg = preview(logged.picture, logged.record.result.boxes)
            self._room -= len(jpeg)
            if self._room >= 0:
                return {"link": f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"}
            self._files.write(self._folder / name, jpeg)
        self._beside.add(name)
        return {"link": f"{quote(self._folder.name, errors='surrogateescape')}/{name}"}


def _flat(points: list[tuple[float, float]]) -> list[float]:
    numbers = [value for point in points for value in point]
    return [round(value, 1) for value in numbers] if all(abs(value) < 1e9 for value in numbers) else []


def _outline(box: Box | RefinedBox) -> list[float]:
    return _flat(shapes.outline(box.points, box.bezier)) if _flat(box.points) else []


def _states(result: Result, thresholds: Thresholds | None = None) -> list[str]:
    if thresholds:
        result = decide(result.model_copy(update={"boxes": [box.model_copy() for box in result.boxes]}), thresholds)
    return ["reliable" if box.verdict == "keep" and box.text_reliable else box.verdict for box in result.boxes]


def _facts(logged: Logged) -> tuple[dict[str, Any], list[list[Any]]]:
    """What the page filters and counts by. A `fixed` box has a verdict that no threshold changes."""
    result, corrected = logged.record.result, logged.corrected
    image = {"name": logged.record.image, "corrected": corrected, "left_out": logged.left_out}
    image |= {"p_label": mean_p_label(result.boxes)} | result.model_dump(include={"width", "height", "quality"})
    states = zip(*(_states(result, thresholds) for thresholds in (None, _MILDEST, _HARSHEST)), strict=True)
    return image, [
        [
            corrected or box.outcome in {"passed", "unusable"},
            bool(_flat(box.points)),
            *state,
            *(getattr(box, name) for name in _COLUMNS),
        ]
        for box, state in zip(result.boxes, states, strict=True)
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


def _data(kind: str, value: object) -> bytes:
    """With every < escaped, no text can end the element."""
    text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json" class="{kind}">{text}</script>\n'.encode()


def _template() -> list[bytes]:
    def part(name: str) -> str:
        return (resources.files("boxadjuster.jobs.report") / name).read_text("utf-8")

    page = re.sub(r"/\* (\w+\.(?:css|js)) \*/", lambda found: part(found[1]), part("page.html"))
    return page.encode().split(b"<!-- data -->")


@contextmanager
def report_writer(
    files: Files, path: Path, *, min_quality: float = 0, only_reliable: bool = False, marks_ignored: bool = True
) -> Iterator[Callable[[Logged], None]]:
    """Yields the function that takes each image. The keywords say how the label files were written."""
    folder, thresholds = path.with_suffix(".images"), Thresholds()
    pictures, (head, tail) = _Pictures(files, folder), _template()
    block: dict[str, list[Any]] = {"facts": [], "details": []}

    def flush() -> None:
        for kind, items in block.items():
            page.write(_data(kind, items))
            items.clear()

    def add(logged: Logged) -> None:
        nonlocal thresholds
        if not logged.corrected:
            thresholds = logged.record.options
        block["facts"].append(_facts(logged))
        block["details"].append(_details(logged.record) | pictures.add(logged))
        if sum(len(rows) + 1 for _, rows in block["facts"]) >= _BLOCK:
            flush()

    with files.binary(path) as page:
        page.write(head)
        yield add
        flush()
        run = {
            "columns": ["fixed", "writable", "state", "at_best", "at_worst", *_COLUMNS],
            "limits": thresholds.model_dump(include=set(Thresholds.model_fields)) | {"min_quality": min_quality},
            "only_reliable": only_reliable,
            "marks_ignored": marks_ignored,
            "folder": logged_name(folder.name),
        }
        page.write(_data("run", run) + tail)
