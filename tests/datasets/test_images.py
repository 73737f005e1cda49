"""Matching labels with images, and the pages of TIFF and PDF files."""

import json
import pickle
import re

import numpy as np
import pytest
from PIL import Image

from boxadjuster.datasets import pages
from boxadjuster.datasets.images import ImageIndex
from boxadjuster_client import InputError
from boxadjuster_client.formats import Page
from drawing import SIGN_PNG, rectangle
from label_cases import CASES, OCR, kept, read, refined, saved, written

SCAN = CASES / "files/tiff-pages"


def with_images(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(SIGN_PNG)
    return folder


def twice(name):
    """The sample's page, and the same again as the next one."""
    text = next((OCR / name).iterdir()).read_text().replace("images/page.png", "scan.tif")
    if name == "tesseract-tsv":
        return text + re.sub(r"(?m)^(\d)\t1\t", r"\1\t2\t", text.partition("\n")[2])
    if name == "doctr":
        return {"pages": json.loads(text)["pages"] * 2}
    page = re.search(r"(?s)<Page .*</Page>|<div class='ocr_page'.*</div>", text)[0]
    return text.replace(page, page + page.replace("ppageno 0", "ppageno 1").replace('NR="0"', 'NR="1"'))


def test_each_page_of_a_tiff_is_an_image():
    index = pickle.loads(pickle.dumps(ImageIndex(SCAN / "images")))
    assert read(SCAN / "labels", SCAN / "images")[2] == index.names == ["scan.tif", "scan.tif#2"]
    assert index.find(Page("scan#2", [])) == index.find(Page("old/scan.tif#2", [])) == "scan.tif#2"
    with Image.open(SCAN / "images/scan.tif") as scan:
        for number in (1, 0):
            scan.seek(number)
            assert np.array_equal(index.picture(index.names[number]).grey, np.asarray(scan))


@pytest.mark.parametrize(
    ("name", "file"), [("hocr", "a.hocr"), ("alto", "a.xml"), ("tesseract-tsv", "scan.tsv"), ("doctr", "scan.json")]
)
def test_a_file_of_several_pages_finds_each_or_says_that_one_is_missing(tmp_path, name, file):
    labels = saved(tmp_path, file, twice(name))
    assert read(labels, SCAN / "images")[2] == ["scan.tif", "scan.tif#2"]
    with pytest.raises(InputError, match=r"page 2 of scan\.png, which has 1"):
        read(labels, with_images(tmp_path, "scan.png"))


def test_one_pages_number_in_its_book_is_no_page_of_its_image(tmp_path):
    hocr = (OCR / "hocr/page.hocr").read_text().replace("ppageno 0", "ppageno 1")
    assert read(saved(tmp_path, "a.hocr", hocr), OCR / "images")[2] == ["page.png"]
    labels = saved(tmp_path, "a.hocr", hocr.replace("page.png", "scan.tif"))
    assert read(labels, SCAN / "images")[2] == ["scan.tif#2"]


@pytest.fixture
def pdf(tmp_path):
    """Two pages of 260 x 100 points, the second with a black box."""
    second = Image.new("L", (520, 200), 255)
    second.paste(0, (32, 30, 122, 50))
    (tmp_path / "images").mkdir()
    Image.new("L", (520, 200), 255).save(tmp_path / "images/scan.pdf", append_images=[second], resolution=144)
    return tmp_path / "images"


def test_labels_of_a_pdf_are_scaled_to_our_rendering_and_back(tmp_path, pdf):
    file, (_, page), names = read(saved(tmp_path, "a.hocr", twice("hocr")), pdf, unit="word")
    grey = ImageIndex(pdf).picture(names[1]).grey
    assert (names, page.size, grey.shape) == (["scan.pdf", "scan.pdf#2"], (780, 300), (300, 780))
    assert Image.fromarray(grey < 128).getbbox() == pytest.approx((48, 45, 183, 75), abs=1)
    assert page.regions[0].points == rectangle(48, 45, 183, 75)
    text = written(file, refined(page, [kept(page, 0, points=rectangle(45, 42, 186, 78))]))
    assert (text.count("bbox 30 28 124 52; x_wconf"), text.count("Delivery")) == (1, 1)

    result = {"input_path": "scan.pdf", "page_index": 1, "dt_polys": [rectangle(32, 30, 122, 50)]}
    assert read(saved(tmp_path, "scan_1_res.json", result), pdf)[1][0].regions[0].points == page.regions[0].points
    with pytest.raises(InputError, match="do not say at what size"):
        read(saved(tmp_path, "res_scan.txt", "32,30,122,50,Invoice"), pdf)


def test_a_pdf_without_its_extra_or_with_damage_says_so(pdf, monkeypatch):
    (pdf / "bad.pdf").write_text("%PDF-1.4")
    with pytest.raises(InputError, match=r"cannot read .*bad\.pdf"):
        ImageIndex(pdf).read("bad.pdf")
    monkeypatch.setattr(pages, "find_spec", lambda name: None)
    index = ImageIndex(with_images(pdf, "a.png"))
    assert index.names == ["a.png"]
    with pytest.raises(InputError, match=r"boxadjuster\[pdf\]"):
        index.find(Page("scan.pdf", [], number=2, alone=False))


def test_a_pdf_that_was_made_from_an_image_does_not_hide_it(pdf):
    index = ImageIndex(with_images(pdf, "scan.png"))
    assert (index.names, index.find(Page("scan", []))) == (["scan.png"], "scan.png")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xml", '<annotations><image name="a.png" subset="Train"/><image name="a.png" subset="Test"/></annotations>'),
        ("Label.txt", "data/Train/a.png\t[]\ndata/Test/a.png\t[]\n"),
    ],
)
def test_a_name_that_two_subsets_share_is_never_the_others_image(tmp_path, name, content):
    labels, images = saved(tmp_path, name, content), with_images(tmp_path / "images", "Train/a.png", "Test/a.png")
    assert read(labels, images)[2] == ["Train/a.png", "Test/a.png"]
    assert read(labels, images / "Test")[2] == [None, "a.png"]


def test_fractions_are_of_the_pixels_that_the_option_names(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (200, 100)).save(tmp_path / "a.jpg", exif=exif)
    for pixels, right, bottom in (("displayed", 50, 100), ("stored", 100, 50)):
        (page,) = read(saved(tmp_path, "a.txt", "0 0.25 0.25 0.5 0.5"))[1]
        ImageIndex(tmp_path, pixels).find(page)
        assert page.regions[0].points == rectangle(0, 0, right, bottom)


def test_the_copies_and_crops_in_an_output_folder_are_no_inputs(tmp_path):
    with_images(tmp_path, "a.png", "out/b.png", "out/images/a.png", "out/val/images/a.png", "out/val/crops/c.png")
    saved(tmp_path, "out/boxadjuster-log.jsonl", "")
    assert ImageIndex(tmp_path).names == ["a.png", "out/b.png"]
