"""Pictures with text at known places, in the font that comes with Pillow."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from shapely import Polygon

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
DEJAVU = Path("/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf")


def rectangle(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def draw(words, size=(480, 200), font_size=32, paper="#e8e4d8", ink="#202840"):
    """`words` is {text: (x, y)}. Returns the picture, and each text's box with the usual margin."""
    image, font, boxes = Image.new("RGB", size, paper), ImageFont.load_default(font_size), {}
    pen = ImageDraw.Draw(image)
    for text, place in words.items():
        pen.text(place, text, ink, font)
        left, top, right, bottom = pen.textbbox(place, text, font)
        margin = round(0.14 * (bottom - top))
        boxes[text] = rectangle(left - margin + 1, top - margin, right + margin - 2, bottom + margin - 1)
    return image, boxes


def page_of(words):
    """A column of words in any script that DejaVu has, and their boxes."""
    if not DEJAVU.exists() and "BOXADJUSTER_TEST_STRICT" not in os.environ:
        pytest.skip("needs the DejaVu fonts")
    font = ImageFont.truetype(DEJAVU, 24)
    image, boxes = Image.new("L", (400, 50 * len(words) + 20), 235), []
    for row, word in enumerate(words):
        ImageDraw.Draw(image).text((30, 20 + 50 * row), word, 30, font)
        left, top, right, bottom = ImageDraw.Draw(image).textbbox((30, 20 + 50 * row), word, font)
        boxes.append(rectangle(left - 2, top - 3, right + 2, bottom + 3))
    return image, boxes


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def shifted(points, left=0, top=0, right=0, bottom=0):
    return (np.array(points) + rectangle(left, top, right, bottom)).tolist()


def iou(a, b):
    a, b = Polygon(a), Polygon(b)
    return a.intersection(b).area / a.union(b).area


def row(points, *tail):
    return ",".join([*(str(round(value)) for point in points for value in point), *tail]) + "\n"


SIGN, BOXES = draw({"MARKET": (60, 30), "Station": (250, 120)})
SIGN_PNG = encoded(SIGN)
MARKET, STATION = BOXES.values()
ROUGH_MARKET = shifted(MARKET, left=22, top=-7, right=9, bottom=-4)
ROUGH_STATION = shifted(STATION, left=-12, top=6, right=-14, bottom=8)
