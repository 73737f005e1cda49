"""Finds usable fonts and draws their glyphs, once each."""

import random
import re
import string
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path

import numpy as np
from fontTools.ttLib import TTFont, TTLibError
from PIL import Image as Canvas
from PIL import ImageDraw, ImageFont

from boxadjuster.imaging.arrays import Image
from boxadjuster_client import InputError

CAP_HEIGHT = 28  # pixels; every font is sized so that its H is this tall
_NOT_LETTERS = re.compile(
    r"math|symbol|ding|D050|initial|keyboard|LinBiolinum_K|_I\.|hairline|Mekanus|EBGaramondSC", re.I
)
_COMMON_ON_SIGNS = re.compile(
    r"Liberation|Nimbus|Heros|Adventor|Roboto|Open Sans|Lato|Gillius|Inter|Spartan|Gothic|Carlito|Bebas|PT Sans|DIN",
    re.I,
)


@dataclass(frozen=True)
class Glyph:
    ink: Image
    left: int  # from the pen
    top: int  # from the baseline
    advance: float


class Font:
    def __init__(self, path: Path) -> None:
        with TTFont(path, fontNumber=0, lazy=True) as tables:
            self.characters = frozenset(map(chr, tables.getBestCmap() or ()))
        probe = ImageFont.truetype(path, 100, layout_engine=ImageFont.Layout.BASIC)
        self._face = probe.font_variant(size=100 * CAP_HEIGHT / max(-probe.getbbox("H", anchor="ls")[1], 40))
        self.family, self.style = (name or "" for name in probe.getname())
        self.monospaced = probe.getlength("i") == probe.getlength("W")
        self.glyph = cache(self._draw)

    def _draw(self, character: str) -> Glyph:
        left, top, right, bottom = map(int, self._face.getbbox(character, anchor="ls"))
        canvas = Canvas.new("L", (max(right - left, 1), max(bottom - top, 1)))
        ImageDraw.Draw(canvas).text((-left, -top), character, 255, self._face, anchor="ls")
        x, y, right, bottom = canvas.getbbox() or (0, 0, 1, 1)
        return Glyph(np.asarray(canvas)[y:bottom, x:right], left + x, top + y, self._face.getlength(character))


class FontLibrary:
    """Picks fonts so that large families do not crowd out small ones, and sign faces come most often."""

    def __init__(self, folders: Iterable[Path]) -> None:
        folders = list(folders)
        paths = sorted(
            p for folder in folders for p in folder.rglob("*") if p.suffix.lower() in {".ttf", ".otf", ".ttc"}
        )
        self.fonts = [font for path in paths if (font := _open(path))]
        if not self.fonts:
            raise InputError(f"no font with the ASCII letters in {', '.join(map(str, folders))}: give --fonts")
        sizes = Counter(font.family.split()[0] for font in self.fonts)
        self._weights = {font: _popularity(font) / sizes[font.family.split()[0]] ** 0.7 for font in self.fonts}
        self._choices = cache(self._covering)

    def pick(self, rng: random.Random, covering: str = "A", monospaced: bool = False) -> Font:
        """A font with the wanted traits, or any font where the library has none."""
        fonts, weights = self._choices(covering, monospaced)
        return rng.choices(fonts, cum_weights=weights)[0]

    def _covering(self, character: str, monospaced: bool) -> tuple[list[Font], list[float]]:
        fonts = [f for f in self.fonts if character in f.characters and f.monospaced >= monospaced] or self.fonts
        return fonts, list(accumulate(self._weights[font] for font in fonts))


def _open(path: Path) -> Font | None:
    if _NOT_LETTERS.search(path.name):
        return None
    try:
        font = Font(path)
    except (OSError, TTLibError):
        return None
    return font if font.family and font.characters >= set(string.ascii_letters + string.digits) else None


def _popularity(font: Font) -> float:
    style = font.style.lower()
    weight = 3.0 if _COMMON_ON_SIGNS.search(font.family) else 1.0
    weight *= 0.25 if "italic" in style or "oblique" in style else 1
    weight *= 1.6 if "bold" in style or "black" in style else 1
    return weight * (0.4 if font.monospaced or "thin" in style else 1)
