"""LabelMe, which keeps the text in `label`, and X-AnyLabeling, which keeps it in `description`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import Format, LabelFile, Page, Region, declared_size, region

_BOXES = {"polygon", "rectangle", "rotation", "quadrilateral"}
_OTHERS = {"circle", "cuboid", "line", "linestrip", "mask", "point", "points"}


def _is_box(shape: Any) -> bool:
    kind = shape.get("shape_type") or "polygon"
    if kind not in _BOXES | _OTHERS:
        raise ValueError(f"shape_type is {kind!r}, not one of {', '.join(sorted(_BOXES | _OTHERS))}")
    return kind in _BOXES


def _text_key(shape: Any) -> str:
    described = shape.get("description") or "difficult" in shape or shape.get("label") in {"text", "Text"}
    return "description" if described else "label"


def _region(shape: Any) -> Region:
    box = region(shape["points"], shape.get(_text_key(shape)), shape.get("difficult"), shape, score=shape.get("score"))
    if shape.get("shape_type") == "rectangle" and box.points:
        box.points = shapes.rectangle(*shapes.bounds(box.points))
    return box


def _shape(box: Region) -> Any:
    if box.raw and box.ignore and box.reliable is None:
        return box.raw
    new: dict[str, Any] = {"label": "text", "score": box.score, "group_id": None, "difficult": False, "flags": {}}
    fields: dict[str, Any] = {} if box.raw else new
    if box.moved or not box.raw:
        fields |= {"points": box.polygon, "shape_type": "polygon"}
    if box.ignore and (not box.raw or "difficult" in box.raw):
        fields["difficult"] = True
    return box.record(**fields, **{_text_key(box.raw or new): box.label})


class LabelMe(Format):
    name = "labelme"
    file_name = "{stem}.json"
    ignore_mark = "the text ###, and difficult: true for X-AnyLabeling"

    def recognises(self, document: Any) -> bool:
        return isinstance(document, dict) and "shapes" in document

    def read(self, file: LabelFile) -> Iterator[Page]:
        document, regions = file.json(), []
        for index, shape in enumerate(document["shapes"]):
            with file.reading(f"shapes[{index}]"):
                regions += [_region(shape)] if _is_box(shape) else []
        named = PurePosixPath(file.name).parent / PureWindowsPath(document.get("imagePath") or file.stem).name
        size = declared_size(document.get("imageWidth"), document.get("imageHeight"))
        yield Page(str(named), regions, size, aliases=(file.stem,), raw=document)

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        for page in pages:
            width, height = page.size or (None, None)
            new: dict[str, Any] = {
                "version": "2.4.0",
                "flags": {},
                "shapes": [],
                "imagePath": PurePosixPath(page.image).name,
                "imageData": None,
            }
            document = page.raw or {**new, "imageHeight": height, "imageWidth": width}
            order = {id(shape): index for index, shape in enumerate(document["shapes"])}
            placed = [(order.get(id(box.raw), len(order)), _shape(box)) for box in page.regions]
            placed += [(order[id(shape)], shape) for shape in document["shapes"] if not _is_box(shape)]
            ordered = [shape for _, shape in sorted(placed, key=lambda pair: pair[0])]
            yield json.dumps({**document, "shapes": ordered}, ensure_ascii=False, indent=2) + "\n"
