"""AdelaiDet's `rec`: a text as a row of codes, padded to a fixed length."""

import string
from collections.abc import Iterable
from dataclasses import dataclass

_ASCII = "".join(map(chr, range(32, 127)))
_CASELESS = string.ascii_lowercase + string.digits
WORD_LENGTH, LINE_LENGTH = 25, 100  # MODEL.BATEXT.NUM_CHARS by default, and for CTW1500


@dataclass(frozen=True)
class Vocabulary:
    """After the characters comes the code for any other."""

    characters: str = _ASCII
    padding: int = len(_ASCII) + 1
    length: int = WORD_LENGTH

    @classmethod
    def of(cls, rows: Iterable[list[int]]) -> "Vocabulary | None":
        """No file names its vocabulary, but the padding is its highest code. In ASCII, 37 is `E`."""
        if not (rows := [list(map(int, row)) for row in rows if row]):
            return None
        highest, length = max(map(max, rows)), max(map(len, rows))
        if highest == len(_CASELESS) + 1 and any(row[-3:] == [highest] * 3 for row in rows):
            return cls(_CASELESS, highest, length)
        padding = max(highest, len(_ASCII) + 1)
        return cls(_ASCII, padding, length if any(row[-1] == padding for row in rows) else max(length, WORD_LENGTH))

    def decode(self, codes: list[int]) -> str:
        known = range(len(self.characters))
        return "".join(
            self.characters[code] if code in known else "\ufffd" for code in map(int, codes) if code != self.padding
        )

    def encode(self, text: str) -> list[int]:
        places = map(self.characters.find, text.lower() if self.characters == _CASELESS else text)
        codes = [len(self.characters) if place < 0 else place for place in places]
        return (codes + [self.padding] * self.length)[: self.length]
