"""hOCR 1.2: HTML whose `title` attributes hold the geometry."""

import re
from collections.abc import Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element, SubElement

from boxadjuster_client import shapes
from boxadjuster_client.formats.layout.document import Layout
from boxadjuster_client.formats.layout.schema import MARKS, Kind, Sheet, points_in
from boxadjuster_client.formats.markup import as_html, parse_html
from boxadjuster_client.schemas import Point

_LINES = {"ocr_line", "ocrx_line", "ocr_header", "ocr_footer", "ocr_caption", "ocr_textfloat"}
_PROPERTY = re.compile(r'([^\s;]+)\s*((?:"[^"]*"|[^;])*)')
_MARK = "x_boxadjuster"


def _classes(element: Element) -> list[str]:
    return element.get("class", "").split()


def _properties(element: Element) -> dict[str, str]:
    return {name: value.strip() for name, value in _PROPERTY.findall(element.get("title", ""))}


def _update(element: Element, **changes: str | None) -> None:
    old = _properties(element)
    if (new := {name: value for name, value in (old | changes).items() if value is not None}) != old:
        element.set("title", "; ".join(f"{name} {value}".strip() for name, value in new.items()))


def _visible(element: Element) -> Iterator[str]:
    """Tesseract may put each character in a span on a line of its own, and its other choices after them."""
    spelt = any("ocrx_cinfo" in _classes(child) for child in element)
    yield (element.text or "").strip() if spelt else element.text or ""
    for child in element:
        if isinstance(child.tag, str) and not child.get("id", "").startswith(("lstm_choices", "timestep", "symbol")):
            yield from _visible(child)
        yield (child.tail or "").strip() if spelt else child.tail or ""


class Hocr(Layout):
    name = "hocr"
    file_name = "pages.hocr"
    ignore_mark = f"{_MARK} ignore, and a confidence of 0"
    parse = staticmethod(parse_html)
    serialise = staticmethod(as_html)

    def sheets(self, root: Element) -> Iterator[Sheet]:
        for page in (element for element in root.iter() if "ocr_page" in _classes(element)):
            properties, outline = _properties(page), self.outline(page)
            size = outline[2] if outline and outline[0] == (0, 0) and all(outline[2]) else None
            number = int(given) + 1 if (given := properties.get("ppageno", "")).isdecimal() else None
            yield Sheet(page, properties.get("image", "").strip("\"'"), size, number)

    def kind(self, element: Element) -> Kind | None:
        classes = _classes(element)
        return "word" if "ocrx_word" in classes or "ocr_word" in classes else "line" if _LINES & {*classes} else None

    def outline(self, element: Element) -> list[Point] | None:
        properties = _properties(element)
        if "poly" in properties and "ocr_page" not in _classes(element):
            return points_in(properties["poly"])
        if "bbox" not in properties:
            return None
        if len(corners := points_in(properties["bbox"])) != 2:
            raise ValueError(f"a bbox has 4 numbers, unlike {properties['bbox'][:40]!r}")
        return shapes.rectangle(*corners[0], *corners[1])

    def set_outline(self, element: Element, points: list[Point]) -> None:
        old, whole = _properties(element), [(max(round(x), 0), max(round(y), 0)) for x, y in points]
        left, top, right, bottom = shapes.bounds(whole)
        changes = {"bbox": f"{left} {top} {right} {bottom}"}
        if "poly" in old:
            changes["poly"] = " ".join(f"{x} {y}" for x, y in whole)
        with suppress(KeyError, ValueError):  # a baseline starts from the bottom-left corner
            ((slope, offset),), ((x0, _), (_, y1)) = points_in(old["baseline"]), points_in(old["bbox"])
            changes["baseline"] = f"{slope:g} {round(offset + y1 - bottom + slope * (left - x0), 1):g}"
        _update(element, **changes)

    def text(self, element: Element) -> str:
        has_words = any(self.kind(inner) == "word" for inner in element.iterfind(".//*"))
        return "" if has_words else " ".join("".join(_visible(element)).split())

    def set_text(self, element: Element, text: str) -> None:
        _update(element, x_bboxes=None, x_confs=None, cuts=None, nlp=None)
        while len(element) == 1 and element[0].tag in {"b", "em", "i", "strong"}:
            element.text = element[0].tail = None
            element = element[0]
        element[:], element.text = [], text

    def score(self, element: Element) -> float | None:
        given = _properties(element).get("x_wconf")
        return None if given is None else round(max(float(given), 0) / 100, 4)

    def set_score(self, element: Element, score: float) -> None:
        _update(element, x_wconf=str(round(100 * score)))

    def mark(self, element: Element) -> str | None:
        return mark if (mark := _properties(element).get(_MARK)) in MARKS else None

    def set_mark(self, element: Element, mark: str | None) -> None:
        _update(element, **{_MARK: mark})

    def add_word(self, line: Element) -> Element:
        if len(line):
            line[-1].tail = line[-1].tail or " "
        return SubElement(line, "span", {"class": "ocrx_word"})

    def add_block(self, sheet: Element) -> list[Element]:
        elements = [sheet]
        for tag, name in (("div", "ocr_carea"), ("p", "ocr_par"), ("span", "ocr_line")):
            elements.append(SubElement(elements[-1], tag, {"class": name}))
        elements[1].tail = "\n"
        return elements
