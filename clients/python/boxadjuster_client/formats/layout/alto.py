"""ALTO 1 to 4."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from boxadjuster_client import shapes
from boxadjuster_client.formats.layout.document import Layout
from boxadjuster_client.formats.layout.schema import (
    MARKS,
    Kind,
    Sheet,
    add_child,
    children,
    descendants,
    leading,
    points_in,
    remove_children,
)
from boxadjuster_client.formats.markup import local_name
from boxadjuster_client.schemas import Point

_EDGES = ("HPOS", "VPOS", "WIDTH", "HEIGHT")
_KINDS: dict[str, Kind] = {"String": "word", "TextLine": "line"}
_TAGS = {f"boxadjuster_{mark}": mark for mark in MARKS}


def _described(root: Element, name: str) -> str:
    found = (inner for description in children(root, "Description") for inner in descendants(description, name))
    return next(((element.text or "").strip() for element in found), "")


def _polygon(element: Element) -> Element | None:
    return None if (shape := leading(element, "Shape")) is None else leading(shape, "Polygon")


class Alto(Layout):
    name = "alto"
    file_name = "alto.xml"
    ignore_mark = "the tag boxadjuster_ignore, and a confidence of 0"
    id_attribute = "ID"

    def sheets(self, root: Element) -> Iterator[Sheet]:
        image, in_pixels = _described(root, "fileName"), _described(root, "MeasurementUnit") in {"pixel", ""}
        first = 0 if "tesseract" in _described(root, "softwareName").lower() else 1
        for page in descendants(root, "Page"):
            width, height = (float(page.get(name) or 0) for name in _EDGES[2:])
            number = int(given) + 1 - first if (given := page.get("PHYSICAL_IMG_NR", "")).isdecimal() else None
            yield Sheet(page, image, (width, height) if width and height else None, number, in_pixels)

    def kind(self, element: Element) -> Kind | None:
        return _KINDS.get(local_name(element))

    def outline(self, element: Element) -> list[Point] | None:
        if (polygon := _polygon(element)) is not None and (points := points_in(polygon.get("POINTS", ""))):
            return points
        if not all(map(element.get, _EDGES)):
            return None
        left, top, width, height = (float(element.attrib[name]) for name in _EDGES)
        return shapes.rectangle(left, top, left + width, top + height)

    def set_outline(self, element: Element, points: list[Point]) -> None:
        whole = [(max(round(x), 0), max(round(y), 0)) for x, y in points]
        left, top, right, bottom = shapes.bounds(whole)
        element.attrib |= zip(_EDGES, map(str, (left, top, right - left, bottom - top)), strict=True)
        if (polygon := _polygon(element)) is not None:
            between = "," if "," in polygon.get("POINTS", "") else " "
            polygon.set("POINTS", " ".join(f"{x}{between}{y}" for x, y in whole))

    def text(self, element: Element) -> str:
        return element.get("CONTENT", "").strip()

    def set_text(self, element: Element, text: str) -> None:
        if self.kind(element) == "line":  # only words hold text
            if text:
                self.add_word(element).set("CONTENT", text)
            return
        stale = {"CC", "SUBS_CONTENT", "SUBS_TYPE"}
        element.attrib = {name: value for name, value in element.items() if name not in stale} | {"CONTENT": text}
        remove_children(element, "Glyph")
        remove_children(element, "ALTERNATIVE")

    def score(self, element: Element) -> float | None:
        return max(float(given), 0) if (given := element.get("WC")) else None

    def set_score(self, element: Element, score: float) -> None:
        element.set("WC", f"{score:g}")

    def mark(self, element: Element) -> str | None:
        return next((_TAGS[tag] for tag in element.get("TAGREFS", "").split() if tag in _TAGS), None)

    def set_mark(self, element: Element, mark: str | None) -> None:
        tags = [tag for tag in element.get("TAGREFS", "").split() if tag not in _TAGS]
        if tags := tags + [tag for tag, name in _TAGS.items() if name == mark]:
            element.set("TAGREFS", " ".join(tags))
        else:
            element.attrib.pop("TAGREFS", None)

    def add_word(self, line: Element) -> Element:
        return add_child(line, "String", before={"HYP"})

    def add_block(self, sheet: Element) -> list[Element]:
        (space, *_) = children(sheet, "PrintSpace") or [add_child(sheet, "PrintSpace")]
        block = add_child(space, "TextBlock")
        block.tail = "\n"
        return [space, block, add_child(block, "TextLine")]

    def tidy(self, element: Element, new: set[Element], reworded: bool) -> None:
        """A space lies between two words, and nowhere else."""
        if self.kind(element) != "line":
            return
        kept, previous, space = list[Element](), None, None
        for child in list(element):
            if local_name(child) == "SP":
                space = child if space is None else space
                continue
            if self.kind(child) == "word":
                if previous is not None and (space is not None or new & {previous, child}):
                    kept.append(self._between(add_child(element, "SP") if space is None else space, previous, child))
                previous, space = child, None
            kept.append(child)
        element[:] = kept

    def _between(self, space: Element, *words: Element) -> Element:
        if len(spans := sorted(shapes.bounds(points) for word in words if (points := self.outline(word)))) == 2:
            (_, top, start, _), (stop, *_) = spans
            space.attrib |= {"WIDTH": f"{max(stop - start, 0):g}", "VPOS": f"{top:g}", "HPOS": f"{start:g}"}
        return space

    def finish(self, root: Element) -> None:
        """Declares the tags that words refer to."""
        used = {tag for element in root.iter() for tag in element.get("TAGREFS", "").split()}
        for tag in sorted(_TAGS.keys() & used - {element.get("ID") for element in descendants(root, "OtherTag")}):
            (tags, *_) = children(root, "Tags") or [add_child(root, "Tags", before={"ReadingOrder", "Layout"})]
            add_child(tags, "OtherTag").attrib = {"ID": tag, "LABEL": _TAGS[tag]}
