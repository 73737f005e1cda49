"""Total-Text: `x1,y1,...,xn,yn,text` as DBNet keeps it, and the data set's own `x: [[...]], y: [[...]]` rows."""

import math
import re
from collections.abc import Iterable, Iterator

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import Format, LabelFile, Page, Region, region
from boxadjuster_client.formats.literals import literal
from boxadjuster_client.formats.rows import Row, RowFormat, image_page, quote, tail_of

_RECORD = re.compile(
    r"x: *\[\[([^\]]*)\]\],\s*y: *\[\[([^\]]*)\]\],\s*ornt: *\[([^\]]*)\],\s*transcriptions: *\[(.*)\]\s*"
)
_MOST_NUMBERS_IN_A_TEXT = 40


def polygon_size(row: Row) -> int:
    """How many of the leading numbers are coordinates. A far-off last pair is text, such as 1,250."""
    count = len(row.numbers) // 2 * 2
    least = max(8, count - _MOST_NUMBERS_IN_A_TEXT)
    while count > least and _is_far(row, count):
        count -= 2
    return count


def _is_far(row: Row, count: int) -> bool:
    *outline, last = zip(row.numbers[:count:2], row.numbers[1:count:2], strict=True)
    left, top, right, bottom = shapes.bounds(outline)
    padded = any(re.match(r"\s*0\d", field) for field in row.fields[count - 2 : count])
    return padded or math.dist(last, outline[0]) > 1.5 * math.hypot(right - left, bottom - top)


class TotalText(RowFormat):
    name = "totaltext"
    file_name = "{stem}.txt"

    def size(self, row: Row) -> int:
        return max(polygon_size(row), 2)

    def parse(self, row: Row) -> Region:
        box = super().parse(row)
        box.ignore |= box.raw["tail"] == "#"
        return box

    def fields(self, box: Region) -> list[object]:
        tail = tail_of(box)
        if box.raw and box.raw["tail"] == "#":
            tail = "#"
        elif tail == "#" or len(Row.parse(f"0,{tail}").numbers) > 2:  # it would read back as a mark or as coordinates
            tail = quote(tail)
        return [*(value for point in shapes.rounded(box.polygon) for value in point), tail]


class TotalTextOriginal(Format):
    name = "totaltext-original"
    file_name = "poly_gt_{stem}.txt"
    ignore_mark = "the text #"

    def read(self, file: LabelFile) -> Iterator[Page]:
        records: list[tuple[int, list[str]]] = []
        for number, line in file.lines():  # long arrays wrap
            if line.lstrip().startswith("x:") or not records:
                records.append((number, [line.strip()]))
            else:
                records[-1][1].append(line)
        regions = []
        for number, record in records:
            with file.reading(f"line {number}"):
                if not (found := _RECORD.fullmatch(" ".join(record))):
                    raise ValueError("expected x: [[...]], y: [[...]], ornt: [...], transcriptions: [...]")
                xs, ys = ([float(value) for value in found[axis].split()] for axis in (1, 2))
                if len(xs) != len(ys):
                    raise ValueError(f"{len(xs)} x values, but {len(ys)} y values")
                text = literal(found[4] or "''")
                regions.append(region(list(zip(xs, ys, strict=True)), text, text == "#", {"ornt": found[3]}))
        yield image_page(file, regions)

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        for box in (box for page in pages for box in page.regions):
            xs, ys = (" ".join(map(str, axis)) for axis in zip(*shapes.rounded(box.polygon), strict=True))
            turn = "u'#'" if box.ignore else box.raw["ornt"] if box.raw else "u'c'" if len(box.points) > 4 else "u'm'"
            yield f"x: [[{xs}]], y: [[{ys}]], ornt: [{turn}], transcriptions: [u{'#' if box.ignore else box.text!r}]\n"
