"""Tells the row formats apart. One row, or one file, is often too little, so it weighs a whole set of files."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from boxadjuster_client.errors import LabelError
from boxadjuster_client.formats.base import LabelFile
from boxadjuster_client.formats.icdar2015 import is_confidence
from boxadjuster_client.formats.mlt import SCRIPTS
from boxadjuster_client.formats.rows import Row, rows_of
from boxadjuster_client.formats.totaltext import polygon_size

_ENOUGH_ROWS = 2_000


def _traits(row: Row) -> list[str]:
    if len(row.numbers) < 8:  # more than two numbers at the start of a text are likelier a damaged quad
        return ["rectangle"] if 4 <= len(row.numbers) <= 5 else []
    tail, size = row.fields[8:], polygon_size(row)
    found = {
        "quad": True,
        "polygon": size >= 12,
        "pentagon": size == 10,
        "script": len(tail) > 1 and tail[0].strip() in SCRIPTS,
        "score first": bool(tail) and is_confidence(tail[0]),
        "score last": bool(tail) and is_confidence(tail[-1]),
        "fraction": any(is_confidence(field) and "." in field for field in tail[:1] + tail[-1:]),
    }
    return [trait for trait, present in found.items() if present]


def row_format(files: Iterable[LabelFile]) -> str:
    counts: Counter[str] = Counter()
    first: dict[str, tuple[LabelFile, int]] = {}
    for file in files:
        with suppress(LabelError):  # reported when the file is read
            for number, row in rows_of(file).items():
                for trait in _traits(row):
                    counts[trait] += 1
                    first.setdefault(trait, (file, number))
        if counts["quad"] + counts["rectangle"] > _ENOUGH_ROWS and (counts["polygon"] or not counts["pentagon"]):
            break

    def ambiguous(trait: str, doubt: str, *choices: str) -> LabelError:
        file, number = first[trait]
        return LabelError(f"{file.path}, line {number}: {doubt}; say which with --from {' or --from '.join(choices)}")

    if counts["rectangle"] > counts["quad"]:
        return "icdar2013"
    if counts["polygon"]:
        return "totaltext"
    if counts["script"] > counts["quad"] / 2:
        return "mlt"
    for trait, name in (("score first", "icdar-score-text"), ("score last", "icdar-text-score")):
        if counts["fraction"] and counts[trait] == counts["quad"]:
            if PurePosixPath(first[trait][0].name).name.lower().startswith("gt_"):
                raise ambiguous(trait, "each row has a number that may be a confidence or the text", name, "icdar2015")
            return name
    if counts["pentagon"]:
        raise ambiguous(
            "pentagon", "this may be a polygon, or a quad whose text starts with numbers", "totaltext", "icdar2015"
        )
    return "icdar2015"
