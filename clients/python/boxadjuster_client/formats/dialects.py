"""Tells the row formats apart. One row, or one file, is often too little, so it weighs every row of a whole set."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from boxadjuster_client.errors import LabelError
from boxadjuster_client.formats.base import LabelFile, ReadOptions
from boxadjuster_client.formats.classes import text_classes
from boxadjuster_client.formats.detections import dota_class, yolo_class
from boxadjuster_client.formats.mlt import script_cell
from boxadjuster_client.formats.rows import Row, is_confidence, number_in, rows_of
from boxadjuster_client.formats.scored import scored_name
from boxadjuster_client.formats.totaltext import polygon_size

_FEW_ROWS = 3


def _starts_as_a_box(numbers: list[float]) -> bool:
    """The first four points of a longer outline are hardly ever a parallelogram, unless the fifth only closes it."""
    a, b, c, d, following = (complex(*numbers[at : at + 2]) for at in range(0, 10, 2))
    return abs(a + c - b - d) < 0.25 * min(abs(b - a), abs(d - a)) and following != a


def _traits(row: Row) -> Iterator[str]:
    count = len(row.numbers)
    if yolo_class(row) is not None:
        yield from ("yolo", "yolo points" if count > 6 else "yolo sizes")
        return
    if count >= 8:
        size, boxlike = polygon_size(row), count > 9 and _starts_as_a_box(row.numbers)
        size = 8 if boxlike and size > 10 else size
        if size == 10 and not boxlike:
            yield "plain pentagon"
        yield from ("points", "polygon" if size >= 12 else "pentagon" if size == 10 else "quad")
        yield "script" if script_cell(row) else "no script"
        yield "dota" if row.separator == " " and dota_class(row) else "not dota"
        size = 8 if size == 10 else size
    elif 4 <= count <= 5 or (count == 6 and any(map(is_confidence, row.fields[4:6]))):
        size = 4  # more numbers at the start of a text are likelier a damaged quad
        yield "rectangle"
        if row.numbers[2] < row.numbers[0] or row.numbers[3] < row.numbers[1]:
            yield "inside out"
    else:
        return
    yield "pixels"
    if row.tail(size):
        yield "tail"
        for place, cell in (("first", row.fields[size]), ("last", row.fields[-1])):
            yield f"score {place}" if is_confidence(cell) else f"no score {place}"
            if is_confidence(cell) and any(mark in cell for mark in ".,") and number_in(cell) is not None:
                yield f"fraction {place}"


@dataclass(slots=True)
class _Census:
    file: LabelFile
    first: dict[str, int]  # the first line with each trait
    all_scores: str | None  # "first" or "last", where several rows all have a fraction there

    @property
    def is_truth(self) -> bool:
        return PurePosixPath(self.file.name).name.lower().startswith("gt_")


class Dialect:
    """The format of a set of files, as `name`. `odd_rows` has the error for each file that does not fit it."""

    def __init__(self, files: list[LabelFile]) -> None:
        self._counts, self._files, self._classes = Counter[str](), list[_Census](), set[str]()
        for file in files:
            with suppress(LabelError):  # reported when the file is read
                self._count(file)
        self.odd_rows: dict[str, str] = {}
        self.options: ReadOptions | None = None  # with the classes that are text, where the rows have classes
        self.name = self._decide()

    def _count(self, file: LabelFile) -> None:
        counts, first = Counter[str](), dict[str, int]()
        alike = defaultdict[tuple[str, ...], list[int]](list)
        for number, row in rows_of(file).items():
            alike[traits := tuple(_traits(row))].append(number)
            if "yolo" in traits or "dota" in traits:
                self._classes.add(yolo_class(row) or dota_class(row) or "")
        for traits, numbers in alike.items():
            for trait in traits:
                counts[trait] += len(numbers)
                first.setdefault(trait, numbers[0])
        places = (place for place in ("first", "last") if counts[f"fraction {place}"] == counts["tail"] >= _FEW_ROWS)
        self._counts += counts
        self._files.append(_Census(file, first, next(places, None)))

    def _decide(self) -> str:
        n = self._counts
        if n["yolo"] > n["pixels"]:
            self._choose_classes("yolo")
            return "yolo-obb" if n["yolo points"] > n["yolo sizes"] else "yolo"
        if n["dota"] > n["not dota"] and n["dota"] >= 2 * len(self._classes):
            self._choose_classes("dota")
            return "dota"
        name = self._shape()
        self._refuse("yolo", f"this row is in fractions, as YOLO's are, but most are in pixels, as {name}'s are")
        if name == "icdar2015" and n["script"] > n["no script"]:
            self._refuse("no script", "this row names no script, but most do, as MLT's")
            return "mlt"
        for place in ("first", "last"):
            if scored := self._scored(name, place):
                return scored
        for census in self._files:
            if census.all_scores and not census.is_truth:
                why = "each row here has a confidence, but the other files' rows have none: refine them apart"
                self.odd_rows[census.file.name] = f"line {census.first[f'fraction {census.all_scores}']}: {why}"
        if name == "icdar2015" and (n["plain pentagon"] or n["pentagon"] > n["quad"] / 4):
            doubt = "this may be a polygon, or a quad whose text starts with numbers"
            raise self._ambiguous(
                "plain pentagon" if n["plain pentagon"] else "pentagon", doubt, "totaltext", "icdar2015"
            )
        return name

    def _shape(self) -> str:
        n = self._counts
        if n["rectangle"] <= n["points"]:
            self._refuse("rectangle", "expected 8 coordinates, as most rows have, found fewer")
            return "totaltext" if n["polygon"] else "icdar2015"
        if n["inside out"] > n["rectangle"] / 4:
            raise LabelError(
                f"{self._place('inside out')}: these are not left, top, right and bottom; "
                "if they are x, y, width and height, start each file with a header row that says so"
            )
        self._refuse("points", "this row has 8 coordinates or more, but most have 4")
        return "icdar2013"

    def _scored(self, plain: str, place: str) -> str | None:
        n, name = self._counts, scored_name(plain, place == "first")
        unanimous = n[f"fraction {place}"] and not n[f"no score {place}"]
        if not unanimous and n[f"fraction {place}"] <= n["tail"] / 2:
            return None
        if self._first(f"score {place}").is_truth:
            if not unanimous:
                return None
            doubt = "each row has a number that may be a confidence or the text"
            raise self._ambiguous(f"score {place}", doubt, name, plain)
        self._refuse(
            f"no score {place}", f"this row has no confidence, but most have; if none has, give --from {plain}"
        )
        return name

    def _choose_classes(self, trait: str) -> None:
        file = self._first(trait).file
        with file.reading():
            chosen = text_classes(((name, False) for name in self._classes), file.options)
        self.options = replace(file.options, classes=tuple(sorted(chosen)))

    def _refuse(self, trait: str, why: str) -> None:
        for census in self._files:
            if trait in census.first:
                self.odd_rows.setdefault(census.file.name, f"line {census.first[trait]}: {why}")

    def _first(self, trait: str) -> _Census:
        return next(census for census in self._files if trait in census.first)

    def _place(self, trait: str) -> str:
        census = self._first(trait)
        return f"{census.file.path}, line {census.first[trait]}"

    def _ambiguous(self, trait: str, doubt: str, *choices: str) -> LabelError:
        return LabelError(f"{self._place(trait)}: {doubt}; say which with --from {' or --from '.join(choices)}")
