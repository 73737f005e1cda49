"""CVAT for images 1.1. The text is an attribute of each box or polygon."""

import copy
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.sax.saxutils import quoteattr

from boxadjuster_client import shapes
from boxadjuster_client.errors import LabelError
from boxadjuster_client.formats.base import Format, LabelFile, Page, ReadOptions, Region, declared_size, region
from boxadjuster_client.formats.classes import TEXT_ATTRIBUTES, sort_into, text_classes
from boxadjuster_client.formats.markup import parse_xml, writable

_SHAPES = {"box", "polygon"}
_EDGES = ("xtl", "ytl", "xbr", "ybr")
_HEAD = (
    "<annotations><version>1.1</version><meta><task><labels><label><name>text</name><attributes><attribute>"
    "<name>text</name><mutable>False</mutable><input_type>text</input_type><default_value/><values/>"
    "</attribute></attributes></label></labels></task></meta></annotations>"
)


def _text_attribute(shape: Element) -> Element | None:
    return next((a for a in shape.iterfind("attribute") if a.get("name", "").lower() in TEXT_ATTRIBUTES), None)


def _region(shape: Element) -> Region:
    if shape.tag == "polygon":
        points = [(float(x), float(y)) for x, y in (pair.split(",") for pair in shape.attrib["points"].split(";"))]
    else:
        left, top, right, bottom = (float(shape.attrib[edge]) for edge in _EDGES)
        points = shapes.turned_about_centre(left, top, right, bottom, float(shape.get("rotation", 0)))
    text = _text_attribute(shape)
    return region(points, None if text is None else text.text, raw=shape)


def _shape(box: Region, label: str, attribute: str) -> Element:
    new = Element("polygon", label=label, source="auto", occluded="0", z_order="0")
    shape = new if box.raw is None else copy.deepcopy(box.raw)
    if box.moved or box.raw is None:
        shape.tag = "polygon"
        shape.attrib = {key: value for key, value in shape.items() if key not in {*_EDGES, "rotation"}}
        shape.set("points", ";".join(f"{x:.2f},{y:.2f}" for x, y in box.polygon))
    text = _text_attribute(shape)
    if text is None:
        text = ElementTree.SubElement(shape, "attribute", name=attribute)
    text.text = writable(box.label)
    return shape


def _image(index: int, page: Page, label: str, attribute: str) -> Element:
    width, height = map(str, page.size or (0, 0))
    new = {"id": str(index), "name": page.image, "width": width, "height": height}
    image = Element("image", new if page.raw is None else page.raw.attrib)
    image.extend([_shape(box, label, attribute) if box else copy.deepcopy(raw) for box, raw in page.records()])
    return image


def _root(file: LabelFile) -> Element:
    root = file.parsed(parse_xml).root
    if root.tag != "annotations" or root.find("track") is not None:
        raise ValueError("not CVAT for images 1.1; export the task in that format")
    return root


def _shapes(root: Element) -> Iterator[Element]:
    return (shape for image in root.iterfind("image") for shape in image if shape.tag in _SHAPES)


def _text_labels(root: Element, options: ReadOptions) -> set[str]:
    used = ((shape.get("label", ""), _text_attribute(shape) is not None) for shape in _shapes(root))
    return text_classes(used, options, [name.text or "" for name in root.iterfind("meta//label/name")])


class Cvat(Format):
    name = "cvat"
    file_name = "annotations.xml"
    ignore_mark = "the text ###"

    def check_name(self, image: str) -> None:
        if writable(image) != image:
            raise LabelError(f"XML cannot hold the name {image!r}: rename the image")

    def read(self, file: LabelFile) -> Iterator[Page]:
        labels = _text_labels(root := _root(file), file.options)
        for image in root.iterfind("image"):
            with file.reading(f"image {image.get('name')!r}"):
                name, size = image.attrib["name"], declared_size(image.get("width"), image.get("height"))
                # A project keeps each subset's images in a folder of that name.
                page = Page(str(PurePosixPath(image.get("subset", ""), name)), [], size, aliases=(name,), raw=image)
                sort_into(
                    page, image, lambda s: _region(s) if s.tag in _SHAPES and s.get("label", "") in labels else None
                )
            page.annotated = not page.regions or any(box.raw.get("source") != "auto" for box in page.regions)
            yield page

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        root = _root(original) if original else ElementTree.fromstring(_HEAD)
        labels = _text_labels(root, original.options) if original else {"text"}
        like = next((shape for shape in _shapes(root) if shape.get("label") in labels), Element("polygon"))
        label, text = like.get("label", min(labels, default="text")), _text_attribute(like)
        attributes = "".join(f" {key}={quoteattr(value)}" for key, value in root.items())
        yield f'<?xml version="1.0" encoding="utf-8"?>\n<annotations{attributes}>\n'
        yield from (ElementTree.tostring(child, "unicode").strip() + "\n" for child in root if child.tag != "image")
        for index, page in enumerate(pages):
            self.check_name(page.image)
            image = _image(index, page, label, "text" if text is None else text.attrib["name"])
            ElementTree.indent(image)
            yield ElementTree.tostring(image, "unicode") + "\n"
        yield "</annotations>\n"
