"""ICDAR MLT: `x1,y1,...,x4,y4,script,text`."""

import unicodedata

from boxadjuster_client.formats.base import Region
from boxadjuster_client.formats.icdar2015 import corners
from boxadjuster_client.formats.rows import Row, RowFormat, tail_of, text_region

_BY_UNICODE_NAME = {
    "LATIN": "Latin",
    "DIGIT": "Latin",
    "ARABIC": "Arabic",
    "CJK": "Chinese",
    "HIRAGANA": "Japanese",
    "KATAKANA": "Japanese",
    "HANGUL": "Korean",
    "BENGALI": "Bangla",
    "DEVANAGARI": "Hindi",
}
SCRIPTS = {*_BY_UNICODE_NAME.values(), "Symbols", "Mixed", "None"}


def _script(text: str) -> str:
    names = (unicodedata.name(c, "?").split()[0] for c in text if c.isalpha() or not any(map(str.isalpha, text)))
    scripts = {_BY_UNICODE_NAME[name] for name in names if name in _BY_UNICODE_NAME}
    scripts -= {"Chinese"} if "Japanese" in scripts else set()
    return "Mixed" if len(scripts) > 1 else scripts.pop() if scripts else "Symbols" if text else "None"


class Mlt(RowFormat):
    name = "mlt"

    def parse(self, row: Row) -> Region:
        box = text_region(row.coordinates(8), row.tail(9))
        box.raw["script"] = row.tail(8, 9)
        return box

    def fields(self, box: Region) -> list[object]:
        script = (box.raw or {}).get("script") or _script("" if box.ignore else box.text)
        return [*corners(box), f"{script},{tail_of(box)}"]
