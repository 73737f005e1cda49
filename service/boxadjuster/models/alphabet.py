"""The shipped recognizer's classes, and the letters that Latin, Cyrillic and Greek draw alike."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

FOREIGN = "\ufffd"  # a run of characters that the recognizer has no class for

_ASCII = "".join(map(chr, range(32, 127)))
_ACCENTED = "àáâãäåāăąæçćčďđðèéêëēėęěğģìíîïīįķĺļľłñńņňòóôõöøőœŕřśşšșţťțùúûüūůűųýÿźżžþ"
_VIETNAMESE = "ảạằắẳẵặầấẩẫậẻẽẹềếểễệỉĩịỏọồốổỗộơờớởỡợủũụưừứửữựỳỷỹỵ"
_CYRILLIC = "абвгдеёжзийклмнопрстуфхцчшщъыьэюяєіїґўђјљњћџѓѕќ"
_GREEK = "αβγδεζηθικλμνξοπρστυφχψωάέήίόύώϊϋ"
_SYMBOLS = "ßİıς€£¥¢₹₽₩₫₴₺฿₱₪§©®™°±×÷²³¼½¾«»„¿¡•№≤≥"
# Each group is one class, which its first letter names.
_LOOK_ALIKES = (
    "AАΑ BВΒ CС EЕΕ HНΗ IІΙ JЈ KКΚ MМΜ NΝ OОΟ PРΡ SЅ TТΤ XХΧ YΥ ZΖ ËЁ ÏЇΪ ŸΫ ĐÐ ГΓ ПΠ ФΦ aа cс eе iі jј oоο pр sѕ "
    "xх yу ëё ïї óό кκ μµ"
).split()
# Marks that only typography tells apart
_PLAIN_MARKS = {
    "'": "‘’ʼ´′",
    '"': "“”″",
    "-": "‐‑–—−",
    "...": "…",
    "°": "º",
    "Ø": "⌀∅",
    "•": "·∙",
    "fi": "ﬁ",
    "fl": "ﬂ",
}

FOLD = str.maketrans(
    {other: group[0] for group in _LOOK_ALIKES for other in group[1:]}
    | {mark: plain for plain, marks in _PLAIN_MARKS.items() for mark in marks}
)
_LOWER = _ACCENTED + _VIETNAMESE + _CYRILLIC + _GREEK
LETTERS = _ASCII + _LOWER + _LOWER.upper() + _SYMBOLS
CHARSET = ["", *dict.fromkeys(LETTERS.translate(FOLD)), FOREIGN]
ASCII_CHARSET = ["", *_ASCII, FOREIGN]
SCRIPTS = ("LATIN", "CYRILLIC", "GREEK")


@cache
def script_of(character: str) -> str:
    """The first word of a letter's Unicode name, and "" for anything that is not a letter."""
    return unicodedata.name(character.replace("µ", "u"), "?").split()[0] if character.isalpha() else ""


def folded(text: str) -> str:
    """Equal for texts that look the same."""
    return " ".join((text if text.isascii() else unicodedata.normalize("NFC", text).translate(FOLD)).split())


# For each script, from a class's name to that script's letter.
SPELLINGS = {
    script: {group[0]: letter for group in _LOOK_ALIKES for letter in group[::-1] if script_of(letter) == script}
    for script in SCRIPTS
}


@cache
def scripts_drawing(character: str) -> frozenset[str]:
    """The scripts in which a folded character can stand."""
    own = script_of(character)
    return frozenset([own, *(s for s in SCRIPTS if character in SPELLINGS[s])] if own else SCRIPTS)


class Encoder:
    """From text to a charset's classes."""

    def __init__(self, charset: Sequence[str]) -> None:
        self._classes = {character: index for index, character in enumerate(charset)}

    def __call__(self, text: str) -> list[int]:
        known = "".join(c if c in self._classes else FOREIGN for c in folded(text))
        return [self._classes[c] for c in re.sub(f"{FOREIGN}+", FOREIGN, known)]
