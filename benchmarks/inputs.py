"""Input boxes that the benchmarks make for themselves."""

import random
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from boxadjuster.cli.adapt import SIZE
from boxadjuster.datasets.images import ImageIndex, bare
from boxadjuster.imaging.geometry import grown, size
from boxadjuster.synthesis.corpus import line_of_words
from boxadjuster_client import shapes
from boxadjuster_client.formats import FORMATS, Page, Region, find_label_files


def save(regions: list[Region], path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(FORMATS["icdar2015"].write([Page("", regions)])), "utf-8")


def _changed(labels: Path, out: Path, change: Callable[[Region], Region]) -> Path:
    for file in find_label_files(labels):
        for page in file.pages():
            save([change(region) for region in page.regions if not region.ignore], out / f"res_{page.image}.txt")
    return out


def without_text(labels: Path, out: Path) -> Path:
    """The legible boxes alone."""
    return _changed(labels, out, lambda region: Region(region.points))


def with_margin(labels: Path, out: Path) -> Path:
    def widened(region: Region) -> Region:
        quad = np.array(region.points, np.float32)
        return Region(shapes.as_points(grown(quad, *[0.1 * size(quad)[1]] * 2)))

    return _changed(labels, out, widened)


def detect_roughly(images: Path, out: Path) -> Path:
    """The reference detector's boxes without their text: RLST's first stage."""
    from boxadjuster.adaptation.spotter import SHIPPED_SPOTTER, THRESHOLD, Spotter

    spotter, index = Spotter.load(SHIPPED_SPOTTER), ImageIndex(images)
    for name in index.names:
        words = spotter.spot(index.picture(name), SIZE, THRESHOLD)
        save([Region(word.points) for word in words], out / f"res_{bare(name)}.txt")
    return out


def detect_again(images: Path, out: Path) -> Path:
    """A second detector: PP-OCRv4's, which was trained on real images and draws lines."""
    from rapidocr_onnxruntime import RapidOCR

    detector = RapidOCR()
    for path in sorted(images.iterdir()):
        quads = detector(path, use_cls=False, use_rec=False)[0] or []
        save([Region(quad) for quad in quads], out / f"res_{path.stem}.txt")
    return out


def draw_screens(root: Path) -> Path:
    """Clean small text as a screen shows it, with boxes one pixel from the ink. The font is not a training font."""
    rng = random.Random(0)
    (root / "images").mkdir()
    for number in range(20):
        paper, ink = rng.choice((("white", "black"), ("#1e1e1e", "#d4d4d4"), ("#f5f5f5", "#1a5fb4")))
        image, font, regions = Image.new("RGB", (1000, 200), paper), ImageFont.load_default(rng.randint(12, 22)), []
        pen = ImageDraw.Draw(image)
        for row in range(5):
            x, y = 12.0, 20 + 1.4 * row * font.size
            for word in filter(str.isascii, line_of_words(rng, 6, "en", 0.1, 0.08)):
                pen.text((x, y), word, ink, font)
                left, top, right, bottom = pen.textbbox((x, y), word, font)
                if any(map(str.isalnum, word)):
                    regions.append(Region(shapes.rectangle(left - 1, top - 1, right, bottom), word))
                x += pen.textlength(word + " ", font)
        image.save(root / f"images/{number}.png")
        save(regions, root / f"gt/gt_{number}.txt")
        save([Region(region.points) for region in regions], root / f"tight/res_{number}.txt")
    return root
