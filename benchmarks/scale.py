"""Time and memory of `boxadjuster refine` as jobs grow, in whole runs of the command.

python benchmarks/scale.py IMAGES LABELS      (ICDAR rows, res_NAME.txt for each NAME.jpg)
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from inputs import save
from PIL import Image

from boxadjuster_client import shapes
from boxadjuster_client.formats import FORMATS, Region, find_label_files

IMAGES, LABELS = (Path(argument).resolve() for argument in sys.argv[1:3])
PAGES = [page for file in find_label_files(LABELS) for page in file.pages()]


def run(name: str, root: Path, *options: str, labels: str = "labels", out: str = "out") -> None:
    command = [sys.executable, "-m", "boxadjuster", "refine", "images", labels, "--out", out, *options]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    print(f"{name}: {time.perf_counter() - start:.2f} s, {usage.ru_maxrss / 1024:.0f} MB", flush=True)


def job(scratch: str, images: int, copies: int = 1, zoom: float = 1, most_boxes: int | None = None) -> Path:
    root = Path(tempfile.mkdtemp(dir=scratch))
    (root / "images").mkdir()
    pages = sorted(PAGES, key=lambda page: -len(page.regions)) if images == 1 else PAGES
    for number, page in enumerate(islice(cycle(pages), images)):
        source, target = IMAGES / f"{page.image}.jpg", root / f"images/{number}.jpg"
        if zoom == 1:
            target.symlink_to(source)
        else:
            image = Image.open(source)
            image.resize((round(image.width * zoom), round(image.height * zoom))).save(target, quality=90)
        regions = [Region(shapes.as_points(np.array(r.points) * zoom)) for r in page.regions[:most_boxes]]
        save(regions * copies, root / f"labels/res_{number}.txt")
    return root


with tempfile.TemporaryDirectory() as scratch:
    run("one image, one box", job(scratch, 1, most_boxes=1))
    for copies in (10, 100):
        run(f"one image, {30 * copies} boxes", job(scratch, 1, copies, most_boxes=30))
    for zoom in (1, 5.1):
        run(f"one image at {zoom} times its size, 30 boxes", job(scratch, 1, zoom=zoom, most_boxes=30))
    for count in (1000, 10_000):
        run(f"{count} images, up to 3 boxes each", job(scratch, count, most_boxes=3))
    root = job(scratch, 300)
    run("300 images", root)
    run("300 images with --report and --crops", root, "--report", "r.html", "--crops", out="reported")
    for name in (name for name, kind in FORMATS.items() if not kind.written_as):
        (root / name).mkdir()
        os.link(root / "out/boxadjuster-log.jsonl", root / name / "boxadjuster-log.jsonl")
        run(f"300 images from the log, written as {name}", root, "--to", name, out=name)
