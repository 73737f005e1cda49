"""Turns what a caller has into the bytes of an image file."""

import io
import os
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image, ImageOps

from boxadjuster_client import errors
from boxadjuster_client.limits import MAX_UPLOAD_BYTES

ImageSource: TypeAlias = str | os.PathLike[str] | bytes | np.ndarray[Any, Any] | Image.Image


def read_image_file(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MAX_UPLOAD_BYTES:
            raise errors.LimitError(f"{path} has {size:,} bytes; the limit is {MAX_UPLOAD_BYTES:,}")
        return path.read_bytes()
    except OSError as error:
        raise errors.InputError(f"cannot read {path}: {error.strerror}") from None


def displayed_size(data: bytes) -> tuple[int, int]:
    try:
        return ImageOps.exif_transpose(Image.open(io.BytesIO(data))).size
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise errors.InputError(f"cannot read the image: {error}") from None


def encode(image: ImageSource) -> bytes:
    if isinstance(image, bytes):
        if len(image) > MAX_UPLOAD_BYTES:
            raise errors.LimitError(f"the image has {len(image):,} bytes; the limit is {MAX_UPLOAD_BYTES:,}")
        return image
    if isinstance(image, str | os.PathLike):
        return read_image_file(Path(image))
    if not isinstance(image, Image.Image):
        array = np.asarray(image)
        if array.dtype != np.uint8 or not array.size or array.ndim < 2 or array.shape[2:] not in {(), (1,), (3,), (4,)}:
            raise errors.InputError(
                f"expected a uint8 array of height x width [x channels], not {array.dtype} {array.shape}"
            )
        image = Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)
    file = io.BytesIO()
    # Uncompressed TIFF is lossless and costs almost no time; a huge image needs PNG to stay under the upload limit.
    small = 4 * image.width * image.height < MAX_UPLOAD_BYTES
    image.save(file, "TIFF" if small else "PNG", exif=image.getexif(), compression="raw", compress_level=1)
    return file.getvalue()
