"""Brings batches to the device that trains."""

import multiprocessing
import random
from collections import deque
from collections.abc import Iterator
from queue import Empty, Queue
from threading import Event, Thread
from typing import Any, TypeAlias

import cv2
import torch
from torch import Tensor

from boxadjuster.imaging.arrays import Array

Batch: TypeAlias = tuple[Array, ...]
_REPLAYED = 1500  # batches


def batch_scale(device: torch.device) -> int:
    """How many times larger batches are than on a CPU."""
    return 6 if device.type == "cuda" else 1


def feed(batches: Iterator[Batch], rng: random.Random, device: torch.device) -> Iterator[list[Tensor]]:
    """On a CPU, the batches in order.

    A GPU learns faster than examples can be drawn. So as many processes as torch has threads each draw them with `rng`
    seeded anew, and recent batches are shown again while no new one is ready. Such a run cannot be repeated exactly.
    """
    if device.type == "cpu" or "fork" not in multiprocessing.get_all_start_methods():
        return ([torch.as_tensor(part, device=device) for part in batch] for batch in batches)
    return replayed(batches, rng, device, torch.get_num_threads())


def _draw(batches: Iterator[Batch], rng: random.Random, seed: int, queue: Any) -> None:
    cv2.setNumThreads(0)
    rng.seed(seed)
    for batch in batches:
        queue.put(batch)


def replayed(
    batches: Iterator[Batch], rng: random.Random, device: torch.device, workers: int
) -> Iterator[list[Tensor]]:
    context, done = multiprocessing.get_context("fork"), Event()
    drawn, ready, recent = context.Queue(2 * workers), Queue[Batch](8), deque[list[Tensor]](maxlen=_REPLAYED)
    processes = [
        context.Process(target=_draw, args=(batches, rng, rng.getrandbits(64), drawn), daemon=True)
        for _ in range(workers)
    ]
    for process in processes:
        process.start()

    def receive() -> None:
        while not done.is_set():
            ready.put(drawn.get())

    Thread(target=receive, daemon=True).start()
    try:
        shown = 0
        while True:
            if any(process.exitcode for process in processes):
                raise RuntimeError("a process that draws examples has failed")
            try:
                must_wait = shown >= 12 or len(recent) < 8  # no batch should be learnt by heart
                recent.append(batch := [torch.as_tensor(part, device=device) for part in ready.get(must_wait, 5)])
                shown = 0
            except Empty:
                if must_wait:
                    continue
                batch, shown = rng.choice(recent), shown + 1
            yield batch
    finally:
        done.set()
        for process in processes:
            process.terminate()
