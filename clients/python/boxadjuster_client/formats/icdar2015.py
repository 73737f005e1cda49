"""ICDAR 2015: `x1,y1,...,x4,y4,text`, and a spotter's rows with a confidence before or after the text."""

import re
from typing import Any

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import Region
from boxadjuster_client.formats.rows import Row, RowFormat, tail_of, text_region


def corners(box: Region) -> list[Any]:
    """Four clockwise integer corners: the official scorer aborts on anything else."""
    return [value for point in shapes.rounded(shapes.enclosing_quad(box.polygon)) for value in point]


def is_confidence(field: str) -> bool:
    return bool(re.fullmatch(r"\s*(0|1|\d?\.\d+(e[-+]\d+)?|\de-\d+)\s*", field, re.I)) and float(field) <= 1


class Icdar2015(RowFormat):
    name = "icdar2015"

    def parse(self, row: Row) -> Region:
        return text_region(row.coordinates(8), row.tail(8))

    def fields(self, box: Region) -> list[object]:
        return [*corners(box), tail_of(box)]


class ScoreFirst(RowFormat):
    name = "icdar-score-text"
    written_as = "icdar2015"

    def parse(self, row: Row) -> Region:
        *points, score = row.coordinates(9)
        return text_region(points, row.tail(9), score)


class ScoreLast(RowFormat):
    name = "icdar-text-score"
    written_as = "icdar2015"

    def parse(self, row: Row) -> Region:
        points = row.coordinates(8)
        if len(row.fields) < 9 or not is_confidence(row.fields[-1]):
            raise ValueError("expected a confidence from 0 to 1 at the end")
        return text_region(points, row.tail(8, -1), float(row.fields[-1]))
