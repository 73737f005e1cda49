"""Times refinement and its rivals, side by side on the same images."""

import cProfile
import importlib.util
import pstats
import sys
import time
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from boxadjuster.datasets.images import ImageIndex
from boxadjuster.imaging.decoding import decode
from boxadjuster.imaging.rectified import UnusableBoxError, rectify
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster.refinement.refiner import Refiner
from boxadjuster.refinement.workers import default_threads
from boxadjuster_client import Backend, Box, Client, InputError, Options
from boxadjuster_client.flow import run_ahead
from boxadjuster_client.formats import find_label_files
from boxadjuster_client.schemas import Unit

Samples = Sequence[tuple[bytes, list[Box]]]
Table = dict[str, dict[str, Any]]
_LATENCY_SAMPLES = 100


def load(images: Path, labels: Path, limit: int) -> Samples:
    index = ImageIndex(images)
    pages = ((index.find(page), page) for file in find_label_files(labels) for page in file.pages())
    samples = list(islice((((index.root / name).read_bytes(), page.boxes()) for name, page in pages if name), limit))
    if not any(boxes for _, boxes in samples):
        raise InputError(f"{labels} has no box on an image in {images}")
    return samples


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _stream(backend: Backend, samples: Samples, options: Options) -> None:
    for future in run_ahead((backend.submit(*sample, options) for sample in samples), 32):
        future.result()


def _time(backend: Backend, samples: Samples, options: Options, repeats: int = 3) -> dict[str, Any]:
    """Throughput with many images in flight (the median of the repeats), and latency with one."""
    _stream(backend, samples[:4], options)
    row = {"seconds": float(np.median([seconds(lambda: _stream(backend, samples, options)) for _ in range(repeats)]))}
    if repeats > 1:
        alone = [seconds(lambda: _stream(backend, [sample], options)) for sample in samples[:_LATENCY_SAMPLES]]  # noqa: B023
        row |= {f"p{rank} ms": round(1e3 * float(np.percentile(alone, rank)), 1) for rank in (50, 99)}
    return row


def _rapidocr(samples: Samples) -> Table:
    module = next(filter(importlib.util.find_spec, ("rapidocr_onnxruntime", "rapidocr")), None)
    if not module:
        print("RapidOCR is not installed, so it is not timed.", file=sys.stderr)
        return {}
    reader = importlib.import_module(module).RapidOCR()
    reader(samples[0][0])
    return {f"RapidOCR ({module})": {"seconds": seconds(lambda: [reader(image) for image, _ in samples])}}


def _reading_twice(loop: RefinementLoop, samples: Samples) -> float:
    from concurrent.futures import ThreadPoolExecutor

    def read(sample: tuple[bytes, list[Box]]) -> None:
        picture, crops = decode(sample[0]), []
        for box in sample[1]:
            try:
                rectified = rectify(picture, box)
            except UnusableBoxError:
                continue
            crops.append((loop.reader.plane_of(rectified), rectified.quad))
        loop.reader.read(2 * crops)

    with ThreadPoolExecutor(default_threads()) as pool:
        return seconds(lambda: list(pool.map(read, samples)))


def _profile(loop: RefinementLoop, samples: Samples, options: Options) -> Table:
    """On one thread. The profiler slows Python code, so the networks' share is a lower bound."""
    with cProfile.Profile() as profile:
        for start in range(0, len(samples), 8):
            loop.refine([(decode(image), boxes) for image, boxes in samples[start : start + 8]], options)
    stats = pstats.Stats(profile).get_stats_profile()
    parts = {"decoding images": "decode", "agent, with its views": "roll_out", "reading, with its crops": "read"}
    entries = pstats.Stats(profile).stats.items()  # type: ignore[attr-defined]
    spent = {
        part: max((v[3] for (file, _, f), v in entries if f == name and "boxadjuster" in file), default=0)
        for part, name in parts.items()
    }
    spent["all else"] = stats.total_tt - sum(spent.values())
    return {part: {"share": f"{time_spent / stats.total_tt:.0%}"} for part, time_spent in spent.items()}


def _peak_memory() -> Table:
    if sys.platform == "win32":
        return {}
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {"in process, with the image files in memory": {"MB": round(peak)}}


def measure(
    samples: Samples, unit: Unit, rivals: bool, models: Path | None, triton: str | None, url: str | None
) -> dict[str, Table]:
    options = Options(unit=unit)
    with Refiner(models) as refiner:
        loop = refiner.loop
        rows = {"in process": _time(refiner, samples, options)}
        memory, profile = _peak_memory(), _profile(loop, samples[:_LATENCY_SAMPLES], options)
        if url:
            with Client(url) as remote:
                rows["HTTP, with the client"] = _time(remote, samples, options)
        if triton:
            with Refiner(triton=triton) as through:
                rows["Triton"] = _time(through, samples, options)
        if loop.reader.name != "crnn":
            rows[f"reading each box twice with {loop.reader.name}"] = {"seconds": _reading_twice(loop, samples)}
        if rivals:
            rows["grid search"] = _time(refiner, samples, Options(unit=unit, policy="grid"), repeats=1)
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
