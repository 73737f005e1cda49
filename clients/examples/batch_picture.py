"""What the load_*.py scripts share: they run through a trainer's batches, and this draws the first."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

_SIDE, _ACROSS, _ROW = 560, 3, 40


def _as_bytes(channels_first: Any) -> Any:
    """Undoes whichever normalisation the trainer made."""
    pixels = np.asarray(channels_first, np.float32).transpose(1, 2, 0)
    stretched = 255 * (pixels - pixels.min()) / max(np.ptp(pixels), 1e-6)
    return np.broadcast_to(stretched, (*pixels.shape[:2], 3)).astype(np.uint8)


def show_detection(samples: Iterable[tuple[Any, Any, Any]], path: str) -> None:
    """Takes [RGB, height, width] images, each with the maps of its target and of the pixels that count in the loss."""
    sheet, count, ratios = Image.new("RGB", (_ACROSS * _SIDE, _SIDE), "grey"), 0, []
    for count, (image, *maps) in enumerate(samples, 1):
        pixels, (target, counted) = _as_bytes(image), (np.asarray(values) > 0 for values in maps)
        strength = np.abs(cv2.Laplacian(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.CV_32F))
        if target.any():
            ratios.append(strength[target].mean() / max(strength.mean(), 1e-6))
        if count <= _ACROSS:
            for area, colour in ((target, (0, 255, 0)), (~counted, (255, 0, 0))):
                pixels[area] = 0.6 * pixels[area] + 0.4 * np.array(colour)
            sheet.paste(Image.fromarray(pixels).resize((_SIDE - 4, _SIDE - 4)), ((count - 1) * _SIDE, 0))
    sheet.save(path)
    print(f"{path}: {count} images; in the worst, edges are {min(ratios, default=0):.1f} times as dense in the targets")


def show_recognition(samples: Iterable[tuple[Any, str]], path: str) -> None:
    """Takes [channels, height, width] crops, each with the text that its encoded label decodes to."""
    sheet, count = Image.new("RGB", (_ACROSS * _SIDE, 6 * _ROW), "white"), 0
    for count, (image, text) in enumerate(samples, 1):
        if count <= 6 * _ACROSS:
            left, top = (count - 1) % _ACROSS * _SIDE, (count - 1) // _ACROSS * _ROW
            sheet.paste(crop := Image.fromarray(_as_bytes(image)), (left, top))
            ImageDraw.Draw(sheet).text((left + crop.width + 10, top + 4), text, "blue", ImageFont.load_default(22))
    sheet.save(path)
    print(f"{path}: {count} crops")
