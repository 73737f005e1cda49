"""ICDAR 2013: `left, top, right, bottom, "text"`, with commas or spaces."""

from collections.abc import Iterable, Iterator

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import LabelFile, Page, Region
from boxadjuster_client.formats.rows import Row, RowFormat, quote, text_region


class Icdar2013(RowFormat):
    name = "icdar2013"

    def size(self, row: Row) -> int:
        return 4

    def parse(self, row: Row) -> Region:
        box = text_region(shapes.rectangle(*row.coordinates(4)), row.tail(4))
        box.raw["separator"] = " " if row.separator == " " else ", "
        return box

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        separator = ", "
        for box in (box for page in pages for box in page.regions):
            separator = box.raw["separator"] if box.raw else separator
            fields = [
                *(str(round(value)) for value in shapes.bounds(box.polygon)),
                quote(" ".join(box.label.splitlines())),
            ]
            yield separator.join(fields) + "\n"
