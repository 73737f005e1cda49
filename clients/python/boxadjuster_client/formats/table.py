"""CSV or TSV whose header row names the columns. It is written back with the same columns."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import Format, LabelFile, Page, Region, region
from boxadjuster_client.formats.icdar2015 import corners
from boxadjuster_client.formats.rows import image_page, number_in

_LINES_BEFORE_A_HEADER = 6
_LAYOUTS = {
    "corners": ["x1 y1 x2 y2 x3 y3 x4 y4", "x0 y0 x1 y1 x2 y2 x3 y3"],
    "edges": ["left top right bottom", "xmin ymin xmax ymax", "x1 y1 x2 y2", "x0 y0 x1 y1", "xtl ytl xbr ybr"],
    "sizes": ["left top width height", "x y width height", "x y w h"],
}
_OTHERS = {
    "text": "text transcription transcript word txt content value label",
    "score": "score confidence conf",
    "image": "filename file image imagename imagepath imgpath path img",
}


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    names: list[str]
    layout: str
    coordinates: list[int]
    others: dict[str, int]
    columns: dict[str, int]  # by `plain_name`


def plain_name(column: str) -> str:
    return re.sub(r"[\W_]", "", column).lower()


def header_of(file: LabelFile) -> Header | None:
    for number, line in islice(file.lines(), _LINES_BEFORE_A_HEADER):
        separator = max(",;\t", key=line.count) if re.search(r"[,;\t]", line) else " "
        names = next(csv.reader([line[:4000].replace("\0", "")], delimiter=separator, skipinitialspace=True))
        if sum(number_in(name) is not None for name in names) >= 4:
            return None
        columns = {plain_name(name): index for index, name in reversed(list(enumerate(names)))}
        for layout, spellings in _LAYOUTS.items():
            if wanted := next((s.split() for s in spellings if columns.keys() >= set(s.split())), None):
                found = {role: next(filter(columns.__contains__, s.split()), None) for role, s in _OTHERS.items()}
                others = {role: columns[name] for role, name in found.items() if name}
                return Header(number, separator, names, layout, [columns[name] for name in wanted], others, columns)
    return None


def _header(file: LabelFile) -> Header:
    if not (header := header_of(file)):
        raise ValueError(f"expected a header row with columns such as {_LAYOUTS['edges'][0].replace(' ', ', ')}")
    return header


def table_rows(file: LabelFile, header: Header) -> Iterator[tuple[int, list[str]]]:
    with file.path.open(encoding="utf-8-sig", newline="") as text:
        reader = csv.reader(
            islice(text, header.line, None), delimiter=header.separator, skipinitialspace=True, strict=True
        )
        width = max(index for index, name in enumerate(header.names) if name.strip()) + 1
        try:
            for cells in reader:
                while len(cells) > width and not cells[-1].strip():
                    cells.pop()
                if header.others.get("text") == width - 1:  # a text whose separators nobody quoted
                    cells[width - 1 :] = [header.separator.join(cells[width - 1 :])] if len(cells) >= width else []
                if any(map(str.strip, cells)) and cells != header.names:
                    yield header.line + reader.line_num, cells + [""] * (width - len(cells))
        except csv.Error as error:
            raise ValueError(f"line {header.line + reader.line_num}: {error}") from None


def _number(cells: list[str], column: int, header: Header) -> float:
    if (value := number_in(cells[column])) is None:
        raise ValueError(f"expected a number for {header.names[column].strip()}, found {cells[column][:30]!r}")
    return value


def _region(cells: list[str], header: Header) -> Region:
    if any(map(str.strip, cells[len(header.names) :])):
        raise ValueError(f"{len(cells)} cells, but the header has {len(header.names)}")
    values = [_number(cells, column, header) for column in header.coordinates]
    if header.layout == "sizes":
        values[2:] = values[0] + values[2], values[1] + values[3]
    given = {role: column for role, column in header.others.items() if cells[column].strip()}
    text = cells[given["text"]].strip() if "text" in given else None
    score = _number(cells, given["score"], header) if "score" in given else None
    if score is not None and score > 1:
        score /= 100
    return region(values if len(values) == 8 else shapes.rectangle(*values), text, raw=cells, score=score)


def _cells(box: Region, page: Page, header: Header) -> list[str]:
    cells, others = list(box.raw or [""] * len(header.names)), header.others
    if box.moved or not box.raw:
        left, top, right, bottom = map(round, shapes.bounds(box.polygon))
        upright = [left, top, right, bottom] if header.layout == "edges" else [left, top, right - left, bottom - top]
        for column, value in zip(
            header.coordinates, corners(box) if header.layout == "corners" else upright, strict=True
        ):
            cells[column] = str(value)
    if "image" in others and not box.raw:
        cells[others["image"]] = page.image
    if "text" in others:
        cells[others["text"]] = box.label
    return cells if "text" in others else [*cells[: len(header.names)], box.label]


class Table(Format):
    name = "table"
    file_name = "labels.csv"
    ignore_mark = "the text ###"
    only_written_back = True

    def read(self, file: LabelFile) -> Iterator[Page]:
        header, by_image = _header(file), defaultdict[str, list[Region]](list)
        for number, cells in table_rows(file, header):
            with file.reading(f"line {number}"):
                image = cells[header.others["image"]].strip() if "image" in header.others else ""
                by_image[image].append(_region(cells, header))
        if "image" not in header.others:
            yield image_page(file, by_image[""])
            return
        annotated = any(box.text for regions in by_image.values() for box in regions)
        yield from (Page(image, regions, annotated=annotated) for image, regions in by_image.items())

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        if not original:
            return super().write(pages)
        header = _header(original)

        def lines(rows: Iterable[list[str]]) -> str:
            csv.writer(text := io.StringIO(), delimiter=header.separator, lineterminator="\n").writerows(rows)
            return text.getvalue()

        names = header.names if "text" in header.others else [*header.names, "text"]
        return chain([lines([names])], (lines(_cells(box, page, header) for box in page.regions) for page in pages))
