"""PRImA's PAGE XML, as OCR-D, Transkribus and eScriptorium write it."""

import re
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

_KINDS: dict[str, Kind] = {"Word": "word", "TextLine": "line"}
_AFTER_TEXT = ("TextStyle", "UserDefined", "Labels")
_MARK = re.compile(rf"\s*boxadjuster \{{mark:({'|'.join(MARKS)});\}}")
_FINISHED = {"DONE", "FINAL", "GT"}  # Transkribus's states of a page that a person has been through


def _reading(element: Element) -> Element | None:
    """Of several, the one with the lowest index is the main one."""
    return min(children(element, "TextEquiv"), key=lambda reading: reading.get("index", "").zfill(9), default=None)


class PageXml(Layout):
    name = "page-xml"
    file_name = "page.xml"
    ignore_mark = "boxadjuster {mark:ignore;} in custom, and a confidence of 0"

    def sheets(self, root: Element) -> Iterator[Sheet]:
        finished = any(element.get("status") in _FINISHED for element in descendants(root, "TranskribusMetadata"))
        for page in children(root, "Page"):
            width, height = (float(page.get(name) or 0) for name in ("imageWidth", "imageHeight"))
            size = (width, height) if width and height else None
            yield Sheet(page, page.get("imageFilename", ""), size, by_a_person=finished)

    def kind(self, element: Element) -> Kind | None:
        return _KINDS.get(local_name(element))

    def outline(self, element: Element) -> list[Point] | None:
        if (coords := leading(element, "Coords")) is None:
            return None
        listed = [(float(point.attrib["x"]), float(point.attrib["y"])) for point in children(coords, "Point")]
        return listed or points_in(coords.get("points", "")) or None

    def set_outline(self, element: Element, points: list[Point]) -> None:
        later = {"Baseline", "TextLine", "Word", "TextEquiv", *_AFTER_TEXT}
        if (coords := leading(element, "Coords")) is None:
            coords = add_child(element, "Coords", later)
        whole = shapes.rounded([(max(x, 0), max(y, 0)) for x, y in points])
        if not children(coords, "Point"):  # as before the schema of 2013
            coords.set("points", " ".join(f"{x},{y}" for x, y in whole))
            return
        remove_children(coords, "Point")
        for x, y in whole:
            add_child(coords, "Point").attrib = {"x": str(x), "y": str(y)}

    def text(self, element: Element) -> str:
        texts = [] if (reading := _reading(element)) is None else children(reading, "Unicode")
        return (texts[0].text or "").strip() if texts else ""

    def set_text(self, element: Element, text: str) -> None:
        if (reading := _reading(element)) is None:
            reading = add_child(element, "TextEquiv", _AFTER_TEXT)
        remove_children(element, "Glyph")
        remove_children(reading, "PlainText")
        (children(reading, "Unicode") or [add_child(reading, "Unicode")])[0].text = text

    def score(self, element: Element) -> float | None:
        reading = _reading(element)
        return float(given) if reading is not None and (given := reading.get("conf")) else None

    def set_score(self, element: Element, score: float) -> None:
        if (reading := _reading(element)) is not None:
            reading.set("conf", f"{score:g}")

    def mark(self, element: Element) -> str | None:
        return found[1] if (found := _MARK.search(element.get("custom", ""))) else None

    def set_mark(self, element: Element, mark: str | None) -> None:
        if mark == self.mark(element):
            return
        custom = _MARK.sub("", element.attrib.pop("custom", "")) + (f" boxadjuster {{mark:{mark};}}" if mark else "")
        element.attrib |= {"custom": custom.strip()} if custom.strip() else {}

    def add_word(self, line: Element) -> Element:
        return add_child(line, "Word", before={"TextEquiv", *_AFTER_TEXT})

    def add_block(self, sheet: Element) -> list[Element]:
        block = add_child(sheet, "TextRegion")
        block.tail = "\n"
        return [sheet, block, add_child(block, "TextLine")]

    def tidy(self, element: Element, new: set[Element], reworded: bool) -> None:
        """Lines and regions repeat the text of what they hold."""
        if reworded and self.kind(element) == "line":
            self.set_text(element, " ".join(filter(None, map(self.text, self.words(element)))))
        elif reworded and _reading(element) is not None:
            self.set_text(element, "\n".join(map(self.text, descendants(element, "TextLine"))))
