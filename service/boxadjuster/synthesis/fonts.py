"""Finds usable fonts, and picks one for a text."""

import random
import re
import string
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import accumulate
from pathlib import Path

from fontTools.ttLib import TTLibError

from boxadjuster.synthesis.glyphs import DotMatrix, Font, SevenSegment
from boxadjuster_client import InputError

_NOT_LETTERS = re.compile(
    r"math|symbol|ding|D050|initial|keyboard|LinBiolinum_K|_I\.|hairline|Mekanus|EBGaramondSC|DSEG|music|emoji", re.I
)
_COMMON = re.compile(
    r"Liberation|Nimbus|Heros|Adventor|Roboto|Open Sans|Lato|Gillius|Inter|Spartan|Gothic|Carlito|Bebas|PT Sans|DIN"
    r"|Termes|Cursor|Courier|DejaVu|Tinos|Arimo",
    re.I,
)
_OFFICE = re.compile(r"Liberation|Nimbus|Heros|Termes|Cursor|Courier|Free|Schola|Typewriter|Carlito|Pagella", re.I)


class FontLibrary:
    """Picks fonts so that large families do not crowd out small ones, and common faces come most often."""

    def __init__(self, folders: Iterable[Path]) -> None:
        folders = list(folders)
        paths = sorted(
            p for folder in folders for p in folder.rglob("*") if p.suffix.lower() in {".ttf", ".otf", ".ttc"}
        )
        self._all = [font for path in paths if (font := _open(path))]
        self.fonts = [font for font in self._all if font.characters >= set(string.ascii_letters + string.digits)]
        if not self.fonts:
            raise InputError(f"no font with the ASCII letters in {', '.join(map(str, folders))}: give --fonts")
        rng, upright = random.Random(0), [font for font in self.fonts if font.style in {"Regular", "Book", "Medium"}]
        printers = [font for font in upright if font.monospaced] or self.fonts
        self.dot_matrices = [DotMatrix(rng, rng.choice(printers)) for _ in range(40)]
        self.displays = [SevenSegment(rng) for _ in range(120)]
        self._choices = cache(self._covering)

    def pick(self, rng: random.Random, text: str, style: str = "") -> Font:
        """A font that covers `text` if there is one. `style` is "mono", "office", "other script" or any."""
        fonts, weights = self._choices(max(max(text), "A"), style)
        for font in rng.choices(fonts, cum_weights=weights, k=6):
            if font.characters.issuperset(text):
                break
        return font

    def _covering(self, character: str, style: str) -> tuple[list[Font], list[float]]:
        fonts = [f for f in (self._all if style == "other script" else self.fonts) if character in f.characters]
        suited = [
            f for f in fonts if (f.monospaced if style == "mono" else style != "office" or _OFFICE.search(f.family))
        ]
        fonts = suited or fonts or self.fonts
        sizes = Counter(font.family.split()[0] for font in fonts)
        return fonts, list(accumulate(_popularity(font) / sizes[font.family.split()[0]] ** 0.7 for font in fonts))


def _open(path: Path) -> Font | None:
    if _NOT_LETTERS.search(path.name):
        return None
    try:
        font = Font(path)
    except (OSError, TTLibError):
        return None
    return font if font.family else None


@cache
def _popularity(font: Font) -> float:
    style = font.style.lower()
    weight = 3.0 if _COMMON.search(font.family) else 1.0
    weight *= 0.25 if "italic" in style or "oblique" in style else 1
    weight *= 1.4 if "bold" in style or "black" in style else 1
    return weight * (0.4 if font.monospaced or "thin" in style else 1)
