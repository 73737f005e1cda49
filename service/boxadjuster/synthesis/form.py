"""A piece of a document: paragraphs, a form or a table, as printed or as a scanner or a fax leaves it."""

import random

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Image
from boxadjuster.synthesis.camera import grain
from boxadjuster.synthesis.corpus import UNREAD, code, pick_language
from boxadjuster.synthesis.fonts import FontLibrary
from boxadjuster.synthesis.glyphs import CAP_HEIGHT
from boxadjuster.synthesis.lettering import BORDER, Setting, Sign, Word, arrange, compose, draw_line

_STYLES = {"": 40, "office": 33, "mono": 23, "dots": 4}


def draw_form(rng: random.Random, fonts: FontLibrary, width: float, height: float) -> Sign:
    """Fills about `width` x `height` pixels of ink."""
    language, style = pick_language(rng), rng.choices(list(_STYLES), list(_STYLES.values()))[0]
    columns = max(round(width / CAP_HEIGHT / rng.uniform(2, 8)), 1) if rng.random() < 0.2 else 0
    codes, pitch = (
        rng.choice((0.1, 0.2, 0.5)),
        round(CAP_HEIGHT * (1.4 + 1.6 * rng.random() ** 2 + 0.4 * bool(columns))),
    )
    tracking, tabs = CAP_HEIGHT * rng.triangular(-0.06, 0.1, 0), rng.choice((0, 0.1, 0.3))
    rows, places = list[Sign](), list[tuple[int, int]]()
    for y in range(0, max(int(height), 1), pitch):
        if rows and rng.random() < 0.12:
            continue
        indent = 0 if columns or rng.random() < 0.6 else rng.randrange(int(width * 0.6) + 1)
        count = columns or rng.randint(1, int(width / 110) + 2)
        face, words = compose(rng, fonts, language, count, 0.7 if columns else codes, 0.25, style)
        shaped = language in UNREAD and language not in {"zh", "ja", "ko"} and style != "dots"
        setting = Setting(tracking, rng.triangular(0.65, 1.5, 1), tabs, width - indent, shaped=shaped)
        if not columns:
            rows.append(
                draw_line(rng, face, words, setting._replace(scale=rng.choice((1, 1, 1, rng.uniform(0.75, 1)))))
            )
            places.append((indent, y))
            continue
        for column, word in enumerate(words):
            lone = word[:1] if rng.random() < 0.8 else code(rng)[:1]
            cell = draw_line(rng, face, [word], setting)
            cell = draw_line(rng, face, [lone], setting) if cell.ink.shape[1] > width / columns - 14 else cell
            rows.append(cell)
            x = (column + 0.5) * width / columns - cell.ink.shape[1] / 2 + rng.uniform(-5, 5)
            places.append((max(round(x), 0), y + max(CAP_HEIGHT - len(cell.ink), 0) // 2))
    sign, stroke = arrange(rows, places), rng.choice((1, 2, 2, 3, 4))
    if columns and rng.random() < 0.8:
        _grid(sign.ink, width / columns, pitch, stroke)
    elif rng.random() < 0.6:
        for line in sign.lines:
            _rule(rng, sign.ink, line, stroke)
    return sign


def _grid(ink: Image, column: float, pitch: int, stroke: int) -> None:
    for x in np.arange(BORDER, ink.shape[1], column).astype(int):
        ink[:, x : x + stroke] = 255
    for y in range(BORDER - (pitch - CAP_HEIGHT) // 2 + 2, len(ink), pitch):
        ink[y : y + stroke] = 255


def _rule(rng: random.Random, ink: Image, line: list[Word], stroke: int) -> None:
    """Underlines, lines to write on, tick boxes, leaders, cell walls and shading: none is part of a word."""
    _, lefts, tops, rights, bottoms = zip(*line, strict=True)
    first, kind, top, base = rng.randrange(len(line)), rng.random(), int(min(tops)), int(min(bottoms))
    base, end = max(base, top + 20), int(rights[-1])
    if kind < 0.4:
        y, run = base + rng.randint(-2, 9), rng.choice((0, 0, rng.randint(10, 400)))
        stop = int(rights[rng.randrange(first, len(line))]) + run
        ink[y : y + stroke, max(int(lefts[first]) - run // 6, 0) : stop] = 255
    elif kind < 0.5:
        ink[base - 1 : base - 1 + stroke, end + rng.randint(2, 14) : end + rng.randint(60, 500)] = 255
    elif kind < 0.58:
        side, x = rng.randint(20, 36), rng.choice((int(lefts[0]) - rng.randint(44, 64), end + rng.randint(10, 40)))
        cv2.rectangle(ink, (x, base - side), (x + side, base + 2), 255, stroke)
    elif kind < 0.63:
        for x in range(end + rng.randint(16, 30), end + rng.randint(120, 400), step := rng.randint(9, 20)):
            ink[base - 4 : base, x : x + (4 if stroke > 1 else step - 4)] = 255
    elif kind < 0.75:
        corner = int(lefts[0]) - rng.randint(4, 30), top - rng.randint(2, 9)
        cv2.rectangle(ink, corner, (end + rng.randint(4, 300), int(max(bottoms)) + rng.randint(1, 8)), 255, stroke)
    elif kind < 0.8:
        band = ink[top - 7 : int(max(bottoms)) + 6]
        np.maximum(band, np.clip(grain(rng, *band.shape) * rng.uniform(10, 90) + 55, 0, 255).astype(np.uint8), out=band)


def scanned(rng: random.Random, ink: Image) -> Image:
    """In black and white only: strokes swell and run together, or thin and break, and dust becomes specks."""
    height, width = ink.shape
    coarse = rng.choice((2, 2, 3))
    noise = cv2.resize(grain(rng, height // coarse, width // coarse), (width, height))
    soft = cv2.GaussianBlur(ink, (0, 0), rng.uniform(0.7, 1.7))
    level = rng.triangular(0.16, 0.6, 0.3) * float(np.quantile(soft[::3, ::3], 0.997))
    noisy = cv2.addWeighted(soft, 1, noise, level * rng.uniform(0.1, 0.33), 0, dtype=cv2.CV_8U)
    black = cv2.threshold(noisy, level, 255, cv2.THRESH_BINARY)[1]
    for _ in range(int(ink.size * 3e-4 * rng.random() ** 4)):
        cv2.circle(black, (rng.randrange(width), rng.randrange(height)), rng.choice((1, 1, 1, 2, 3)), 255, -1)
    return np.asarray(black)
