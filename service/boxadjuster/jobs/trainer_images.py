"""Copies of images, for trainers that would learn something wrong from the originals."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags
from PIL import Image as Pillow

from boxadjuster.imaging.arrays import Array, Image
from boxadjuster.imaging.decoding import as_jpeg, as_png, decode, open_image
from boxadjuster_client.formats import Format, Page, Region

Create = Callable[[Path], AbstractContextManager[BinaryIO]]

_TRAINER_SEES = {
    "abcnet": "displayed",
    "abcnet-lines": "displayed",
    "doctr": "either, by its version",
    "mmocr": "stored",
    "paddleocr": "displayed",
}
_CANNOT_IGNORE = {"abcnet", "abcnet-lines", "doctr"}  # AdelaiDet takes `iscrowd` for background
_JPEG = {".jpg", ".jpeg", ".jfif"}
_READ_BY_TRAINERS = {*_JPEG, ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}  # not a page, as `scan.tif#2`
_MARGIN = 0.12  # painted around an ignored box, as a share of its height: such boxes often cut their letters
_SAMPLES_ON_AN_EDGE = 16


def for_trainer(page: Page, kind: Format, data: bytes, pixels: str, folder: Path, create: Create, name: str) -> Page:
    """`page`, naming a copy in `folder`/images where `kind`'s trainer needs one. `data` is the image called `name`."""
    if kind.name not in _TRAINER_SEES:
        return page
    image, suffix = open_image(data), PurePosixPath(name).suffix.lower()
    turned = pixels != _TRAINER_SEES[kind.name] and image.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9)
    converted = all(region.raw is None for region in page.regions)  # else the file's images are the user's affair
    regions = kind.fitted(page).regions
    painted = kind.name in _CANNOT_IGNORE and any(region.ignore for region in regions)
    redrawn = turned or painted or (converted and (suffix not in _READ_BY_TRAINERS or _looks_different(image)))
    if not (any(not region.ignore for region in page.regions) if kind.name == "doctr" else redrawn):
        return page
    if redrawn:
        colour = decode(data, pixels == "displayed", in_colour=True).colour
        colour = paint_out(colour, regions) if painted else colour
        data = as_jpeg(colour, 95, "444") if suffix in _JPEG else as_png(colour)
        name = name if suffix in {*_JPEG, ".png"} else f"{name}.png"
    with create(path := folder / "images" / name) as file:
        file.write(data)
    # The other trainers join a path to the originals' folder, which leaves an absolute one as it is.
    named = name if kind.name == "doctr" else path.absolute().as_posix()
    return replace(page, image=named, digest=hashlib.sha256(data).hexdigest())


def _looks_different(image: Pillow.Image) -> bool:
    """Trainers drop transparency, and clip or dim deep pixels."""
    if image.mode.startswith(("I", "F")):
        return True
    return image.has_transparency_data and image.convert("RGBA").getchannel("A").getextrema()[0] != 255


def _outline(region: Region, image: Image) -> Array:
    reach = 4 * max(image.shape)
    return np.asarray(np.clip(region.polygon, -reach, reach).round(), np.int32).reshape(-1, 2)


def paint_out(image: Image, regions: list[Region]) -> Image:
    """Fills each ignored region with the median colour of its outline. What lies in a kept region stays."""
    painted, kept = image.copy(), np.zeros(image.shape[:2], np.uint8)
    for region in regions:
        outline = _outline(region, image)
        if not region.ignore:
            cv2.fillPoly(kept, [outline], 1)
        elif len(outline) > 2:
            along = np.linspace(outline, np.roll(outline, -1, 0), _SAMPLES_ON_AN_EDGE).reshape(-1, 2)
            columns, rows = np.clip(along, 0, np.array(image.shape[1::-1]) - 1).astype(int).T
            colour = np.atleast_1d(np.median(image[rows, columns], 0)).tolist()
            height = 2 * cv2.contourArea(outline) / max(cv2.arcLength(outline, True), 1)
            cv2.fillPoly(painted, [outline], colour)
            cv2.polylines(painted, [outline], True, colour, 2 + int(2 * _MARGIN * height))
    return np.asarray(cv2.copyTo(image, kept, painted), np.uint8)
