"""The shipped recognizer's classes."""

BLANK = 0
FOREIGN = "\ufffd"  # any character that is not printable ASCII
CHARSET = ["", *map(chr, range(32, 127)), FOREIGN]


def encode(text: str) -> list[int]:
    return [ord(c) - 31 if " " <= c <= "~" else len(CHARSET) - 1 for c in text]
