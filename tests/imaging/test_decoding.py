import struct
import tracemalloc
import zlib

import numpy as np
import pytest
import simplejpeg
from PIL import Image, ImageOps

from boxadjuster.imaging.decoding import decode, displayed_size
from boxadjuster_client import InputError, LimitError
from drawing import ROUGH_MARKET, SIGN, SIGN_PNG, draw, encoded, iou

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


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_exif_orientation_is_applied_unless_the_labels_are_on_stored_pixels(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = SIGN.copy()
    data = encoded(stored, kind, exif=exif, **({"quality": 95} if kind == "JPEG" else {}))
    stored.info["exif"] = exif.tobytes()
    shown = ImageOps.exif_transpose(stored)
    for picture, expected in ((decode(data), shown), (decode(data, apply_exif=False), stored)):
        assert np.abs(picture.grey.astype(int) - expected.convert("L")).mean() < 2
        assert np.abs(picture.colour.astype(int) - expected).mean() < 2
    assert displayed_size(data) == shown.size


def test_a_jpegs_colour_is_decoded_once_and_only_for_text_that_vanishes_in_grey(monkeypatch):
    asked, real = [], simplejpeg.decode_jpeg
    monkeypatch.setattr(simplejpeg, "decode_jpeg", lambda data, colours: asked.append(colours) or real(data, colours))
    plain = decode(encoded(SIGN, "JPEG"))
    assert plain.plane_for(np.float32(ROUGH_MARKET)) is plain.grey and asked == ["GRAY"]
    image, boxes = draw({"MARKET": (60, 30)}, paper=(0, 130, 0), ink=(255, 0, 0))
    hued = decode(encoded(image, "JPEG", quality=90))
    planes = [hued.plane_for(np.float32(boxes["MARKET"])) for _ in range(2)]
    assert np.array_equal(planes[1], hued.colour[..., 0]) and asked == ["GRAY", "GRAY", "RGB"]


def test_a_jpeg_with_a_harmless_flaw_is_read_in_silence(capfd):
    data = encoded(SIGN, "JPEG")
    flawed = data.replace(b"\xff\xda", b"stray bytes\xff\xda", 1)
    assert np.array_equal(decode(flawed).colour, decode(data).colour) and not capfd.readouterr().err


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "I;16"])
def test_decoding_makes_no_second_copy_of_the_pixels(mode):
    data = encoded(Image.new(mode, (3000, 2000)))
    tracemalloc.start()
    try:
        size, peak = decode(data).colour.nbytes, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * size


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
