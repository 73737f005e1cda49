"""ICDAR 2015: `x1,y1,...,x4,y4,text`."""

from typing import Any

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import Region
from boxadjuster_client.formats.rows import RowFormat, tail_of


def corners(box: Region) -> list[Any]:
    """Four clockwise integer corners: the official scorer aborts on anything else."""
    return [value for point in shapes.rounded(shapes.enclosing_quad(box.polygon)) for value in point]


class Icdar2015(RowFormat):
    name = "icdar2015"

    def fields(self, box: Region) -> list[object]:
        return [*corners(box), tail_of(box)]
