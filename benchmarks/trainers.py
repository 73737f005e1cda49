"""Runs the recipes of docs/finetuning.md as they are written, and checks what each trainer loads.

    python benchmarks/trainers.py WORK [--python TOOLKIT=PYTHON ...] [--only NAME ...]

It installs nothing. `--python MMOCR=venv/bin/python` names the environment of a toolkit that is not in this one.
The batches are drawn in WORK/OCR/TOOLKIT, and are worth a look.
"""

import argparse
import json
import random
import re
import shlex
import subprocess
import sys
from pathlib import Path

from PIL import ExifTags, Image, ImageDraw, ImageFont

ROOT = Path(__file__).parents[1]
SYSTEMS, TOOLKITS = ("Tesseract", "RapidOCR"), ("PaddleOCR", "MMOCR", "docTR")
WORDS = "Invoice Total Delivery Monday Station MARKET 1,250.00 No.7 9:30 £19.99 garçon Größe Bakery Harbour R&D 2041"
UNREADABLE = "საქართველო გამარჯობა ბაზარი სადგური"
PAGES = 8
SHARPER = 3  # how many times denser edges must be in the targets than in the whole image


def draw_pages(folder: Path, some_sideways: bool) -> None:
    """The first line of each is in Georgian, which no shipped recognizer reads."""
    folder.mkdir(parents=True)
    rng, font = random.Random(0), ImageFont.truetype("DejaVuSans.ttf", 30)
    for number in range(PAGES):
        page, exif = Image.new("RGB", (900, 560), "#eee8d8"), Image.Exif()
        for line in range(6):
            text = " ".join(rng.sample((WORDS if line else UNREADABLE).split(), 3))
            ImageDraw.Draw(page).text((rng.randrange(30, 380), 40 + 85 * line), text, "#202840", font)
        if some_sideways and number % 2:
            page, exif[ExifTags.Base.Orientation] = page.transpose(Image.Transpose.ROTATE_90), 6
        page.save(folder / f"page {number}.jpg", exif=exif, quality=92)


def follow(heading: str, folder: Path, python: str, refine_also: str = "") -> str:
    """Runs the block of commands under a heading."""
    block = re.search(f"### {heading}\n\n```sh\n(.*?)```", (ROOT / "docs/finetuning.md").read_text(), re.S)
    assert block, heading
    script = re.sub("(?m)^pip .*", "", block[1])
    script = re.sub("(?m)^python ", f"{shlex.quote(python)} {shlex.quote(str(ROOT))}/", script)
    script = re.sub("(?m)^(boxadjuster .*)", rf"{shlex.quote(sys.executable)} -m \1 {refine_also}", script)
    done = subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True, text=True, timeout=300)
    # PaddleOCR logs a sample that it cannot parse, and takes another.
    if done.returncode or "Traceback" in done.stderr + done.stdout:
        sys.exit(f"{folder}: {heading} failed\n{done.stderr[-3000:]}")
    return done.stdout


def check(toolkit: str, train: Path, printed: str) -> str:
    [(images, sharper)] = re.findall(r"(\d+) images; in the worst, edges are ([\d.]+) times", printed)
    loaded = [int(count) for count in re.findall(r"png: (\d+) crops", printed)]
    crops = len((train / "crops/rec_gt.txt").read_bytes().splitlines())
    expected = [len(json.loads((train / "crops/labels.json").read_bytes()))] if toolkit == "docTR" else [crops] * 2
    report = f"{images} images, edges x {sharper}; crops {loaded} of {crops}"
    if int(images) != round(0.8 * PAGES) or float(sharper) < SHARPER or loaded != expected or not all(loaded):
        sys.exit(f"{train}: {report}")
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--python", nargs="+", default=[], metavar="TOOLKIT=PYTHON")
    parser.add_argument("--only", nargs="+", choices=TOOLKITS, default=TOOLKITS)
    arguments = parser.parse_args()
    pythons = {name: str(Path(path).absolute()) for name, path in (pair.split("=", 1) for pair in arguments.python)}
    for system in SYSTEMS:
        if not (base := arguments.work / system).exists():
            draw_pages(base / "IMAGES", some_sideways=system != "Tesseract")
            follow(system, base, pythons.get(system, sys.executable))
        for toolkit in arguments.only:
            if not (folder := base / toolkit).exists():
                folder.mkdir()
                for name in ("IMAGES", "BOXES"):
                    (folder / name).symlink_to(f"../{name}")
            ignoring = "--only-reliable" if system == "RapidOCR" else ""  # so that the Georgian is surely ignored
            printed = follow(toolkit, folder, pythons.get(toolkit, sys.executable), ignoring)
            print(f"{system} to {toolkit}: {check(toolkit, folder / 'OUT/train', printed)}", flush=True)


if __name__ == "__main__":
    main()
