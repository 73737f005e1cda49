import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from boxadjuster.imaging.decoding import decode, displayed_size
from boxadjuster_client import InputError, LimitError
from drawing import ROUGH_MARKET, SIGN, SIGN_PNG, encoded, iou

GREY = SIGN.convert("L")


def lettering_on_nothing(colour):
    image = Image.new("RGBA", SIGN.size, colour)
    image.putalpha(ImageOps.invert(ImageOps.autocontrast(GREY)))
    return image


@pytest.mark.parametrize(
    "data",
    [
        encoded(GREY),
        encoded(SIGN.quantize(64)),
        encoded(SIGN.convert("RGBA")),
        encoded(SIGN.convert("LA")),
        encoded(lettering_on_nothing("black")),
        encoded(lettering_on_nothing("white")),
        encoded(Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257)),
        encoded(Image.fromarray(np.asarray(GREY).astype(np.uint16) * 16), "TIFF"),
        encoded(Image.fromarray(np.asarray(GREY, np.float32) / 255), "TIFF"),
        encoded(SIGN.convert("CMYK"), "JPEG", quality=95),
        encoded(SIGN, "WEBP", lossless=True),
        encoded(SIGN, "BMP"),
        encoded(SIGN, "GIF"),
    ],
    ids=range(13),
)
def test_ordinary_images_give_the_same_box_as_plain_rgb(refine, data):
    plain, box = (refine(image, [ROUGH_MARKET]).boxes[0] for image in (SIGN, data))
    assert box.text == "MARKET" and iou(box.points, plain.points) > 0.93


def test_exif_orientation_is_applied_unless_the_labels_are_on_stored_pixels():
    exif = Image.Exif()
    exif[0x0112] = 6
    data = encoded(SIGN.rotate(90, expand=True), "JPEG", exif=exif, quality=95)
    assert np.abs(decode(data).grey.astype(int) - GREY).mean() < 2
    assert (displayed_size(data), decode(data, apply_exif=False).width) == (SIGN.size, SIGN.height)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"%PDF-1.4", "not an image"),
        (SIGN_PNG[:400], "damaged"),
        (encoded(SIGN, "JPEG")[:1500], "damaged"),
    ],
    ids=range(4),
)
def test_a_bad_file_is_refused_with_its_cause(data, message):
    with pytest.raises(InputError, match=message):
        decode(data)


@pytest.mark.parametrize("size", [(12_000, 12_000), (100_000, 100_000), (40_000, 10)])
def test_a_huge_image_is_refused_from_its_header(size):
    header = b"IHDR" + struct.pack(">II", *size) + SIGN_PNG[24:29]
    with pytest.raises(LimitError, match="120,000,000 pixels"):
        decode(SIGN_PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + SIGN_PNG[33:])
