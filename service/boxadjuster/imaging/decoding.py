"""Decodes an image file into the pixels that a person would see, and encodes them again."""

import io
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial

import cv2
import numpy as np
import simplejpeg  # type: ignore[import-untyped]
from PIL import ExifTags, UnidentifiedImageError
from PIL import Image as Pillow

from boxadjuster.imaging.arrays import Array, Image
from boxadjuster_client.errors import InputError, LimitError
from boxadjuster_client.limits import MAX_PIXELS

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".ppm", ".pgm", ".jp2"}
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM", "JPEG2000")
_LONGEST_SIDE = 32_000  # OpenCV's warps address pixels with 16 bits
_STRIP_PIXELS = 2**17
_FAINT = 8  # a standard deviation of grey levels; text with more than this is legible in grey
_FAULTS = (OSError, ValueError, SyntaxError, EOFError)
# For each EXIF orientation: whether rows and columns are swapped, and then OpenCV's code for a flip.
_TURNS = {2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0)}


class Picture:
    def __init__(self, pixels: Image, colour: Callable[[], Image] | None = None) -> None:
        """`pixels` are RGB or grey. With grey ones, `colour` may decode the RGB ones, if they are ever needed."""
        self.height, self.width = pixels.shape[:2]
        self._pixels, self._decode_colour = pixels, colour
        self._grey = pixels if pixels.ndim == 2 else None
        self._channels: dict[int, Image] = {}

    # Not cached_property, which before Python 3.12 makes the pictures of all threads wait for one lock.
    @property
    def grey(self) -> Image:
        if self._grey is None:
            self._grey = cv2.cvtColor(self._pixels, cv2.COLOR_RGB2GRAY)
        return self._grey

    @property
    def colour(self) -> Image:
        """RGB, or grey if that is all there is."""
        if decode_colour := self._decode_colour:
            self._pixels, self._decode_colour = decode_colour(), None
        return self._pixels

    def plane_for(self, points: Array) -> Image:
        """The grey picture, or one colour channel where the text under `points` all but vanishes in grey."""
        grey = self.grey
        if self._pixels is grey and not self._decode_colour:
            return grey
        x, y, width, height = cv2.boundingRect(points)
        # A few dozen rows tell the contrast of a box of any size.
        area = np.s_[max(y, 0) : max(y + height, 1) : height // 64 + 1, max(x, 0) : max(x + width, 1)]
        if not grey[area].size or (contrast := cv2.meanStdDev(grey[area])[1].item()) > _FAINT:
            return grey
        contrasts = cv2.meanStdDev(self.colour[area])[1].ravel().tolist()
        if max(contrasts) < 3 * contrast + 5:
            return grey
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
    except _FAULTS as error:
        raise _damaged(error) from None
    if image.width * image.height > MAX_PIXELS or max(image.size) > _LONGEST_SIDE:
        raise LimitError(
            f"the image is {image.width} x {image.height}; the limit is {MAX_PIXELS:,} pixels, {_LONGEST_SIDE:,} a side"
        )
    return image


def _damaged(error: Exception) -> InputError:
    return InputError(f"the image is damaged: {error}")


def _orientation(image: Pillow.Image, data: bytes) -> int:
    try:
        # Pillow decodes a whole PNG in case its EXIF comes after the pixels.
        exif = Pillow.Image.getexif(image) if image.format == "PNG" and b"eXIf" not in data else image.getexif()
    except _FAULTS as error:
        raise _damaged(error) from None
    return int(value) if (value := exif.get(ExifTags.Base.Orientation)) in _TURNS else 1


def displayed_size(data: bytes) -> tuple[int, int]:
    image = open_image(data)
    return image.size[::-1] if _orientation(image, data) > 4 and image.format != "TIFF" else image.size


def decode(data: bytes, apply_exif: bool = True, in_colour: bool = False) -> Picture:
    """Unless `in_colour`, only the grey plane of a JPEG is decoded at first, since most boxes need no other."""
    image = open_image(data)
    orientation = _orientation(image, data)
    if image.format == "TIFF":  # Pillow turns these as it loads them
        orientation = 1 if apply_exif else {6: 8, 8: 6}.get(orientation, orientation)
    elif not apply_exif:
        orientation = 1
    if image.format in {"JPEG", "MPO"} and image.mode in {"L", "RGB"}:
        with suppress(ValueError):  # it refuses a file with any flaw, and Pillow judges whether the flaw matters
            colour = partial(_jpeg, data, "RGB", orientation) if image.mode == "RGB" else None
            return Picture(colour()) if colour and in_colour else Picture(_jpeg(data, "GRAY", orientation), colour)
    try:
        with closing(image):
            pixels = _pixels(image)
    except _FAULTS as error:
        raise _damaged(error) from None
    return Picture(_turned(pixels, orientation))


def _jpeg(data: bytes, colours: str, orientation: int) -> Image:
    pixels = simplejpeg.decode_jpeg(data, colours)
    return _turned(pixels[..., 0] if colours == "GRAY" else pixels, orientation)


def as_jpeg(pixels: Image, quality: int, subsampling: str) -> bytes:
    """Of RGB or grey pixels. `subsampling` is as "444" or "420"."""
    planes, colours = (pixels, "RGB") if pixels.ndim == 3 else (pixels[..., None], "GRAY")
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(planes), quality, colours, subsampling))


def as_png(pixels: Image) -> bytes:
    Pillow.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=3)
    return file.getvalue()


def _turned(pixels: Image, orientation: int) -> Image:
    swap, flip = _TURNS.get(orientation, (False, None))
    pixels = cv2.transpose(pixels) if swap else pixels
    return pixels if flip is None else cv2.flip(pixels, flip, pixels)


def _strips(image: Pillow.Image) -> Iterator[Pillow.Image]:
    rows = _STRIP_PIXELS // image.width + 1
    return (image.crop((0, top, image.width, min(top + rows, image.height))) for top in range(0, image.height, rows))


def _pixels(image: Pillow.Image) -> Image:
    """Strip by strip, so that no conversion makes another copy of the whole image."""
    image.load()
    convert: Callable[[Pillow.Image], Image]
    mode = "L" if Pillow.getmodebase(image.mode) == "L" else "RGB"
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these to white
        peak = max(float(_levels(strip).max()) for strip in _strips(image))
        scale = 255 if image.mode == "F" and peak <= 1 else 0.5 ** max(int(peak).bit_length() - 8, 0)
        convert = partial(_scaled, scale)
    elif image.has_transparency_data:
        convert = partial(_on_page, mode, _page_colour(image))
    else:
        convert = partial(_in_mode, mode)
    pixels, top = np.empty((image.height, image.width, *([3] if mode == "RGB" else [])), np.uint8), 0
    for strip in _strips(image):
        pixels[top : top + strip.height] = convert(strip)
        top += strip.height
    return pixels


def _in_mode(mode: str, strip: Pillow.Image) -> Image:
    return np.asarray(strip if strip.mode == mode else strip.convert(mode))


def _levels(strip: Pillow.Image) -> Array:
    return np.asarray(np.nan_to_num(np.asarray(strip, np.float32)).clip(0, 2**31))


def _scaled(scale: float, strip: Pillow.Image) -> Image:
    return np.asarray(_levels(strip) * np.float32(scale), np.uint8)


def _page_colour(image: Pillow.Image) -> str:
    """Light lettering on nothing is meant for a dark page."""
    inked, lightness = 0, 0.0
    for strip in _strips(image):
        grey, alpha = map(np.asarray, strip.convert("RGBA").convert("LA").split())
        count = cv2.countNonZero(alpha)
        inked, lightness = inked + count, lightness + count * cv2.mean(grey, alpha)[0]
        if inked >= image.width * image.height / 2:
            return "white"
    return "black" if lightness > 200 * inked else "white"


def _on_page(mode: str, colour: str, strip: Pillow.Image) -> Image:
    return _in_mode(mode, Pillow.alpha_composite(Pillow.new("RGBA", strip.size, colour), strip.convert("RGBA")))
