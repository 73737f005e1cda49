"""A sign: a few lines in large letters, with the rules, arrows and logos that stand near them."""

import random
from itertools import accumulate

import cv2
import numpy as np

from boxadjuster.synthesis.corpus import UNREAD, pick_language
from boxadjuster.synthesis.fonts import FontLibrary
from boxadjuster.synthesis.glyphs import CAP_HEIGHT
from boxadjuster.synthesis.lettering import Setting, Sign, arrange, compose, draw_line


def draw_sign(rng: random.Random, fonts: FontLibrary) -> Sign:
    language, rows = pick_language(rng), list[Sign]()
    style = rng.choices(("", "display", "dots", "stacked"), (95, 2, 1.5, 1.5))[0]
    for _ in range(1 if style == "stacked" else rng.choice((1, 1, 2, 2, 3, 3, 4))):
        language = "en" if rows and rng.random() < 0.25 else language
        count = rng.choice((1, 2, 2, 2, 3, 3, 4))
        face, words = compose(rng, fonts, language, count, 0.3 if style else 0.1, 0.07, style)
        wide = rng.random() < 0.14 and style != "display"
        stacked = style == "stacked" and language not in UNREAD
        setting = Setting(
            tracking=CAP_HEIGHT * (rng.uniform(0.15, 0.75) if wide else rng.uniform(-0.07, 0.12)),
            # Signs set their words far closer than books do.
            space=rng.uniform(1, 2) if stacked or style == "display" else rng.triangular(0.3, 1.35, 0.6),
            tabs=0.06,
            widest=20 * CAP_HEIGHT,
            scale=rng.uniform(0.55, 1.3) if rows and rng.random() < 0.4 else 1,
            arc=rng.gauss(0, 8) if rng.random() < 0.05 else 0,
            stacked=stacked,
            shaped=language in UNREAD and language not in {"zh", "ja", "ko"} and style in {"", "stacked"},
        )
        words = [word.upper().ljust(3, "1") for word in words[:1]] if stacked else words
        rows.append(draw_line(rng, face, words, setting))
    leading = round(CAP_HEIGHT * (rng.uniform(0.04, 0.5) if rng.random() < 0.7 else rng.uniform(0.4, 1.2)))
    width, align = max(row.ink.shape[1] for row in rows), rng.choice((0, 0, 0.5, 0.5, rng.random()))
    tops = accumulate((len(row.ink) + leading for row in rows), initial=0)
    sign = arrange(rows, [(round(align * (width - row.ink.shape[1])), y) for row, y in zip(rows, tops, strict=False)])
    if rng.random() < 0.42:
        _decorate(rng, sign)
    return sign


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
