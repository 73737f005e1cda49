"""Label Studio's exports: the full JSON, which it also imports, and JSON-MIN."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, groupby
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import parse_qs, quote, unquote, urlsplit

from boxadjuster_client.formats.base import Format, LabelFile, Page, ReadOptions, Region, json_array, region
from boxadjuster_client.formats.classes import sort_into, text_classes
from boxadjuster_client.formats.label_studio_regions import (
    Controls,
    has_shape,
    read_result,
    reshaped,
    size_of,
    to_pixels,
    write_region,
)

_IMAGE = re.compile(r"\.(jpe?g|png|webp|bmp|gif|tiff?)", re.I)
_ONLY_IDS = (
    "the export has only the ids of its predictions, and no annotation: in Label Studio, select the tasks, "
    "choose Create Annotations From Predictions, and export again"
)


def _tasks(document: Any) -> Any:
    return document if isinstance(document, list) else [document]


class _Item(NamedTuple):
    """One image of a task."""

    task: Any
    item_index: int | None  # where the task has a list of images
    controls: Controls = Controls()


def _links(data: dict[str, Any]) -> Any:
    def is_image(value: Any) -> bool:
        first = value[0] if isinstance(value, list) and value else value
        return isinstance(first, str) and bool(_IMAGE.search(first))

    if not (links := data.get("ocr") or data.get("image") or next(filter(is_image, data.values()), None)):
        raise ValueError("no field of the task names an image")
    return links


def _page_of(link: Any, raw: Any) -> Page:
    url = urlsplit(link)
    path = PurePosixPath(parse_qs(url.query).get("d", [unquote(url.path)])[0])
    if "upload" not in path.parts and not url.scheme:
        return Page(str(path), [], raw=raw)
    uploaded = re.sub(r"^[0-9a-f]{8}-", "", path.name)  # an upload gets a random prefix
    return Page(str(path), [], aliases=(path.name, uploaded), uploaded=uploaded, raw=raw)


def _chosen(task: Any) -> tuple[str, int] | None:
    """The last annotation that was not skipped, or else the last prediction."""
    for key in ("annotations", "predictions"):
        usable = [
            i for i, item in enumerate(task.get(key) or ()) if isinstance(item, dict) and not item.get("was_cancelled")
        ]
        if usable:
            return key, usable[-1]
    return None


def _entries(task: Any) -> Any:
    return task[chosen[0]][chosen[1]]["result"] if (chosen := _chosen(task)) else []


def _has_only_ids(task: Any) -> bool:
    return not _chosen(task) and any(isinstance(item, int) for item in task.get("predictions") or ())


def _class_of(entries: list[Any]) -> str | None:
    values = (entry["value"].items() for entry in entries)
    return next((str(names[0]) for items in values for key, names in items if key.endswith("labels") and names), None)


def _pass_other_classes(pages: list[Page], options: ReadOptions) -> None:
    boxes = [box for page in pages for box in page.regions if not box.ignore]
    classes = text_classes(((name, bool(box.text)) for box in boxes if (name := _class_of(box.raw))), options)
    for page in pages:
        sort_into(
            page,
            regions := page.regions,
            lambda box: box if box.ignore or _class_of(box.raw) in {None, *classes} else None,
        )
        page.passed = [(position, regions[position].raw) for position, _ in page.passed]


def _controls(regions: list[Region]) -> Controls:
    """The tags that a project's own regions use, for new ones."""
    stock = Controls()
    if not (like := next((box.raw for box in regions if not box.ignore), None)):
        return stock
    shape = next((entry for entry in like if entry.get("type") not in {"labels", "textarea"}), like[0])
    return Controls(
        image=shape.get("to_name", stock.image),
        shape=shape.get("from_name", stock.shape),
        shape_type=shape.get("type", stock.shape_type),
        text=next((entry.get("from_name") for box in regions for entry in box.raw if "text" in entry["value"]), None),
        labels=next((entry.get("from_name") for entry in like if entry.get("type") == "labels"), None),
        label=_class_of(like) or stock.label,
    )


def _new_task(page: Page) -> dict[str, Any]:
    size = page.size or (1, 1)
    result = [entry for i, box in enumerate(page.regions) for entry in write_region(box, f"r{i}", size, Controls())]
    link = f"/data/local-files/?d={quote(page.image, errors='surrogateescape')}"
    return {"data": {"ocr": link}, "predictions": [{"model_version": "boxadjuster", "result": result}]}


def _task(pages: list[Page]) -> dict[str, Any]:
    """The task of these pages. What it has on its other images stays."""
    if not pages[0].raw:
        return _new_task(pages[0])
    task = pages[0].raw.task
    old = [entry for entry in _entries(task) if has_shape(entry.get("value"))]
    written, result = {page.raw.item_index for page in pages}, []
    old_ids, taken = {entry.get("id") for entry in old} - {None}, set[str]()
    spare_ids = (name for number in count() if (name := f"r{number}") not in old_ids)
    for page in pages:
        controls, place = page.raw.controls, page.raw.item_index
        for box, raw in page.records():
            if not box:
                result += raw
                continue
            own = raw and raw[0].get("id") == box.id
            free = box.id is not None and str(box.id) not in taken and (own or box.id not in old_ids)
            taken.add(own_id := str(box.id) if free else next(name for name in spare_ids if name not in taken))
            entries = write_region(box, own_id, page.size or (1, 1), controls)
            result += entries if place is None else [{**entry, "item_index": place} for entry in entries]
    result += [] if None in written else [entry for entry in old if entry.get("item_index", 0) not in written]
    gone = old_ids - {entry.get("id") for entry in result}
    result += [
        e for e in _entries(task) if not has_shape(e.get("value")) and not gone & {e.get("from_id"), e.get("to_id")}
    ]
    if not (chosen := _chosen(task)):
        new = {"predictions": [{"model_version": "boxadjuster", "result": result}]} if result else {}
        return {**task, **new}
    items = list(task[chosen[0]])
    items[chosen[1]] = {**items[chosen[1]], "result": result}
    return {**task, chosen[0]: items}


class LabelStudio(Format):
    name = "label-studio"
    file_name = "tasks.json"
    ignore_mark = "the transcription ###"

    def recognises(self, document: Any) -> bool:
        return all(isinstance(task, dict) and isinstance(task.get("data"), dict) for task in _tasks(document)[:1])

    def read(self, file: LabelFile) -> Iterator[Page]:
        pages: list[Page] = []
        for number, task in enumerate(_tasks(file.json()), 1):
            with file.reading(f"task {number}"):
                pages += self._pages(task)
        if any(page.fault for page in pages) and not any(page.regions for page in pages):
            raise ValueError(_ONLY_IDS)
        self._settle(pages, file.options)
        yield from pages

    def _settle(self, pages: list[Page], options: ReadOptions) -> None:
        _pass_other_classes(pages, options)
        controls = _controls([box for page in pages for box in page.regions])
        for page in pages:
            page.raw = page.raw._replace(controls=controls)

    def _pages(self, task: Any) -> Iterator[Page]:
        links, chosen, by_image = _links(task["data"]), _chosen(task), defaultdict(list)
        for entry in _entries(task):
            by_image[entry.get("item_index", 0) if isinstance(links, list) else None].append(entry)
        for index, link in enumerate(links) if isinstance(links, list) else [(None, links)]:
            page = _page_of(link, _Item(task, index))
            page.size = size_of(by_image[index])
            page.regions = read_result(by_image[index], page.size)
            page.annotated = not chosen or chosen[0] == "annotations"
            page.fault = _ONLY_IDS if _has_only_ids(task) else ""
            yield page

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        tasks = groupby(pages, lambda page: id(page.raw.task) if page.raw else object())
        yield from json_array(_task(list(group)) for _, group in tasks)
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
        return isinstance(document, list) and any(isinstance(t, dict) and "annotation_id" in t for t in document)

    def _settle(self, pages: list[Page], options: ReadOptions) -> None:
        """Its texts are paired with its regions by their order, so every region has to be text."""

    def _pages(self, task: Any) -> Iterator[Page]:
        if isinstance(link := _links(task), list):
            raise ValueError("JSON-MIN does not say which of a task's images a region is on, so export JSON")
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
        yield replace(_page_of(link, task), regions=regions, size=size)

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        yield from json_array(_minimal_task(page) if page.raw else _new_task(page) for page in pages)
        yield "\n"
