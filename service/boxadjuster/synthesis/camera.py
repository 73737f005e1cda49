"""What a small, moving camera does to a scene: blur, poor exposure, noise and sharpening."""

import math
import random
from functools import cache

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Array, Image


@cache
def _grain() -> Array:
    return np.random.default_rng(0).standard_normal((1024, 2048), np.float32)


def grain(rng: random.Random, height: int, width: int) -> Array:
    """Standard normal noise."""
    part = _grain()[rng.randrange(512) :, rng.randrange(1024) :][:height, :width]
    return cv2.copyMakeBorder(part, 0, height - part.shape[0], 0, width - part.shape[1], cv2.BORDER_REFLECT)


def photograph(rng: random.Random, light: Array, blur: float, noise: float) -> Image:
    """`light` is float32 and may pass 255, which saturates; `blur` is a standard deviation in pixels."""
    if rng.random() < 0.4 and blur > 0.5:
        light = cv2.filter2D(light, -1, _streak(rng, min(blur * rng.uniform(2, 4), 9)))
        blur *= 0.6
    if blur > 0.3:
        light = cv2.GaussianBlur(light, (0, 0), blur, sigmaY=blur * rng.uniform(0.7, 1.2))
    specks = grain(rng, *light.shape[:2])
    image = cv2.addWeighted(light, 1, cv2.merge([specks] * 3) if light.ndim == 3 else specks, noise, 0, dtype=cv2.CV_8U)
    if rng.random() < 0.4:
        amount = rng.uniform(0.3, 1.2)
        return cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (5, 5), 1.3), -amount, 0)
    return cv2.GaussianBlur(image, (3, 3), 0.6) if noise > 2 and rng.random() < 0.5 else image


def _streak(rng: random.Random, length: float) -> Array:
    angle = rng.gauss(0, 0.5) if rng.random() < 0.5 else rng.uniform(0, math.pi)
    reach = math.ceil(length / 2)
    kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
    steps = np.linspace(-length / 2, length / 2, 16)
    rows, columns = (np.rint(reach + steps * part).astype(int) for part in (math.sin(angle), math.cos(angle)))
    np.add.at(kernel, (rows, columns), 1 / 16)
    return kernel
