"""Puts a sign into a photograph, in perspective."""

import math
import random
from dataclasses import dataclass

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Array, Image
from boxadjuster.imaging.views import CENTRE_OF_PIXEL
from boxadjuster.synthesis.camera import photograph
from boxadjuster.synthesis.fonts import CAP_HEIGHT, FontLibrary
from boxadjuster.synthesis.layout import Layout
from boxadjuster.synthesis.sign import Sign, draw_sign

_LUMA = np.array([0.114, 0.587, 0.299], np.float32)


@dataclass
class Scene:
    jpeg: bytes
    layout: Layout


def draw_scene(rng: random.Random, fonts: FontLibrary, photographs: list[Image]) -> Scene:
    document = rng.random() < 0.14
    legible = document or rng.random() > 0.06
    sign = draw_sign(rng, fonts, document)
    cap = math.exp(rng.uniform(math.log(8), math.log(24))) if legible else rng.uniform(4, 11)
    pose, size, squeeze = _pose(rng, sign, cap / CAP_HEIGHT, document)
    ink = _project(rng, sign, pose, size, cap / CAP_HEIGHT)
    backdrop = _backdrop(rng, photographs, size)
    paper, colour = _colours(rng, document)
    light = _surface(rng, sign, pose, backdrop, paper, document)
    light = _paint(rng, light, ink, paper, colour, cap, document)

    detail = cap * min(squeeze, 1) ** 0.7
    blur = detail * (rng.triangular(0.01, 0.125, 0.05) if legible else rng.uniform(0.17, 0.3))
    noise = abs(float((colour - paper) @ _LUMA)) ** 0.5 * rng.uniform(0, 0.55)
    if document:
        blur, noise = (0, 0) if rng.random() < 0.35 else (blur * 0.6, noise)
    image = photograph(rng, light, blur, noise)
    quality = [cv2.IMWRITE_JPEG_QUALITY, rng.randint(45, 95)]
    return Scene(cv2.imencode(".jpg", image, quality)[1].tobytes(), Layout(pose, sign.lines, size, legible))


def _corners(left: float, top: float, right: float, bottom: float) -> Array:
    return np.array([[[left, top], [right, top], [right, bottom], [left, bottom]]], np.float32)


def _pose(rng: random.Random, sign: Sign, scale: float, document: bool) -> tuple[Array, tuple[int, int], float]:
    """The homography from sign to scene, the scene's size, and how much the letters are narrowed."""
    left, top, right, bottom = sign.extent
    squeeze = max(math.exp(rng.triangular(-1, 0.35, -0.05)), 0.2 / scale) if scale > 0.27 else rng.uniform(0.7, 1.1)
    wild = 0.1 if document else rng.choice((0.3, 1, 1, 1.6, 2.6))
    slope, roll = rng.gauss(0, 0.14 * wild), rng.gauss(0, 0.04 * wild)
    turn = np.array([[math.cos(roll), -math.sin(roll)], [math.sin(roll), math.cos(roll)]])
    pose = np.eye(3)
    pose[:2, :2] = turn @ [[squeeze, rng.gauss(0, 0.03 * wild)], [slope * squeeze, 1]] * scale
    pose[2, 0] = np.clip(rng.gauss(0, 0.15 * wild), -0.4, 0.4) / max(right - left, 12 * CAP_HEIGHT)
    pose = pose @ [[1, 0, -(left + right) / 2], [0, 1, -(top + bottom) / 2], [0, 0, 1]]
    outline = cv2.perspectiveTransform(_corners(left, top, right, bottom), pose)[0]
    room = [CAP_HEIGHT * scale * (0.3 if rng.random() < 0.04 else wide) for wide in (3.6, 1.7, 3.6, 1.7)]
    low, high = outline.min(0) - room[:2], outline.max(0) + room[2:]
    width, height = np.ceil(high - low).astype(int).tolist()
    return np.array([[1, 0, -low[0]], [0, 1, -low[1]], [0, 0, 1]]) @ pose, (width, height), squeeze


def _project(rng: random.Random, sign: Sign, pose: Array, size: tuple[int, int], scale: float) -> Array:
    ink, weight = sign.ink, rng.random()
    if weight < 0.15:
        ink = cv2.dilate(ink, np.ones((3, 3), np.uint8))
    if scale < 0.7:
        ink = cv2.GaussianBlur(ink, (5, 5), 0.35 / scale)
    cover = cv2.warpPerspective(ink, pose @ CENTRE_OF_PIXEL, size).astype(np.float32) / 255
    if weight > 0.9:  # worn paint, or a dry print head
        wear = np.random.default_rng(rng.getrandbits(32)).random((size[1] // 2, size[0] // 3), np.float32)
        cover *= np.minimum(cv2.resize(wear, size) + rng.uniform(0.25, 0.6), 1)
    return cover


def _backdrop(rng: random.Random, photographs: list[Image], size: tuple[int, int]) -> Array:
    photo, zoom = rng.choice(photographs), rng.uniform(0.6, 1.8)
    width, height = min(int(size[0] * zoom), photo.shape[1]), min(int(size[1] * zoom), photo.shape[0])
    x, y = rng.randint(0, photo.shape[1] - width), rng.randint(0, photo.shape[0] - height)
    return cv2.resize(photo[y : y + height, x : x + width], size).astype(np.float32)


def _colours(rng: random.Random, document: bool) -> tuple[Array, Array]:
    contrast = rng.uniform(70, 240) if document else 24 + 210 * rng.random() ** 1.4
    dark = rng.uniform(0, 255 - contrast)
    levels = (dark + contrast, dark) if rng.random() < (0.88 if document else 0.42) else (dark, dark + contrast)

    def tinted(level: float) -> Array:
        tint = np.array([rng.gauss(0, 1) for _ in "bgr"], np.float32) * (
            3 if document else min(level, 255 - level) / 2.6
        )
        return np.asarray(level + tint - tint @ _LUMA, np.float32)

    return tinted(levels[0]), tinted(levels[1])


def _surface(rng: random.Random, sign: Sign, pose: Array, backdrop: Array, paper: Array, document: bool) -> Array:
    """The photograph with a panel for the text, through which some of its texture shows."""
    texture = rng.uniform(0, 0.04) if document or rng.random() < 0.6 else rng.uniform(0.03, 0.25)
    mean = np.array(cv2.mean(backdrop)[:3])
    panel = cv2.transform(backdrop, np.c_[np.eye(3) * texture, paper - mean * texture])
    if document or rng.random() < 0.2:
        return panel
    x, y = (CAP_HEIGHT * (0.08 + reach * rng.random() ** 2) for reach in (3, 1.8))
    spread = np.array([-x, -y, x, y]) * [rng.uniform(0.8, 2) for _ in range(4)]
    outline = cv2.perspectiveTransform(_corners(*(sign.extent + spread)), pose)
    mask = cv2.fillConvexPoly(np.zeros(backdrop.shape[:2], np.uint8), outline[0].round().astype(np.int32), 255)
    return cv2.copyTo(panel, mask, backdrop * np.float32(rng.uniform(0.4, 1)))


def _blend(light: Array, cover: Array, colour: Array) -> Array:
    return cv2.blendLinear(cv2.transform(light, np.c_[np.zeros((3, 3)), colour]), light, cover, 1 - cover)


def _paint(
    rng: random.Random, light: Array, ink: Array, paper: Array, colour: Array, cap: float, document: bool
) -> Array:
    style, size = 1 if document else rng.random(), ink.shape[::-1]
    bright = (colour - paper) @ _LUMA > 0
    if style < 0.12:  # a shadow, or the side of raised letters
        shift = np.array([[1, 0, rng.uniform(-0.12, 0.12) * cap], [0, 1, rng.uniform(-0.06, 0.12) * cap]])
        light = _blend(light, cv2.warpAffine(ink, shift, size), rng.choice((paper * 0.4, (paper + colour) / 2)))
    elif style < 0.19:  # an outline, now and then around hollow letters
        hollow = cap > 16 and rng.random() < 0.4
        rim = np.minimum(cv2.GaussianBlur(ink, (0, 0), cap * 0.05) * 4, 1)
        light = _blend(light, rim, colour if hollow else paper + (paper - colour) * 0.6)
        colour = paper if hollow else colour
    elif style < 0.5 and bright:  # a lit sign glows and burns out
        halo = cv2.blur(cv2.blur(ink, (int(cap / 5) * 2 + 1,) * 2), (3, 3))
        light = _blend(light, halo * np.float32(rng.uniform(0.2, 0.9)), colour)
        colour = colour + rng.uniform(0, 1) * (330 - colour) * (1 + rng.random())
    light = _blend(light, ink, colour)
    if rng.random() < (0.2 if document else 0.6):
        shade = np.array([[rng.uniform(0.6, 1.15) for _ in range(5)] for _ in range(2)], np.float32)
        light = cv2.multiply(light, cv2.resize(np.dstack([shade] * 3), size))
    if not document and rng.random() < 0.06:  # a wire or a reflection
        ends = [(rng.randrange(size[0]), y) for y in (0, size[1])]
        cv2.line(light, ends[0], ends[1], (paper * rng.uniform(0.3, 1.5)).tolist(), 1 + int(cap / 14))
    return light
