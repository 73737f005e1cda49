"""Time and memory of jobs as they grow, in whole runs of the command and of the Python API.

python benchmarks/scale.py IMAGES LABELS [--also LABELS] [--only NAME]      (a spotter's boxes, in any format)
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from inputs import save
from PIL import Image

from boxadjuster import Box, Options, Result, refine_dataset
from boxadjuster.datasets.images import ImageIndex
from boxadjuster.jobs.log import read_log
from boxadjuster_client import Backend, shapes
from boxadjuster_client.formats import FORMATS, Region, find_label_files

API = """
import boxadjuster, pathlib
from boxadjuster_client.formats import find_label_files
pages = (page for file in find_label_files(pathlib.Path("labels")) for page in file.pages())
samples = ((next(pathlib.Path("images").glob(page.image + ".*")), page.boxes()) for page in pages)
with boxadjuster.Refiner() as refiner:
    {}
"""
CALLS = {
    "refine": "for sample in samples: refiner.refine(*sample)",
    "refine_many": "for result in refiner.refine_many(samples): pass",
    "refine_many with resume_from": "for result in refiner.refine_many(samples, resume_from='store'): pass",
    "refine_dataset": "boxadjuster.refine_dataset('images', 'labels', 'api', refiner=refiner)",
}


def regions_in(labels: Path) -> dict[str, list[Region]]:
    pages = (page for file in find_label_files(labels) for page in file.pages())
    return {name: page.regions for page in pages if (name := INDEX.find(page))}


def measure(name: str, root: Path, *arguments: str) -> None:
    start, process = (
        time.perf_counter(),
        subprocess.Popen([sys.executable, *arguments], cwd=root, stdout=subprocess.DEVNULL),
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds = f"{time.perf_counter() - start:.2f} s, {usage.ru_utime + usage.ru_stime:.2f} s of CPU"
    print(f"{name}: {seconds}, {usage.ru_maxrss / 1024:.0f} MB", flush=True)


def run(name: str, root: Path, *options: str, out: str = "out") -> None:
    measure(name, root, "-m", "boxadjuster", "refine", "images", "labels", "--out", out, *options)


def job(images: int, copies: int = 1, zoom: float = 1, most_boxes: int | None = None) -> Path:
    root = Path(tempfile.mkdtemp(dir=SCRATCH))
    (root / "images").mkdir()
    names = sorted(BOXES, key=lambda name: -len(BOXES[name])) if images == 1 else BOXES
    for number, name in enumerate(islice(cycle(names), images)):
        source, target = INDEX.root / name, root / f"images/{number}{Path(name).suffix}"
        if zoom == 1:
            target.symlink_to(source)
        else:
            image = Image.open(source)
            image.resize((round(image.width * zoom), round(image.height * zoom))).save(target, quality=90)
        for folder, given in (("labels", BOXES[name]), ("also", OTHERS.get(name, []))):
            regions = [Region(shapes.as_points(np.array(r.points) * zoom)) for r in given[:most_boxes]]
            save(regions * copies, root / f"{folder}/res_{number}.txt")
    return root


def sizes() -> None:
    run("one image, one box", job(1, most_boxes=1))
    for copies in (10, 100):
        run(f"one image, {30 * copies} boxes", job(1, copies, most_boxes=30))
    for zoom in (1, 5.1):
        run(f"one image at {zoom} times its size, 30 boxes", job(1, zoom=zoom, most_boxes=30))


def counts() -> None:
    for count in (1000, 10_000):
        run(f"{count} images, up to 3 boxes each", root := job(count, most_boxes=3))
        run(f"{count} images again, from the log", root)


def formats() -> None:
    run("300 images", root := job(300))
    run("300 images with --report and --crops", root, "--report", "r.html", "--crops", out="reported")
    for name in (name for name, kind in FORMATS.items() if kind.writable):
        shutil.copytree(root / "out", root / name)
        run(f"300 images from the log, written as {name}", root, "--to", name, out=name)


def api() -> None:
    for count in (30, 300):
        root = job(count)
        for name, call in CALLS.items():
            measure(f"{count} images by {name}", root, "-c", API.format(call))


def also() -> None:
    for count in (30, 300):
        run(f"{count} images with --unit word", root := job(count), "--unit", "word")
        run(f"{count} images with --unit word --also", root, "--unit", "word", "--also", "also", out="merged")


class Replay(Backend):
    """Answers from a log, so that what is left is the job's own work."""

    def __init__(self, log: Path) -> None:
        self.results = [record.result for record in read_log(log)]
        self._next = cycle(self.results)

    def submit(self, image: bytes, boxes: list[Box], options: Options) -> "Future[Result]":
        (future := Future()).set_result(next(self._next))
        return future

    def model_version(self) -> str:
        return self.results[0].model_version

    def close(self) -> None:
        pass


def overhead() -> None:
    """Reading and hashing the inputs, the log, the guard and writing: the least CPU time of five runs."""
    first = refine_dataset(ARGUMENTS.images, ARGUMENTS.labels, Path(SCRATCH, "first"), unit="word")
    replay, times = Replay(first.log), []
    for _ in range(5):
        start = time.process_time()
        refine_dataset(ARGUMENTS.images, ARGUMENTS.labels, tempfile.mkdtemp(dir=SCRATCH), unit="word", refiner=replay)
        times.append(time.process_time() - start)
    print(f"the job's own work: {1e3 * min(times) / first.counts['inputs']:.3f} ms of CPU a box")


TRIALS = {trial.__name__: trial for trial in (sizes, counts, formats, api, also, overhead)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("images", type=Path)
parser.add_argument("labels", type=Path)
parser.add_argument("--also", type=Path, help="a second spotter's boxes; by default LABELS again")
parser.add_argument("--only", choices=TRIALS, action="append")
ARGUMENTS = parser.parse_args()
INDEX = ImageIndex(ARGUMENTS.images.resolve())
BOXES, OTHERS = regions_in(ARGUMENTS.labels), regions_in(ARGUMENTS.also or ARGUMENTS.labels)
with tempfile.TemporaryDirectory() as SCRATCH:
    for trial in ARGUMENTS.only or TRIALS:
        TRIALS[trial]()
