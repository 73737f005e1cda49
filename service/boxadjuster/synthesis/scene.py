"""Puts a sign or a piece of a document into a photograph, in perspective. Grey photographs give grey scenes."""

import math
import random
from dataclasses import dataclass

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Array, Image
from boxadjuster.imaging.views import CENTRE_OF_PIXEL
from boxadjuster.synthesis.camera import photograph
from boxadjuster.synthesis.fonts import FontLibrary
from boxadjuster.synthesis.form import draw_form, scanned
from boxadjuster.synthesis.glyphs import CAP_HEIGHT
from boxadjuster.synthesis.layout import Layout, placed
from boxadjuster.synthesis.lettering import Sign
from boxadjuster.synthesis.sign import draw_sign

_LUMA = np.array([0.114, 0.587, 0.299], np.float32)
_DOCUMENTS = 0.2


@dataclass
class Scene:
    jpeg: bytes
    layout: Layout


@dataclass
class Shot:
    """A sign, and how the camera sees it."""

    sign: Sign
    layout: Layout
    cap: float  # the height of capitals, in pixels
    squeeze: float  # how much the letters are narrowed
    document: bool


def draw_scene(rng: random.Random, fonts: FontLibrary, photographs: list[Image]) -> Scene:
    if rng.random() < _DOCUMENTS:
        cap = math.exp(rng.triangular(math.log(5.5), math.log(28), math.log(7.5)))
        shot = aim(rng, draw_form(rng, fonts, rng.uniform(400, 800), rng.uniform(100, 260)), cap, document=True)
    else:
        legible = rng.random() > 0.06
        cap = math.exp(rng.uniform(math.log(7.5), math.log(26))) if legible else rng.uniform(4, 11)
        shot = aim(rng, draw_sign(rng, fonts), cap, legible=legible)
    image = expose(rng, shot, _backdrop(rng, photographs, shot.layout.size))
    return Scene(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, rng.randint(45, 98)])[1].tobytes(), shot.layout)


def aim(rng: random.Random, sign: Sign, cap: float, document: bool = False, legible: bool = True) -> Shot:
    (left, top, right, bottom), scale = sign.extent, cap / CAP_HEIGHT
    if document:
        squeeze = rng.choice((1, 1, rng.uniform(0.7 if cap > 9 else 0.9, 1.15)))
    else:
        squeeze = max(math.exp(rng.triangular(-1, 0.4, -0.05)), 0.2 / scale) if scale > 0.27 else rng.uniform(0.7, 1.1)
    wild = rng.choice((0, 0.05, 0.05, 0.3)) if document else rng.choice((0.1, 0.3, 1, 1, 1.6, 2.6))
    slope, roll = rng.gauss(0, 0.14 * wild), rng.gauss(0, 0.04 * wild)
    roll += rng.gauss(0, 0.45) if not document and rng.random() < 0.07 else 0
    turn = np.array([[math.cos(roll), -math.sin(roll)], [math.sin(roll), math.cos(roll)]])
    pose = np.eye(3)
    pose[:2, :2] = turn @ [[squeeze, rng.gauss(0, 0.03 * wild)], [slope * squeeze, 1]] * scale
    pose[2, 0] = min(max(rng.gauss(0, 0.15 * wild), -0.4), 0.4) / max(right - left, 12 * CAP_HEIGHT)
    pose = pose @ [[1, 0, -(left + right) / 2], [0, 1, -(top + bottom) / 2], [0, 0, 1]]
    outline = placed(sign.extent, pose)
    room = [cap * (0.3 if rng.random() < 0.04 else wide) for wide in (3.6, 1.7, 3.6, 1.7)]
    low, high = outline.min(0) - room[:2], outline.max(0) + room[2:]
    width, height = np.ceil(high - low).astype(int).tolist()
    pose = np.array([[1, 0, -low[0]], [0, 1, -low[1]], [0, 0, 1]]) @ pose
    return Shot(sign, Layout(pose, sign.lines, (width, height), legible), cap, squeeze, document)


def expose(rng: random.Random, shot: Shot, backdrop: Array) -> Image:
    """`backdrop` is float32, and of the layout's size."""
    scan = shot.document and rng.random() < 0.45
    paper, colour = _colours(rng, shot.document, scan, backdrop.ndim == 2)
    ink = _project(rng, shot, scanned(rng, shot.sign.ink) if scan else shot.sign.ink)
    light = _paint(rng, shot, _surface(rng, shot, backdrop, paper), ink, paper, colour)
    detail = min(shot.cap, 24) * min(shot.squeeze, 1) ** 0.7
    blur = detail * (rng.triangular(0, 0.125, 0.045) if shot.layout.legible else rng.uniform(0.17, 0.3))
    noise = abs(float((colour - paper).mean())) ** 0.5 * rng.uniform(0, 0.55)
    if shot.document:
        blur, noise = (0, 0) if rng.random() < (0.7 if scan else 0.35) else (blur * 0.65, noise)
    return photograph(rng, light, blur, noise)


def _project(rng: random.Random, shot: Shot, ink: Image) -> Array:
    weight, scale, size = rng.random(), shot.cap / CAP_HEIGHT, shot.layout.size
    hairline = cv2.countNonZero(cv2.erode(ink, np.ones((2, 2), np.uint8)) // 200) < 0.1 * cv2.countNonZero(ink)
    if weight < (0.04 if shot.document else 0.15) or (hairline and scale < 0.6):
        ink = cv2.dilate(ink, np.ones((3, 3), np.uint8))
    if scale < 0.7:
        ink = cv2.GaussianBlur(ink, (5, 5), rng.uniform(0.2, 0.4) / scale)
    cover = cv2.warpPerspective(ink, shot.layout.pose @ CENTRE_OF_PIXEL, size).astype(np.float32) / 255
    if scale > 1.2:  # large letters are sharp too
        cover = np.clip((cover - 0.45) * scale + 0.5, 0, 1) * (cover > 0)
    if weight > 0.9:  # worn paint, or a dry print head
        wear = np.random.default_rng(rng.getrandbits(32)).random((size[1] // 2, size[0] // 3), np.float32)
        cover *= np.minimum(cv2.resize(wear, size) + rng.uniform(0.25, 0.6), 1)
    return cover


def _backdrop(rng: random.Random, photographs: list[Image], size: tuple[int, int]) -> Array:
    photo, zoom = rng.choice(photographs), rng.uniform(0.6, 1.8)
    width, height = min(int(size[0] * zoom), photo.shape[1]), min(int(size[1] * zoom), photo.shape[0])
    x, y = rng.randint(0, photo.shape[1] - width), rng.randint(0, photo.shape[0] - height)
    return cv2.resize(photo[y : y + height, x : x + width], size).astype(np.float32)


def _colours(rng: random.Random, document: bool, scan: bool, grey: bool) -> tuple[Array, Array]:
    """Of the paper and of the ink."""
    contrast = rng.uniform(70, 255) if document else 34 + 200 * rng.random() ** 1.25
    dark = rng.uniform(0, 255 - contrast)
    levels = (dark + contrast, dark) if rng.random() < (0.9 if document else 0.42) else (dark, dark + contrast)
    if scan and rng.random() < 0.75:
        levels = 255, rng.uniform(-90, 30)  # past black, as when a scan is shrunk and its contrast raised

    def tinted(level: float) -> Array:
        if grey:
            return np.array(level, np.float32)
        tint = np.array([rng.gauss(0, 1) for _ in "bgr"], np.float32) * (
            3 if document else min(level, 255 - level) / 2.6
        )
        return np.asarray(level + tint - tint @ _LUMA, np.float32)

    return tinted(levels[0]), tinted(levels[1])


def _surface(rng: random.Random, shot: Shot, backdrop: Array, paper: Array) -> Array:
    """The photograph with a panel for the text, through which some of its texture shows."""
    plain = shot.document or rng.random() < 0.55
    texture = rng.uniform(0, 0.04) * (paper.mean() < 254) if plain else 0.03 + 0.4 * rng.random() ** 2
    panel = np.asarray(backdrop * texture + (paper - backdrop[::4, ::4].mean((0, 1)) * texture), np.float32)
    if shot.document or rng.random() < 0.2:
        return panel
    x, y = (CAP_HEIGHT * (0.08 + reach * rng.random() ** 2) for reach in (3, 1.8))
    spread = np.array([-x, -y, x, y]) * [rng.uniform(0.8, 2) for _ in range(4)]
    outline = placed(shot.sign.extent + spread, shot.layout.pose)
    mask = cv2.fillConvexPoly(np.zeros(backdrop.shape[:2], np.uint8), outline.round().astype(np.int32), 255)
    return cv2.copyTo(panel, mask, backdrop.copy())


def _like(light: Array, plane: Array) -> Array:
    return plane[..., None] if light.ndim == 3 else plane


def _blend(light: Array, cover: Array, colour: Array) -> Array:
    return np.asarray(light + (colour - light) * _like(light, cover), np.float32)


def _paint(rng: random.Random, shot: Shot, light: Array, ink: Array, paper: Array, colour: Array) -> Array:
    style, size, cap = 1 if shot.document else rng.random(), shot.layout.size, shot.cap
    if style < 0.13:  # a shadow, or the side of raised letters
        shift = np.array([[1, 0, rng.uniform(-0.13, 0.13) * cap], [0, 1, rng.uniform(-0.06, 0.13) * cap]])
        light = _blend(light, cv2.warpAffine(ink, shift, size), rng.choice((paper * 0.4, (paper + colour) / 2)))
    elif style < 0.21:  # an outline, now and then around hollow letters
        hollow = cap > 16 and rng.random() < 0.4
        rim = np.minimum(cv2.GaussianBlur(ink, (0, 0), cap * 0.05) * 4, 1)
        light = _blend(light, rim, colour if hollow else paper + (paper - colour) * 0.6)
        colour = paper if hollow else colour
    elif style < 0.52 and colour.mean() > paper.mean():  # a lit sign glows and burns out
        halo = cv2.blur(cv2.blur(ink, (int(cap / 5) * 2 + 1,) * 2), (3, 3))
        light = _blend(light, halo * np.float32(rng.uniform(0.2, 0.9)), colour)
        colour = colour + rng.uniform(0, 1) * (330 - colour) * (1 + rng.random())
    if not shot.document and rng.random() < 0.15:  # letters of several colours, or unevenly lit
        ink = ink * cv2.resize(np.array([[rng.uniform(0.45, 1) for _ in range(9)] for _ in "ab"], np.float32), size)
    light = _blend(light, ink, colour)
    if rng.random() < (0.12 if shot.document else 0.6):
        shade = np.array([[rng.uniform(0.6, 1.15) for _ in range(5)] for _ in range(2)], np.float32)
        light *= _like(light, cv2.resize(shade, size))
    if not shot.document and rng.random() < 0.07:  # a wire or a reflection
        ends = [(rng.randrange(size[0]), y) for y in (0, size[1])]
        cv2.line(light, ends[0], ends[1], np.ravel(paper * rng.uniform(0.3, 1.5)).tolist(), 1 + int(cap / 14))
    return light
