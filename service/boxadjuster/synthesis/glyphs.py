"""Typefaces that draw a glyph once and keep it: font files, dot-matrix print, and seven-segment displays."""

import random
from abc import ABC, abstractmethod
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from fontTools.ttLib import TTFont
from PIL import Image as Canvas
from PIL import ImageDraw, ImageFont

from boxadjuster.imaging.arrays import Image

CAP_HEIGHT = 28  # pixels; every face is sized so that its H is this tall


class Glyph(NamedTuple):
    ink: Image
    left: int  # from the pen
    top: int  # from the baseline
    advance: float


def _trimmed(ink: Image, left: int, top: int, advance: float) -> Glyph:
    x, y, width, height = cv2.boundingRect(ink)
    return Glyph(ink[y : y + max(height, 1), x : x + max(width, 1)], left + x, top + y, advance)


class Face(ABC):
    characters: frozenset[str]
    capitals_only = False

    def __init__(self) -> None:
        self.glyph = cache(self._draw)

    @abstractmethod
    def _draw(self, text: str) -> Glyph: ...


class Font(Face):
    """A glyph may be a whole word, which is then shaped as its script needs, if Pillow has its Raqm layout."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        with TTFont(path, fontNumber=0, lazy=True) as tables:
            self.characters = frozenset(map(chr, tables.getBestCmap() or ()))
        if self.characters & {"あ", "가"}:  # these may draw a backslash as a yen or a won
            self.characters -= {"\\"}
        probe = ImageFont.truetype(path, 100, layout_engine=ImageFont.Layout.BASIC)
        cap = -probe.getbbox("H", anchor="ls")[1] if "H" in self.characters else 70
        self._path, self._face = path, probe.font_variant(size=100 * CAP_HEIGHT / max(cap, 40))
        self._shaping: ImageFont.FreeTypeFont | None = None
        self.family, self.style = (name or "" for name in probe.getname())
        self.monospaced = probe.getlength("i") == probe.getlength("W")
        self.capitals_only = (
            probe.getbbox("gpy", anchor="ls")[3] < 8 or -probe.getbbox("x", anchor="ls")[1] > 0.93 * cap
        )

    def _draw(self, text: str) -> Glyph:
        face = self._face
        if len(text) > 1:
            face = self._shaping = self._shaping or ImageFont.truetype(self._path, face.size)
        left, top, right, bottom = map(int, face.getbbox(text, anchor="ls"))
        canvas = Canvas.new("L", (max(right - left, 1), max(bottom - top, 1)))
        ImageDraw.Draw(canvas).text((-left, -top), text, 255, face, anchor="ls")
        return _trimmed(np.asarray(canvas), left, top, face.getlength(text))


class DotMatrix(Face):
    """A font's letters on a coarse grid of dots."""

    def __init__(self, rng: random.Random, font: Font) -> None:
        super().__init__()
        self._font, self._pitch = font, rng.choice((3, 4, 4))
        self.characters, self.capitals_only = frozenset(c for c in font.characters if c < "\x7f"), font.capitals_only
        offsets = np.arange(self._pitch) - (self._pitch - 1) / 2
        self._dot = np.clip(rng.uniform(0.55, 0.8) * self._pitch - np.hypot(offsets, offsets[:, None]), 0, 1) ** 2

    def _draw(self, text: str) -> Glyph:
        (ink, left, top, advance), pitch = self._font.glyph(text), self._pitch
        ink = np.pad(ink, ((top % pitch, -(top + len(ink)) % pitch), (0, -ink.shape[1] % pitch)))
        cells = ink.reshape(len(ink) // pitch, pitch, -1, pitch).mean((1, 3))
        dots = np.kron(cells > 0.42 * cells.max(), self._dot)
        return _trimmed((255 * dots).astype(np.uint8), left, top - top % pitch, advance + 1)


class SevenSegment(Face):
    characters = frozenset("0123456789.:- ")

    def __init__(self, rng: random.Random) -> None:
        super().__init__()
        self._width, self._stroke, self._gap = rng.uniform(10, 17), rng.uniform(1.8, 4.6), rng.uniform(0, 1.3)
        self._space, self._slant = rng.uniform(4, 9), rng.choice((0, rng.uniform(0, 0.18)))
        lit = ["abcdef", "bc", "abged", "abgcd", "fgbc", "afgcd", "afgecd", "abc", "abcdefg", "abfgcd"]
        self._lit = dict(zip("0123456789", lit, strict=True)) | {"-": "g", "7": rng.choice(("abc", "abc", "fabc"))}
        self._point_is_free = rng.random() < 0.65  # it sits between two digits, and takes no room

    def _draw(self, text: str) -> Glyph:
        half, width, scale = self._stroke / 2, self._width, 4
        top, middle, bottom = half - CAP_HEIGHT, -CAP_HEIGHT / 2, -half
        advance, shapes = width + self._stroke + self._space, []
        bars: dict[str, tuple[float, ...]] = {
            "a": (0, top, width, top),
            "g": (0, middle, width, middle),
            "d": (0, bottom, width, bottom),
        }
        bars |= {"f": (0, top, 0, middle), "e": (0, middle, 0, bottom)}
        bars |= {"b": (width, top, width, middle), "c": (width, middle, width, bottom)}
        for start, stop in (np.reshape(bars[name], (2, 2)) for name in self._lit.get(text, "")):
            along = np.sign(stop - start)
            start, stop, side = start + along * self._gap, stop - along * self._gap, along[::-1] * half
            inner = start + along * half, stop - along * half
            shapes.append(np.array([start, inner[0] + side, inner[1] + side, stop, inner[1] - side, inner[0] - side]))
        if text in ".:":
            free = text == "." and self._point_is_free
            x, advance = (-half - self._space / 2, 0) if free else (0, self._stroke + self._space / 2)
            square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * half * 0.95
            shapes = [square + (x, y) for y in ((bottom,) if text == "." else (-8, -20))]
        canvas, corner = np.zeros((40 * scale, 48 * scale), np.uint8), np.array([-12, -34])
        for shape in shapes:
            cv2.fillConvexPoly(canvas, ((shape @ [[1, 0], [-self._slant, 1]] - corner) * scale).astype(np.int32), 255)
        return _trimmed(cv2.resize(canvas, (48, 40), interpolation=cv2.INTER_AREA), -12, -34, advance)
