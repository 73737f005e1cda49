"""ICDAR MLT: `x1,y1,...,x4,y4,script,text`. Results for its third task have a confidence before the script."""

import unicodedata

from boxadjuster_client.formats.base import Region
from boxadjuster_client.formats.icdar2015 import corners
from boxadjuster_client.formats.rows import Row, RowFormat, is_confidence, number_in, tail_of, text_region, unquote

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
SCRIPTS = {*_BY_UNICODE_NAME.values(), "Symbols", "Mixed", "None", "null"}


def _script(text: str) -> str:
    names = (unicodedata.name(c, "?").split()[0] for c in list(filter(str.isalpha, text)) or text)
    scripts = {_BY_UNICODE_NAME[name] for name in names if name in _BY_UNICODE_NAME}
    scripts -= {"Chinese"} if "Japanese" in scripts else set()
    return "Mixed" if len(scripts) > 1 else scripts.pop() if scripts else "Symbols" if text else "None"


def script_cell(row: Row) -> int | None:
    at = 9 if len(row.fields) > 9 and is_confidence(row.fields[8]) else 8
    return at if unquote(row.tail(at, at + 1)) in SCRIPTS else None


class Mlt(RowFormat):
    name = "mlt"

    def parse(self, row: Row) -> Region:
        at = script_cell(row) or 8
        box = text_region(row.coordinates(8), row.tail(at + 1), number_in(row.fields[8]) if at == 9 else None)
        box.raw["script"] = unquote(row.tail(at, at + 1))
        return box

    def fields(self, box: Region) -> list[object]:
        script = (box.raw or {}).get("script") or _script("" if box.ignore else box.text)
        return [*corners(box), f"{script},{tail_of(box)}"]
