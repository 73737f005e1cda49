"""Label Studio's `result` lists, as exports and its ML-backend protocol have them.

One region is several entries that share an `id`. Coordinates are percentages of the image's size.
"""

import math
from dataclasses import dataclass
from typing import Any

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import Region, declared_size, region

IGNORE_CLASS = "Ignore"  # marks a region as ### does, and leaves it its text
_RECTANGLE = ("x", "y", "width", "height", "rotation")


@dataclass(frozen=True)
class Controls:
    """The names of a project's tags. The defaults are those of the stock OCR template."""

    image: str = "image"
    shape: str = "poly"
    shape_type: str = "polygon"  # or polygonlabels, rectangle, rectanglelabels
    text: str | None = "transcription"
    labels: str | None = "label"
    label: str = "Text"


def has_shape(value: Any) -> bool:
    return isinstance(value, dict) and ("points" in value or value.keys() >= {"x", "y", "width", "height"})


def _marked_to_ignore(entries: list[Any]) -> bool:
    values = (entry["value"].items() for entry in entries)
    return any(key.endswith("labels") and IGNORE_CLASS in classes for items in values for key, classes in items)


def size_of(entries: list[Any]) -> tuple[int, int] | None:
    return next(filter(None, (declared_size(e.get("original_width"), e.get("original_height")) for e in entries)), None)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"a region has {value!r:.40} where a coordinate should be") from None


def to_pixels(value: Any, size: tuple[int, int]) -> list[tuple[float, float]]:
    across, down = size[0] / 100, size[1] / 100
    if "points" in value:
        return [(round(_number(x) * across, 2), round(_number(y) * down, 2)) for x, y in value["points"]]
    x, y, width, height = (_number(value[key]) for key in _RECTANGLE[:4])
    degrees = _number(value.get("rotation") or 0)
    return shapes.turned_rectangle((x * across, y * down), width * across, height * down, degrees)


def reshaped(value: dict[str, Any], box: Region, size: tuple[int, int], as_rectangle: bool) -> dict[str, Any]:
    """`value` with the box's geometry. Label Studio refuses coordinates outside the image."""

    def percent(length: float, axis: int) -> float:
        return round(min(max(100 * length / size[axis], 0), 100), 4)

    rest = {key: item for key, item in value.items() if key not in {*_RECTANGLE, "points"}}
    if not as_rectangle:
        return {"points": [[percent(x, 0), percent(y, 1)] for x, y in box.polygon], "closed": True, **rest}
    quad = shapes.enclosing_quad(box.polygon)
    a, b, _, d = shapes.enclosing_quad([*quad, quad[-1]])  # five points: the smallest rectangle, even for a sound quad
    degrees = math.degrees(math.atan2(b[1] - a[1], b[0] - a[0])) % 360
    numbers = (
        percent(a[0], 0),
        percent(a[1], 1),
        percent(math.dist(a, b), 0),
        percent(math.dist(a, d), 1),
        round(degrees, 3),
    )
    return {**dict(zip(_RECTANGLE, numbers, strict=True)), **rest}


def read_result(entries: list[Any], size: tuple[int, int] | None) -> list[Region]:
    groups: dict[Any, list[Any]] = {}
    for index, entry in enumerate(entries):
        if has_shape(entry.get("value")):
            groups.setdefault(entry.get("id") or index, []).append(entry)
    if groups and not size:
        raise ValueError("its regions have no original_width and original_height")
    regions = []
    for group in groups.values():
        texts = next((entry["value"]["text"] for entry in group if "text" in entry["value"]), None) or []
        # The editor, which adds `origin`, keeps a prediction's score on what a person has since accepted or changed.
        score = next((entry["score"] for entry in group if "score" in entry and "origin" not in entry), None)
        text = texts if isinstance(texts, str) else " ".join(texts)
        points = to_pixels(group[0]["value"], size or (0, 0))
        regions.append(region(points, text, _marked_to_ignore(group), group, id=group[0].get("id"), score=score))
    return regions


def write_region(box: Region, own_id: str, size: tuple[int, int], controls: Controls) -> list[dict[str, Any]]:
    """The entries of one region: those that it was read from, brought up to date, or new ones for `controls`."""
    shared = {"to_name": controls.image, "original_width": size[0], "original_height": size[1], "image_rotation": 0}
    entries = box.raw
    if not entries:
        classes = {controls.shape_type: [controls.label]} if controls.shape_type.endswith("labels") else {}
        entries = [{**shared, "from_name": controls.shape, "type": controls.shape_type, "value": classes}]
        if controls.labels and not classes:
            entries.append(
                {**shared, "from_name": controls.labels, "type": "labels", "value": {"labels": [controls.label]}}
            )
        if box.score is not None:
            entries[0]["score"] = min(max(box.score, 0), 1)
    label = box.text if _marked_to_ignore(entries) else box.label
    if controls.text and label and not any("text" in entry["value"] for entry in entries):
        geometry = {key: item for key, item in entries[0]["value"].items() if not key.endswith("labels")}
        entries = [
            *entries,
            {**entries[0], "from_name": controls.text, "type": "textarea", "value": {**geometry, "text": []}},
        ]
    as_rectangle = "x" in entries[0]["value"] or entries[0].get("type", "").startswith("rectangle")
    written = []
    for entry in entries:
        value = reshaped(entry["value"], box, size, as_rectangle) if box.moved or not box.raw else dict(entry["value"])
        if "text" in value and " ".join(value["text"]) != label:
            value["text"] = [label]
        written.append({**entry, "id": own_id, "value": value})
    return written
