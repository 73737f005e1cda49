"""Times refinement and its rivals, side by side on the same images."""

import importlib.util
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

from boxadjuster.datasets.images import ImageIndex
from boxadjuster.imaging.arrays import Array
from boxadjuster.imaging.decoding import Picture, decode
from boxadjuster.models.engines.in_process import InProcessEngine
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster.refinement.refiner import IMAGES_A_BATCH, Refiner, task_for
from boxadjuster.refinement.workers import cores, gathered
from boxadjuster_client import Backend, Box, Client, InputError, Options
from boxadjuster_client.formats import find_label_files

Samples = Sequence[tuple[bytes, list[Box]]]
T = TypeVar("T")
Table = dict[str, dict[str, Any]]
_LATENCY_SAMPLES = 100
_REPEATS = 3
_DECODING = "decoding images"


def load(images: Path, labels: Path, limit: int) -> Samples:
    index = ImageIndex(images)
    pages = ((index.find(page), page) for file in find_label_files(labels) for page in file.pages())
    samples = list(islice(((index.read(name), page.boxes()) for name, page in pages if name), limit))
    if not any(boxes for _, boxes in samples):
        raise InputError(f"{labels} has no box on an image in {images}")
    return samples


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _stream(backend: Backend, samples: Samples, options: Options) -> None:
    for _ in backend.refine_many(samples, options):
        pass


def _time(backend: Backend, samples: Samples, options: Options) -> dict[str, Any]:
    """Throughput with many images in flight (the median of the repeats), and latency with one."""
    _stream(backend, samples[:4], options)
    row = {"seconds": float(np.median([seconds(lambda: _stream(backend, samples, options)) for _ in range(_REPEATS)]))}
    alone = [seconds(lambda: _stream(backend, [sample], options)) for sample in samples[:_LATENCY_SAMPLES]]  # noqa: B023
    row |= {f"p{rank} ms": round(1e3 * float(np.percentile(alone, rank)), 1) for rank in (50, 99)}
    return row


def _rapidocr(samples: Samples) -> Table:
    """With a reader on each core, which is its fastest way, and as often as we are timed."""
    if not importlib.util.find_spec("rapidocr"):
        print("RapidOCR is not installed, so it is not timed.", file=sys.stderr)
        return {}
    settings = {"EngineConfig.onnxruntime.intra_op_num_threads": 1, "Global.log_level": "error"}
    readers = SimpleQueue[Any]()
    for _ in range(cores()):
        readers.put(reader := importlib.import_module("rapidocr").RapidOCR(params=settings))
        reader(samples[0][0])

    def read(sample: tuple[bytes, list[Box]]) -> None:
        (reader := readers.get())(sample[0])
        readers.put(reader)

    with ThreadPoolExecutor(cores()) as pool:
        runs = [seconds(lambda: list(pool.map(read, samples))) for _ in range(_REPEATS)]
    return {f"RapidOCR {version('rapidocr')}": {"seconds": float(np.median(runs))}}


class _TimedEngine(InProcessEngine):
    def __init__(self, models: Path | None) -> None:
        super().__init__(models)
        self.check()
        self.spent = defaultdict[str, float](float)

    def timed(self, part: str, call: Callable[[], T]) -> T:
        start, result = time.thread_time(), call()
        self.spent[part] += time.thread_time() - start
        return result

    def infer(self, model: str, inputs: dict[str, Array]) -> list[Array]:
        return self.timed(model, partial(super().infer, model, inputs))

    def decoded(self, image: bytes) -> Picture:
        """A JPEG's colours are decoded only when the loop asks for them, and that counts as decoding too."""
        picture = self.timed(_DECODING, lambda: decode(image))
        grey = self.timed(_DECODING, lambda: picture.grey)
        return Picture(grey, lambda: self.timed(_DECODING, lambda: picture.colour))


def _profile(samples: Samples, options: Options, models: Path | None) -> Table:
    """CPU time on one thread, in the batches that a job makes."""
    engine = _TimedEngine(models)
    loop, waiting = RefinementLoop(engine), deque(task_for(*sample, options) for sample in samples)
    loop.refine([(decode(samples[0][0]), samples[0][1])], options)
    engine.spent.clear()
    start = time.thread_time()
    while waiting:
        batch = gathered(islice(waiting, IMAGES_A_BATCH))
        loop.refine([(engine.decoded(image), boxes) for image, boxes in (task.load() for task in batch)], options)
        for task in batch:
            waiting.remove(task)
    spent = {
        **engine.spent,
        "outside the networks and decoding": time.thread_time() - start - sum(engine.spent.values()),
    }
    boxes = max(sum(len(boxes) for _, boxes in samples), 1)
    return {part: {"CPU ms/box": round(1e3 * taken / boxes, 3)} for part, taken in spent.items()}


def _peak_memory() -> Table:
    if sys.platform == "win32":
        return {}
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {"in process, with the image files in memory": {"MB": round(peak)}}


def measure(
    samples: Samples, options: Options, rivals: bool, models: Path | None, triton: str | None, url: str | None
) -> dict[str, Table]:
    with Refiner(models) as refiner:
        rows = {"in process": _time(refiner, samples, options)}
        memory, profile = _peak_memory(), _profile(samples, options, models)
        if url:
            with Client(url) as remote:
                rows["HTTP, with the client"] = _time(remote, samples, options)
        if triton:
            with Refiner(triton=triton) as through:
                rows["Triton"] = _time(through, samples, options)
    rows |= _rapidocr(samples) if rivals else {}
    boxes, ours = sum(len(boxes) for _, boxes in samples), rows["in process"]["seconds"]
    speed = {}
    for name, row in rows.items():
        taken = row.pop("seconds")
        figures = {
            "time ratio": round(taken / ours, 2),
            "boxes/s": round(boxes / taken),
            "ms/box": round(1e3 * taken / boxes, 2),
        }
        speed[name] = {**figures, "ms/image": round(1e3 * taken / len(samples), 1), **row}
    return {f"{len(samples)} images, {boxes} boxes": speed, "where the time goes": profile, "peak memory": memory}
