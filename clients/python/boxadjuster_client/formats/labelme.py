"""LabelMe, which keeps the text in `label`, and X-AnyLabeling, which keeps it in `description`."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import Format, LabelFile, Page, Region, declared_size, dumps, region
from boxadjuster_client.formats.classes import likely_text_classes, sort_into

_BOXES = {"polygon", "rectangle", "rotation", "quadrilateral", "oriented_rectangle"}
_OTHERS = {"circle", "cuboid", "line", "linestrip", "mask", "point", "points"}


def _is_box(shape: Any) -> bool:
    kind = shape.get("shape_type") or "polygon"
    if kind not in _BOXES | _OTHERS:
        raise ValueError(f"shape_type is {kind!r}, not one of {', '.join(sorted(_BOXES | _OTHERS))}")
    return kind in _BOXES


def _text_key(shape: Any) -> str:
    """In LabelMe itself `description` is a note, unless the label is only a class. `difficult` is X-AnyLabeling's."""
    classed = "difficult" in shape or "kie_linking" in shape or shape.get("label") in {"text", "Text"}
    return "description" if classed else "label"


def _text_keys(boxes: list[Any]) -> Callable[[Any], str]:
    """A few labels that repeat, each with its own description, are classes too."""
    described = [shape for shape in boxes if shape.get("description")]
    labels, descriptions = ({str(shape.get(key)) for shape in described} for key in ("label", "description"))
    classed = len(described) > len(boxes) / 2 and len(descriptions) >= 2 * len(labels)
    return (lambda shape: "description") if classed else _text_key


def _region(shape: Any, key: str) -> Region:
    box = region(shape["points"], shape.get(key), shape.get("difficult"), shape, score=shape.get("score"))
    if shape.get("shape_type") == "rectangle" and box.points:
        box.points = shapes.rectangle(*shapes.bounds(box.points))
    return box


def _shape(box: Region, like: Any, key_of: Callable[[Any], str]) -> Any:
    """A new shape is written as `like` is."""
    if box.raw and box.ignore and box.reliable is None:
        return box.raw
    new: dict[str, Any] = {"label": like.get("label"), "group_id": None, "flags": {}}
    new |= {"score": box.score, "difficult": False} if "difficult" in like else {}
    fields: dict[str, Any] = {} if box.raw else new
    if box.moved or not box.raw:
        fields |= {"points": box.polygon, "shape_type": "polygon"}
    if box.ignore and "difficult" in (box.raw or new):
        fields["difficult"] = True
    return box.record(**fields | {key_of(box.raw or like): box.label})


class LabelMe(Format):
    name = "labelme"
    file_name = "{stem}.json"
    ignore_mark = "the text ###, and difficult: true for X-AnyLabeling"

    def recognises(self, document: Any) -> bool:
        return isinstance(document, dict) and "shapes" in document

    def read(self, file: LabelFile) -> Iterator[Page]:
        document = file.json()
        named = PurePosixPath(file.name).parent / PureWindowsPath(document.get("imagePath") or file.stem).name
        size = declared_size(document.get("imageWidth"), document.get("imageHeight"))
        page, boxes = Page(str(named), [], size, aliases=(file.stem,), raw=document), []
        for index, shape in enumerate(document["shapes"]):
            with file.reading(f"shapes[{index}]"):
                boxes += [shape] if _is_box(shape) else []
        key_of = _text_keys(boxes)
        used = [(str(s.get("label")), bool(s.get("description"))) for s in boxes if key_of(s) == "description"]
        classes = likely_text_classes(used, file.options) or {label for label, _ in used if not file.options.classes}

        def read_shape(shape: Any) -> Region | None:
            is_text = _is_box(shape) and (key_of(shape) == "label" or str(shape.get("label")) in classes)
            return _region(shape, key_of(shape)) if is_text else None

        sort_into(page, document["shapes"], read_shape, lambda index: file.reading(f"shapes[{index}]"))
        yield page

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
            key_of = _text_keys([shape for shape in document["shapes"] if _is_box(shape)])
            like = next((box.raw for box in page.regions if box.raw), {"label": "text", "difficult": False})
            ordered = [_shape(box, like, key_of) if box else raw for box, raw in page.records()]
            yield dumps({**document, "shapes": ordered}, indent=2) + "\n"
