"""Draws examples/ and the calibration sheet from synthetic scenes. No photograph goes into either."""

import random
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from boxadjuster.imaging import views
from boxadjuster.imaging.arrays import Image, Quad
from boxadjuster.imaging.geometry import size
from boxadjuster.synthesis.fonts import FontLibrary
from boxadjuster.synthesis.layout import Layout
from boxadjuster.synthesis.scene import draw_scene
from boxadjuster.training.data.mistakes import jitter, mistaken

ROOT = Path(__file__).parents[1]
FONTS = FontLibrary([Path("/usr/share/fonts")])
BLOTCHES = cv2.resize(np.random.default_rng(0).integers(40, 200, (18, 24, 3), np.uint8), (960, 720), None, 0, 0, 2)


def scenes(seed: str) -> Iterator[tuple[Image, Layout]]:
    for index in count():
        scene = draw_scene(random.Random(f"{seed}/{index}"), FONTS, [BLOTCHES])
        if scene.layout.legible and all(text.isascii() for _, text in scene.layout.words()):
            yield cv2.imdecode(np.frombuffer(scene.jpeg, np.uint8), cv2.IMREAD_COLOR), scene.layout


def row(quad: Quad, *text: str) -> str:
    return ",".join([*map(str, quad.round().astype(int).ravel()), *text]) + "\n"


def draw_examples() -> None:
    """Four pictures of six signs each, with the true boxes and boxes as a weak spotter draws them."""
    rng = random.Random(0)
    fitting = (
        (image, layout)
        for image, layout in scenes("examples")
        if 300 < layout.size[0] < 470 and 110 < layout.size[1] < 180
    )
    for number in range(1, 5):
        picture, truth, spotted = np.zeros((540, 940, 3), np.uint8), [], []
        for x, y in [(x, y) for y in (0, 180, 360) for x in (0, 470)]:
            image, layout = next(fitting)
            room = 180 - image.shape[0], 470 - image.shape[1]
            picture[y : y + 180, x : x + 470] = cv2.copyMakeBorder(image, 0, room[0], 0, room[1], cv2.BORDER_REPLICATE)
            for quad, text in layout.words():
                if any(map(str.isalnum, text)):
                    truth.append(row(quad + np.array([x, y]), text))
                    spotted.append(row(mistaken(rng, quad, text) + np.array([x, y])))
        for folder in ("images", "gt", "boxes"):
            (ROOT / "examples" / folder).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(ROOT / f"examples/images/signs_{number}.jpg"), picture, [cv2.IMWRITE_JPEG_QUALITY, 88])
        (ROOT / f"examples/gt/gt_signs_{number}.txt").write_text("".join(truth))
        (ROOT / f"examples/boxes/res_signs_{number}.txt").write_text("".join(spotted))


def draw_calibration_sheet(words: int = 500, width: int = 2000) -> None:
    rng, source = random.Random(0), scenes("calibration")
    sheet, rows, x, y = np.zeros((4000, width, 3), np.uint8), [], 0, 0
    while len(rows) < words:
        image, layout = next(source)
        quad, text = rng.choice(layout.words())
        quad = jitter(rng, quad, 0.05, 0.05, 0.03)
        length, height = size(quad)
        wide = round(32 * length / height)
        if any(map(str.isalnum, text)) and 16 < wide < 220:
            x, y = (0, y + 32) if x + wide > width else (x, y)
            sheet[y : y + 32, x : x + wide] = views.crop(image, quad, 32, wide)
            rows.append(row(np.array([[x, y], [x + wide - 1, y], [x + wide - 1, y + 31], [x, y + 31]]), text))
            x += wide
    cv2.imwrite(
        str(ROOT / "service/boxadjuster/models/calibration.jpg"), sheet[: y + 32], [cv2.IMWRITE_JPEG_QUALITY, 80]
    )
    (ROOT / "service/boxadjuster/models/calibration.txt").write_text("".join(rows))


draw_examples()
draw_calibration_sheet()
