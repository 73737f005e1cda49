"""A spotter's rows: those of a row format, with a confidence before or after the text."""

from boxadjuster_client.formats.base import Region
from boxadjuster_client.formats.icdar2013 import Icdar2013
from boxadjuster_client.formats.icdar2015 import Icdar2015
from boxadjuster_client.formats.rows import Row, RowFormat, is_confidence, number_in
from boxadjuster_client.formats.totaltext import TotalText


class _Scored(RowFormat):
    plain: RowFormat
    first: bool

    def parse(self, row: Row) -> Region:
        """A row that ends with its coordinates has no score."""
        coordinates = row.coordinates(size := self.plain.size(row))
        if not row.tail(size):
            return self.plain.parse(row)
        at = size if self.first else len(row.fields) - 1
        score = number_in(row.fields[at]) if self.first or is_confidence(row.fields[at]) else None
        if score is None:
            place = "after the coordinates" if self.first else "at the end"
            raise ValueError(f"expected a confidence from 0 to 1 {place}, found {row.fields[at][:30]!r}")
        box = self.plain.parse(Row(row.fields[:at] + row.fields[at + 1 :], coordinates, row.separator))
        box.score = score
        return box


def scored_name(plain: str, first: bool) -> str:
    return f"{'icdar' if plain == 'icdar2015' else plain}-{'score-text' if first else 'text-score'}"


SCORED: list[type[RowFormat]] = [
    type(
        f"Scored{plain.__name__}",
        (_Scored,),
        {"name": scored_name(plain.name, first), "written_as": plain.name, "plain": plain(), "first": first},
    )
    for plain in (Icdar2015, Icdar2013, TotalText)
    for first in (True, False)
]
