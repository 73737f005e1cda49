"""Object detectors' rows, which have a class and no text: YOLO's and DOTA's."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import Format, LabelFile, Page, Region, region, rescaled
from boxadjuster_client.formats.classes import sort_into
from boxadjuster_client.formats.icdar2015 import corners
from boxadjuster_client.formats.rows import Row, image_page, rows_of


def yolo_class(row: Row) -> str | None:
    """None unless the row is a whole number and then fractions."""
    values = row.numbers[1:]
    if len(row.numbers) != len(row.fields) or len(values) < 4 or not row.numbers[0].is_integer():
        return None
    fractions = all(-0.5 < value < 1.5 for value in values) and ("." in row.fields[1] or any(v % 1 for v in values))
    return str(int(row.numbers[0])) if fractions else None


def dota_class(row: Row) -> str | None:
    return row.fields[8] if len(row.numbers) == 8 and row.fields[9:] in (["0"], ["1"], ["2"]) else None


def _page(file: LabelFile, parse: Callable[[Row], Region], class_of: Callable[[Row], str | None], layout: str) -> Page:
    def read(row: Row) -> Region | None:
        if (name := class_of(row)) is None:
            raise ValueError(f"expected {layout}")
        return parse(row) if name in (file.options.classes or [name]) else None

    page, rows = image_page(file, []), rows_of(file)
    numbers = list(rows)
    sort_into(page, rows.values(), read, lambda index: file.reading(f"line {numbers[index]}"))
    page.annotated = True
    return page


def _class_for_new(page: Page, original: LabelFile | None, class_of: Callable[[Row], str | None]) -> str | None:
    own = (class_of(box.raw) for box in page.regions if box.raw)
    return next(own, None) or next(iter(original.options.classes if original else ()), None)


def _without_score(row: Row) -> list[float]:
    return row.numbers[1 : 1 + (len(row.numbers) - 1) // 2 * 2]


def _yolo_region(row: Row) -> Region:
    points = values = _without_score(row)
    if len(values) == 4:
        x, y, width, height = values
        points = [v for p in shapes.rectangle(x - width / 2, y - height / 2, x + width / 2, y + height / 2) for v in p]
    return region(points, raw=row, score=None if len(row.numbers) % 2 else row.numbers[-1])


class Yolo(Format):
    """`class x y width height` about the centre, in fractions. The trainer takes no confidence, so none is written."""

    name = "yolo"
    file_name = "{stem}.txt"
    ignore_mark = None
    new_size = 4

    def read(self, file: LabelFile) -> Iterator[Page]:
        page = _page(file, _yolo_region, yolo_class, "a class and then fractions of the image's size")
        page.to_pixels = partial(rescaled, (1, 1))
        yield page

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        for page in pages:
            new_class = _class_for_new(page, original, yolo_class) or "0"
            for box, row in page.records():
                if box and box.ignore and (not row or box.score is not None):
                    continue  # there is no mark for it, and only a person's box is worth more than that doubt
                size = len(_without_score(row)) if row else self.new_size
                values = _fractions(box, size, page) if box and (box.moved or not row) else _without_score(row)
                yield " ".join([(row and yolo_class(row)) or new_class, *(f"{value:.6f}" for value in values)]) + "\n"


def _fractions(box: Region, size: int, page: Page) -> list[float]:
    width, height = page.size or (1, 1)
    outline = shapes.enclosing_quad(box.polygon) if size == 8 else box.polygon
    points = [(min(max(x / width, 0), 1), min(max(y / height, 0), 1)) for x, y in outline]
    if size > 4:
        return [value for point in points for value in point]
    left, top, right, bottom = shapes.bounds(points)
    return [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]


class YoloObb(Yolo):
    """`class x1 y1 ... x4 y4`, or more points for a segmentation."""

    name = "yolo-obb"
    new_size = 8


class Dota(Format):
    """`x1 y1 ... x4 y4 class difficult`."""

    name = "dota"
    file_name = "{stem}.txt"
    ignore_mark = "difficult: 1"

    def read(self, file: LabelFile) -> Iterator[Page]:
        def parse(row: Row) -> Region:
            return region(row.numbers, None, row.fields[9] != "0", row)

        page = _page(file, parse, dota_class, "8 coordinates, a class, and 0, 1 or 2")
        page.doubt = (
            "the rows end in a class and a flag, as DOTA's do, and such texts do not match the images, "
            "so they were read as having none; if they are texts, give --from icdar2015"
        )
        yield page

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        for page in pages:
            new_class = _class_for_new(page, original, dota_class) or "text"
            for box, row in page.records():
                if box and not (box.ignore and box.reliable is None and row):
                    cells = [*corners(box), row.fields[8] if row else new_class, int(box.ignore)]
                else:
                    cells = row.fields
                yield " ".join(map(str, cells)) + "\n"
