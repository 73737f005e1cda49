"""The grammar that the ICDAR-like formats share: a file for each image, with coordinates and then text on each row."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from boxadjuster_client.formats.base import Format, LabelFile, Page, Region, region
from boxadjuster_client.schemas import IGNORE

_NUMBER = re.compile(r"""\s*"?([-+]?(?:\d+(?:[.,]\d+|\.)?|\.\d+)(?:e[-+]?\d+)?|nan|[-+]?inf)"?\s*""", re.I)
_CONFIDENCE = re.compile(r"0|1|\d?[.,]\d+(e[-+]\d+)?|\de-\d+", re.I)
_SEPARATOR = re.compile(r"\s*\S+?(?: *([,;\t])|( ))")
_COMMA_CELL = re.compile(r'(?:^|,)(\s*"[-+]?\d+,\d+"(?=\s*(?:,|$))|[^,]*)')
_NOT_A_ROW = re.compile("sep=.$|imagesource:|gsd:")  # the first lines of Excel's and DOTA's files
_PREFIX = re.compile(r"^(poly_gt|gt|res)_", re.I)


def number_in(cell: str) -> float | None:
    """The cell may be quoted, and have a decimal comma."""
    if cell.isdecimal():
        return float(cell)
    return float(found[1].replace(",", ".")) if (found := _NUMBER.fullmatch(cell)) else None


def is_confidence(cell: str) -> bool:
    return bool(_CONFIDENCE.fullmatch(cell.strip(' "'))) and (number_in(cell) or 0) <= 1


@dataclass(frozen=True)
class Row:
    fields: list[str]
    numbers: list[float]  # the leading fields that are numbers: coordinates, and perhaps the start of the text
    separator: str

    @classmethod
    def parse(cls, line: str) -> "Row":
        found = _SEPARATOR.match(line)
        row = cls._split(line, (found[1] or found[2]) if found else ",")
        if row.separator == "," and len(row.numbers) < 4:  # that comma may be a decimal one
            return max([row, cls._split(line, ";"), cls._split(line, "\t")], key=lambda each: len(each.numbers))
        return row

    @classmethod
    def _split(cls, line: str, separator: str) -> "Row":
        if separator == "," and '"' in line and not line.startswith(","):
            fields = _COMMA_CELL.findall(line)
        else:
            fields = line.split(None if separator == " " else separator)
        numbers = []
        for cell in fields:
            if (number := number_in(cell)) is None:
                break
            numbers.append(number)
        return cls(fields, numbers, separator)

    def coordinates(self, count: int) -> list[float]:
        if len(self.numbers) < count:
            rest = self.fields[len(self.numbers) :]
            found = f"{len(self.numbers)}" + (f" and then {rest[0][:30]!r}" if rest else "")
            raise ValueError(f"expected {count} coordinates, found {found}")
        return self.numbers[:count]

    def tail(self, start: int, stop: int | None = None) -> str:
        return self.separator.join(self.fields[start:stop]).strip()


def rows_of(file: LabelFile) -> dict[int, Row]:
    """By line number, without what spreadsheets add: rows of bare separators, and empty cells at the ends of rows."""
    lines = ((number, line) for number, line in file.lines() if line.strip(',; \t"'))
    rows = {number: Row.parse(line) for number, line in lines if not _NOT_A_ROW.match(line)}
    padded = len(rows) > 2 and len({len(row.fields) for row in rows.values()}) == 1
    if padded and sum(not row.fields[-1].strip() for row in rows.values()) > len(rows) / 2:
        for row in rows.values():
            while not row.fields[-1].strip():
                row.fields.pop()
    elif len(rows) > 2 and not any(row.fields[-1].strip() for row in rows.values()):
        for row in rows.values():
            row.fields.pop()
    return rows


def unquote(tail: str) -> str:
    """ICDAR quotes with backslashes, spreadsheets with doubled quotes."""
    if tail.startswith('"') and re.fullmatch(r'"(?:[^"\\]|""|\\.)*\\?"', tail):
        return re.sub(r'\\(["\\])|"(")', lambda found: found[1] or found[2], tail[1:-1])
    return tail


def quote(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def text_region(coordinates: object, tail: str, score: float | None = None) -> Region:
    return region(coordinates, unquote(tail), raw={"tail": tail}, score=score)


def tail_of(box: Region) -> str:
    """The text as the file had it, if it still stands; else in a form that reads back the same."""
    if box.ignore:
        return IGNORE
    if box.raw and unquote(box.raw["tail"]) == box.text:
        return str(box.raw["tail"])
    text = " ".join(box.text.splitlines())
    return text if unquote(text) == text else quote(text)


def image_page(file: LabelFile, regions: list[Region]) -> Page:
    stem = PurePosixPath(file.stem)
    bare = str(stem.parent / _PREFIX.sub("", stem.name))
    prefix = _PREFIX.match(stem.name)
    annotated = prefix[1].lower() != "res" if prefix else any(box.text for box in regions)
    return Page(bare, regions, annotated=annotated, aliases=(file.stem,))


class RowFormat(Format):
    file_name = "gt_{stem}.txt"
    ignore_mark = "the text ###"

    def size(self, row: Row) -> int:
        """How many of the row's numbers are coordinates."""
        return 8

    def parse(self, row: Row) -> Region:
        return text_region(row.coordinates(size := self.size(row)), row.tail(size))

    def fields(self, box: Region) -> list[object]:
        raise NotImplementedError

    def read(self, file: LabelFile) -> Iterator[Page]:
        regions = []
        for number, row in rows_of(file).items():
            try:
                regions.append(self.parse(row))
            except Exception:
                with file.reading(f"line {number}"):  # too slow to enter for each sound row
                    raise
        yield image_page(file, regions)

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        for page in pages:
            yield from (
                ",".join(str(field) for field in self.fields(box) if field != "") + "\n" for box in page.regions
            )
