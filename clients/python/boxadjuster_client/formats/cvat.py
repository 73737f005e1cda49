"""CVAT for images 1.1. The text is an attribute of each box or polygon."""

import copy
import re
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.sax.saxutils import quoteattr

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import Format, LabelFile, Page, Region, declared_size, region

_SHAPES = {"box", "polygon"}
_EDGES = ("xtl", "ytl", "xbr", "ybr")
_TEXT_NAMES = {"text", "transcription", "ocr", "value"}
_HEAD = (
    "<annotations><version>1.1</version><meta><task><labels><label><name>text</name><attributes><attribute>"
    "<name>text</name><mutable>False</mutable><input_type>text</input_type><default_value/><values/>"
    "</attribute></attributes></label></labels></task></meta></annotations>"
)


def _text_attribute(shape: Element) -> Element | None:
    return next((a for a in shape.iterfind("attribute") if a.get("name", "").lower() in _TEXT_NAMES), None)


def _region(shape: Element) -> Region:
    if shape.tag == "polygon":
        points = [(float(x), float(y)) for x, y in (pair.split(",") for pair in shape.attrib["points"].split(";"))]
    else:  # turned about its centre
        left, top, right, bottom = (float(shape.attrib[edge]) for edge in _EDGES)
        points = shapes.turned_rectangle((0, 0), right - left, bottom - top, float(shape.get("rotation", 0)))
        x0, y0 = (left + right - points[2][0]) / 2, (top + bottom - points[2][1]) / 2
        points = [(round(x + x0, 2), round(y + y0, 2)) for x, y in points]
    text = _text_attribute(shape)
    return region(points, None if text is None else text.text, raw=shape)


def _shape(box: Region) -> Element:
    new = Element("polygon", label="text", source="auto", occluded="0", z_order="0")
    shape = new if box.raw is None else copy.deepcopy(box.raw)
    if box.moved or box.raw is None:
        shape.tag = "polygon"
        shape.attrib = {key: value for key, value in shape.items() if key not in {*_EDGES, "rotation"}}
        shape.set("points", ";".join(f"{x:.2f},{y:.2f}" for x, y in box.polygon))
    text = _text_attribute(shape)
    if text is None:
        text = ElementTree.SubElement(shape, "attribute", name="text")
    text.text = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", box.label)  # XML has no way to write these
    return shape


def _image(index: int, page: Page) -> Element:
    width, height = map(str, page.size or (0, 0))
    old = Element("image", id=str(index), name=page.image, width=width, height=height) if page.raw is None else page.raw
    order = {child: position for position, child in enumerate(old)}
    placed = [(order.get(box.raw, len(order)), _shape(box)) for box in page.regions]
    placed += [(order[child], child) for child in old if child.tag not in _SHAPES]
    image = Element("image", old.attrib)
    image.extend([child for _, child in sorted(placed, key=lambda pair: pair[0])])
    return image


def _root(file: LabelFile) -> Element:
    root = ElementTree.parse(file.path).getroot()
    if root.tag != "annotations" or root.find("track") is not None:
        raise ValueError("not CVAT for images 1.1, the only XML format that is read")
    return root


class Cvat(Format):
    name = "cvat"
    file_name = "annotations.xml"
    ignore_mark = "the text ###"

    def read(self, file: LabelFile) -> Iterator[Page]:
        for image in _root(file).iterfind("image"):
            with file.reading(f"image {image.get('name')!r}"):
                regions = [_region(shape) for shape in image if shape.tag in _SHAPES]
                size = declared_size(image.get("width"), image.get("height"))
            annotated = not regions or any(box.raw.get("source") != "auto" for box in regions)
            yield Page(image.attrib["name"], regions, size, annotated, raw=image)

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        root = _root(original) if original else ElementTree.fromstring(_HEAD)
        attributes = "".join(f" {key}={quoteattr(value)}" for key, value in root.items())
        yield f'<?xml version="1.0" encoding="utf-8"?>\n<annotations{attributes}>\n'
        yield from (ElementTree.tostring(child, "unicode").strip() + "\n" for child in root if child.tag != "image")
        for index, page in enumerate(pages):
            image = _image(index, page)
            ElementTree.indent(image)
            yield ElementTree.tostring(image, "unicode") + "\n"
        yield "</annotations>\n"
