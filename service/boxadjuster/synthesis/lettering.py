"""Sets lines of words in ink, and records where each word is."""

import random
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Image
from boxadjuster.synthesis.corpus import UNREAD, display_number, line_of_words
from boxadjuster.synthesis.fonts import FontLibrary
from boxadjuster.synthesis.glyphs import CAP_HEIGHT, Face, Glyph

Word = tuple[str, float, float, float, float]  # text, left, top, right, bottom
BORDER = 3 * CAP_HEIGHT


@dataclass
class Sign:
    ink: Image
    lines: list[list[Word]]

    @property
    def extent(self) -> tuple[float, float, float, float]:
        _, lefts, tops, rights, bottoms = zip(*(word for line in self.lines for word in line), strict=True)
        return min(lefts), min(tops), max(rights), max(bottoms)


class Setting(NamedTuple):
    tracking: float  # pixels between letters
    space: float  # between words, as a share of the face's own
    tabs: float  # the share of spaces that are much wider
    widest: float
    scale: float = 1
    arc: float = 0  # how far the line's middle sags, in pixels
    stacked: bool = False  # upright letters in a column, seen turned so that it runs to the right
    shaped: bool = False  # each word is drawn whole


def compose(
    rng: random.Random, fonts: FontLibrary, language: str, count: int, codes: float, marks: float, style: str
) -> tuple[Face, list[str]]:
    """Words, and a face for them. `style` is one of `FontLibrary.pick`, "dots" or "display"."""
    if style == "display":
        return rng.choice(fonts.displays), [display_number(rng) for _ in range(min(count, 2))]
    words = line_of_words(rng, count, "en" if style == "dots" else language, codes, marks)
    if style == "dots":
        return rng.choice(fonts.dot_matrices), words
    return fonts.pick(rng, "".join(words), "other script" if language in UNREAD else style), words


def _turned(glyph: Glyph) -> Glyph:
    return Glyph(
        np.rot90(glyph.ink), CAP_HEIGHT + glyph.top, -(glyph.ink.shape[1] + CAP_HEIGHT) // 2, 1.15 * CAP_HEIGHT
    )


def draw_line(rng: random.Random, face: Face, words: list[str], setting: Setting) -> Sign:
    space = max(setting.tracking, 0) * rng.uniform(0.6, 1.4) + face.glyph(" ").advance * setting.space + 0.5
    pen, placed, line, span = 0.0, [], [], CAP_HEIGHT * 0.8 * sum(map(len, words))
    for word in words:
        text = "".join(c for c in (word.upper() if face.capitals_only else word) if c in face.characters)[:26] or "0"
        glyphs, drawn = [], ""
        for unit in [text] if setting.shaped else text:
            glyph = _turned(face.glyph(unit)) if setting.stacked else face.glyph(unit)
            if glyph.ink.size > 1:  # some fonts list characters that they leave blank
                x, sag = round(pen + glyph.left + rng.random() - 0.5), setting.arc * 4 * pen / span * (1 - pen / span)
                glyphs.append((x, y := glyph.top + round(sag), x + glyph.ink.shape[1], y + len(glyph.ink), glyph.ink))
                pen, drawn = pen + glyph.advance + setting.tracking, drawn + unit
        if glyphs:
            lefts, tops, rights, bottoms, _ = zip(*glyphs, strict=True)
            line.append((drawn, min(lefts), min(tops), max(rights), max(bottoms)))
            placed += glyphs
        pen += space * (rng.uniform(2, 9) if rng.random() < setting.tabs else 1)
        if pen > setting.widest:
            break
    if not line:
        return Sign(np.full((3, 12), 255, np.uint8), [[("-", 0, 0, 12, 3)]])
    left, top, right, bottom = map(int, Sign(placed[0][4], [line]).extent)
    canvas: Image = np.zeros((bottom - top, right - left), np.uint8)
    for x0, y0, x1, y1, ink in placed:
        spot = canvas[y0 - top : y1 - top, x0 - left : x1 - left]
        np.maximum(spot, ink, out=spot)
    if (scale := setting.scale) != 1:
        canvas = cv2.resize(canvas, (max(round(canvas.shape[1] * scale), 1), max(round(len(canvas) * scale), 1)))
    return Sign(canvas, [[_moved(word, -left, -top, scale) for word in line]])


def _moved(word: Word, x: float, y: float, scale: float = 1) -> Word:
    text, left, top, right, bottom = word
    return text, (left + x) * scale, (top + y) * scale, (right + x) * scale, (bottom + y) * scale


def arrange(rows: list[Sign], places: list[tuple[int, int]]) -> Sign:
    """One sign, with each row's top-left corner at its place, and a border around them."""
    width, height = np.max([np.add(place, row.ink.shape[::-1]) for row, place in zip(rows, places, strict=True)], 0)
    ink, lines = np.zeros((height + 2 * BORDER, width + 2 * BORDER), np.uint8), []
    for row, (x, y) in zip(rows, places, strict=True):
        ink[BORDER + y :, BORDER + x :][: len(row.ink), : row.ink.shape[1]] = row.ink
        lines.append([_moved(word, BORDER + x, BORDER + y) for word in row.lines[0]])
    return Sign(ink, lines)
