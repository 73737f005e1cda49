"""Decodes an image file into the pixels that a person would see."""

import io
from functools import cached_property

import cv2
import numpy as np
from PIL import ExifTags, ImageOps, UnidentifiedImageError
from PIL import Image as Pillow

from boxadjuster.imaging.arrays import Array, Image
from boxadjuster_client.errors import InputError, LimitError
from boxadjuster_client.limits import MAX_PIXELS

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".ppm", ".pgm", ".jp2"}
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM", "JPEG2000")
_LONGEST_SIDE = 32_000  # OpenCV's warps address pixels with 16 bits


class Picture:
    def __init__(self, pixels: Image) -> None:
        self.colour = pixels  # RGB, or grey
        self.height, self.width = pixels.shape[:2]
        self._channels: dict[int, Image] = {}

    @cached_property
    def grey(self) -> Image:
        return self.colour if self.colour.ndim == 2 else cv2.cvtColor(self.colour, cv2.COLOR_RGB2GRAY)

    def plane_for(self, points: Array) -> Image:
        """The grey picture, or one colour channel where the text under `points` all but vanishes in grey."""
        x, y, width, height = cv2.boundingRect(points)
        area = np.s_[max(y, 0) : max(y + height, 1), max(x, 0) : max(x + width, 1)]
        if self.colour.ndim == 2 or not self.grey[area].size:
            return self.grey
        contrasts = cv2.meanStdDev(self.colour[area])[1].ravel().tolist()
        if max(contrasts) < 3 * cv2.meanStdDev(self.grey[area])[1].item() + 5:
            return self.grey
        best = contrasts.index(max(contrasts))
        if best not in self._channels:
            self._channels[best] = cv2.extractChannel(self.colour, best)
        return self._channels[best]


def open_image(data: bytes) -> Pillow.Image:
    """Reads only the header, and refuses an image that is too large."""
    try:
        image = Pillow.open(io.BytesIO(data), formats=_FORMATS)
    except Pillow.DecompressionBombError:
        raise LimitError(f"the image has more than {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise InputError(
            f"not an image in {', '.join(_FORMATS)} format" if data else "the image file is empty"
        ) from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"the image is damaged: {error}") from None
    if image.width * image.height > MAX_PIXELS or max(image.size) > _LONGEST_SIDE:
        raise LimitError(
            f"the image is {image.width} x {image.height}; the limit is {MAX_PIXELS:,} pixels, {_LONGEST_SIDE:,} a side"
        )
    return image


def displayed_size(data: bytes) -> tuple[int, int]:
    image = open_image(data)
    return image.size[::-1] if image.getexif().get(ExifTags.Base.Orientation) in {5, 6, 7, 8} else image.size


def decode(data: bytes, apply_exif: bool = True) -> Picture:
    image = open_image(data)
    try:
        image.load()
        if apply_exif and image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
            ImageOps.exif_transpose(image, in_place=True)
        return Picture(_pixels(image))
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"the image is damaged: {error}") from None


def _pixels(image: Pillow.Image) -> Image:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these to white
        levels = np.nan_to_num(np.asarray(image)).clip(0, 2**31)
        peak = float(levels.max())
        scale = 255 if image.mode == "F" and peak <= 1 else 0.5 ** max(int(peak).bit_length() - 8, 0)
        return np.asarray(levels * np.float32(scale), np.uint8)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = np.asarray(image.getchannel("A"))
        # Light lettering on nothing is meant for a dark page.
        light = cv2.mean(np.asarray(image.convert("L")), alpha)[0] > 200 and cv2.countNonZero(alpha) < alpha.size / 2
        image = Pillow.alpha_composite(Pillow.new("RGBA", image.size, "black" if light else "white"), image)
    return np.asarray(image if image.mode in {"L", "RGB"} else image.convert("RGB"))
