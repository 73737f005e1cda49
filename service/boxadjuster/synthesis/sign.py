"""Lays out lines of text on a flat sign, and records where the ink of each word is."""

import random
from dataclasses import dataclass

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Image
from boxadjuster.synthesis.corpus import line_of_words
from boxadjuster.synthesis.fonts import CAP_HEIGHT, Font, FontLibrary

Word = tuple[str, float, float, float, float]  # text, left, top, right, bottom
_BORDER = 3 * CAP_HEIGHT
_WIDEST = 22 * CAP_HEIGHT
_SAMPLE_LETTER = {"en": "A", "zh": "这", "ru": "ж"}


@dataclass
class Sign:
    ink: Image
    lines: list[list[Word]]

    @property
    def extent(self) -> tuple[float, float, float, float]:
        _, lefts, tops, rights, bottoms = zip(*(word for line in self.lines for word in line), strict=True)
        return min(lefts), min(tops), max(rights), max(bottoms)


def draw_sign(rng: random.Random, fonts: FontLibrary, document: bool) -> Sign:
    language = rng.choices(("en", "zh", "ru"), (0.93, 0.06, 0.01))[0]
    font = fonts.pick(rng, _SAMPLE_LETTER[language], monospaced=document and rng.random() < 0.4)
    tracking = _tracking(rng, document)
    rows: list[Sign] = []
    for _ in range(rng.choice((2, 3, 4) if document else (1, 1, 2, 2, 3, 3))):
        if rows and not document and rng.random() < 0.4:
            language = language if rng.random() < 0.7 else "en"
            font, tracking = fonts.pick(rng, _SAMPLE_LETTER[language]), _tracking(rng, document)
        count = rng.randint(2, 6) if document else rng.choice((1, 2, 2, 2, 3, 3, 4))
        words = line_of_words(rng, count, language, codes=0.3 if document else 0.09)
        scale = rng.uniform(0.5, 1.3) if rows and not document and rng.random() < 0.4 else 1
        rows.append(_draw_line(rng, font, words, tracking, scale))
    sign = _stack(rng, rows)
    if rng.random() < 0.42:
        _decorate(rng, sign)
    return sign


def _tracking(rng: random.Random, document: bool) -> float:
    wide = not document and rng.random() < 0.14
    return CAP_HEIGHT * (rng.uniform(0.15, 0.75) if wide else rng.uniform(-0.06, 0.12))


def _draw_line(rng: random.Random, font: Font, words: list[str], tracking: float, scale: float) -> Sign:
    # Signs set their words far closer than books do.
    space = max(tracking, 0) * rng.uniform(0.5, 1.4) + font.glyph(" ").advance * rng.triangular(0.25, 1.35, 0.55) + 0.5
    pen, placed, boxes = 0.0, [], []
    for text in words:
        text = "".join(c for c in text if c in font.characters)[:20] or "0"
        glyphs = []
        for glyph in map(font.glyph, text):
            glyphs.append((round(pen + glyph.left + rng.uniform(-0.6, 0.6)), glyph.top, glyph.ink))
            pen += glyph.advance + tracking
        edges = np.array([(x, y, x + ink.shape[1], y + ink.shape[0]) for x, y, ink in glyphs])
        boxes.append([*edges[:, :2].min(0), *edges[:, 2:].max(0)])
        placed.append((text, glyphs))
        pen += space * (rng.uniform(2, 6) if rng.random() < 0.08 else 1)
        if pen > _WIDEST:
            break
    corners = np.array(boxes)
    (left, top), (right, bottom) = corners[:, :2].min(0), corners[:, 2:].max(0)
    canvas = np.zeros((bottom - top, right - left), np.uint8)
    for _, glyphs in placed:
        for x, y, ink in glyphs:
            spot = canvas[y - top : y - top + ink.shape[0], x - left : x - left + ink.shape[1]]
            np.maximum(spot, ink, out=spot)
    size = max(round(canvas.shape[1] * scale), 1), max(round(canvas.shape[0] * scale), 1)
    corners = (corners - (left, top, left, top)) * scale
    line = [(text, x0, y0, x1, y1) for (text, _), (x0, y0, x1, y1) in zip(placed, corners.tolist(), strict=True)]
    return Sign(cv2.resize(canvas, size), [line])


def _stack(rng: random.Random, rows: list[Sign]) -> Sign:
    leading = round(CAP_HEIGHT * (rng.uniform(0.04, 0.5) if rng.random() < 0.7 else rng.uniform(0.4, 1.2)))
    width = max(row.ink.shape[1] for row in rows)
    height = sum(row.ink.shape[0] + leading for row in rows) - leading
    ink = np.zeros((height + 2 * _BORDER, width + 2 * _BORDER), np.uint8)
    align, y, lines = rng.choice((0, 0, 0.5, 0.5, rng.random())), _BORDER, []
    for row in rows:
        x = _BORDER + round(align * (width - row.ink.shape[1]))
        ink[y : y + row.ink.shape[0], x : x + row.ink.shape[1]] = row.ink
        lines.append([(text, x0 + x, y0 + y, x1 + x, y1 + y) for text, x0, y0, x1, y1 in row.lines[0]])
        y += row.ink.shape[0] + leading
    return Sign(ink, lines)


def _decorate(rng: random.Random, sign: Sign) -> None:
    """Rules, frames, arrows and logos in the text's own ink: near the words, but no part of them."""
    line = rng.choice(sign.lines)
    left, top, right, bottom = map(int, (line[0][1], min(w[2] for w in line), line[-1][3], max(w[4] for w in line)))
    gap, stroke, kind = rng.randint(3, 16), rng.randint(1, 4), rng.random()
    if kind < 0.2:
        y = rng.choice((top - gap // 2 - 2, bottom + gap // 2 + 2))
        cv2.line(sign.ink, (left - rng.randint(0, 80), y), (right + rng.randint(0, 80), y), 255, stroke)
    elif kind < 0.4:
        x0, y0, x1, y1 = map(int, sign.extent)
        cv2.rectangle(sign.ink, (x0 - gap - 3, y0 - gap), (x1 + gap + 3, y1 + gap), 255, stroke)
    else:
        radius = rng.randint(7, 24)
        side = rng.choice((-1, 1))
        centre = np.array([(left if side < 0 else right) + side * (radius + gap + 2), (top + bottom) / 2])
        if kind < 0.55:
            tail, tip = (centre + [(-side * radius, 0), (side * radius, 0)]).astype(int)
            cv2.arrowedLine(sign.ink, tail.tolist(), tip.tolist(), 255, stroke + 2, tipLength=0.45)
            return
        shape = centre + [[rng.uniform(-radius, radius) for _ in "xy"] for _ in range(rng.randint(4, 9))]
        if kind < 0.65:
            cv2.circle(sign.ink, centre.astype(int).tolist(), radius, 255, -1)
        elif kind < 0.75:
            cv2.rectangle(
                sign.ink, (centre - radius).astype(int).tolist(), (centre + radius).astype(int).tolist(), 255, -1
            )
        elif kind < 0.83:
            shape = centre + radius * np.array([[-side, -1], [-side, 1], [rng.uniform(0, side), 0]])
        cv2.fillPoly(sign.ink, [shape.astype(np.int32)], 0 if kind < 0.75 else 255)
