"""Label Studio's exports: the full JSON, which it also imports, and JSON-MIN."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

from boxadjuster_client.formats.base import Format, LabelFile, Page, json_array, region
from boxadjuster_client.formats.label_studio_regions import (
    Controls,
    has_shape,
    read_result,
    reshaped,
    size_of,
    to_pixels,
    write_region,
)


def _tasks(document: Any) -> Any:
    return document if isinstance(document, list) else [document]


def _image_names(data: dict[str, Any]) -> tuple[str, tuple[str, ...]]:
    texts = [value for value in data.values() if isinstance(value, str)]
    link = (
        data.get("ocr")
        or data.get("image")
        or next((text for text in texts if re.search(r"(?i)\.(jpe?g|png|webp)", text)), None)
    )
    if not link:
        raise ValueError("no field of the task names an image")
    url = urlsplit(link)
    path = PurePosixPath(parse_qs(url.query).get("d", [unquote(url.path)])[0])
    uploaded = re.sub(r"^[0-9a-f]{8}-", "", path.name)  # an upload gets a random prefix
    return str(path), (path.name, uploaded) if "upload" in path.parts or url.scheme else ()


def _chosen(task: Any) -> tuple[str, int] | None:
    """The last annotation that was not skipped, or else the last prediction."""
    for key in ("annotations", "predictions"):
        usable = [
            i for i, item in enumerate(task.get(key) or ()) if isinstance(item, dict) and not item.get("was_cancelled")
        ]
        if usable:
            return key, usable[-1]
    return None


def _task(page: Page) -> dict[str, Any]:
    size = page.size or (1, 1)
    if not page.raw:
        result = [entry for i, box in enumerate(page.regions) for entry in write_region(box, f"r{i}", size, Controls())]
        link = f"/data/local-files/?d={quote(page.image)}"
        return {"data": {"ocr": link}, "predictions": [{"model_version": "boxadjuster", "result": result}]}
    if not (chosen := _chosen(page.raw)):
        return dict(page.raw)
    key, index = chosen
    items = list(page.raw[key])
    old = items[index]["result"]
    text_control = next(
        (entry["from_name"] for entry in old if has_shape(entry.get("value")) and "text" in entry["value"]), None
    )
    result = [
        entry
        for i, box in enumerate(page.regions)
        for entry in write_region(box, str(box.id or f"r{i}"), size, Controls(text=text_control))
    ]
    gone = (
        {entry.get("id") for entry in old if has_shape(entry.get("value"))} - {entry["id"] for entry in result} - {None}
    )
    result += [e for e in old if not has_shape(e.get("value")) and not gone & {e.get("from_id"), e.get("to_id")}]
    items[index] = {**items[index], "result": result}
    return {**page.raw, key: items}


class LabelStudio(Format):
    name = "label-studio"
    file_name = "tasks.json"
    ignore_mark = "the transcription ###"

    def recognises(self, document: Any) -> bool:
        return all(isinstance(task, dict) and isinstance(task.get("data"), dict) for task in _tasks(document)[:1])

    def read(self, file: LabelFile) -> Iterator[Page]:
        for number, task in enumerate(_tasks(file.json()), 1):
            with file.reading(f"task {number}"):
                page = self._page(task)
            yield page

    def _page(self, task: Any) -> Page:
        name, aliases = _image_names(task["data"])
        chosen = _chosen(task)
        entries = task[chosen[0]][chosen[1]]["result"] if chosen else []
        size = size_of(entries)
        return Page(name, read_result(entries, size), size, not chosen or chosen[0] == "annotations", aliases, task)

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        yield from json_array(map(_task, pages))
        yield "\n"


def _shape_lists(task: Any) -> dict[str, list[Any]]:
    lists = {
        key: value for key, value in task.items() if isinstance(value, list) and value and all(map(has_shape, value))
    }
    return dict(sorted(lists.items(), key=lambda pair: -len(pair[1])))  # the one with every region first


def _minimal_task(page: Page) -> dict[str, Any]:
    task = {**page.raw, **{key: [] for key in _shape_lists(page.raw)}}
    sibling: Any = next((box.raw for box in page.regions if box.raw), [("poly", {})])
    for box in page.regions:
        for key, value in box.raw or sibling:
            task.setdefault(key, [])
            task[key].append(reshaped(value, box, page.size or (1, 1), "x" in value) if box.moved else value)
    if "transcription" in task:
        texts = [box.label for box in page.regions]
        task["transcription"] = texts[0] if len(texts) == 1 else texts
    return task


class LabelStudioMinimal(LabelStudio):
    """JSON-MIN has no ids: a region's entries share a geometry, and `transcription` lists the texts in order."""

    name = "label-studio-min"

    def recognises(self, document: Any) -> bool:
        return isinstance(document, list) and all(isinstance(t, dict) and "annotation_id" in t for t in document[:1])

    def _page(self, task: Any) -> Page:
        name, aliases = _image_names(task)
        values = [(key, value) for key, items in _shape_lists(task).items() for value in items]
        size = size_of([value for _, value in values])
        if values and not size:
            raise ValueError("its regions have no original_width and original_height")
        groups: dict[tuple[tuple[float, float], ...], list[Any]] = {}
        for key, value in values:
            groups.setdefault(tuple(to_pixels(value, size or (0, 0))), []).append((key, value))
        texts = task.get("transcription", [None] * len(groups))
        texts = texts if isinstance(texts, list) else [texts]
        if len(texts) != len(groups):
            raise ValueError(
                f"{len(groups)} regions, but {len(texts)} transcriptions: JSON-MIN cannot pair them, so export JSON"
            )
        regions = [
            replace(region(points, text), raw=raw) for (points, raw), text in zip(groups.items(), texts, strict=True)
        ]
        return Page(name, regions, size, aliases=aliases, raw=task)

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        yield from json_array(_minimal_task(page) if page.raw else _task(page) for page in pages)
        yield "\n"
