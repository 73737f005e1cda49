"""Threads that gather waiting images into batches for the refiner. The API and the command line share them."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Self

import cv2

from boxadjuster.imaging.decoding import Picture, decode
from boxadjuster.refinement.loop import Refiner
from boxadjuster_client import Box, BoxAdjusterError, Options, Result
from boxadjuster_client.flow import with_retries

_BATCH_BOXES = 64
_BATCH_PIXELS = 8_000_000


@dataclass
class Task:
    image: bytes
    boxes: list[Box]
    options: Options
    future: "Future[Result]" = field(default_factory=Future)


def default_threads() -> int:
    """One for each core, up to the four that Python's lock lets run at once."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 4)


class Workers:
    def __init__(
        self,
        refiner: Refiner,
        threads: int | None = None,
        patience: float = 0,
        on_batch: Callable[[int], None] = lambda boxes: None,
    ) -> None:
        """A batch waits up to `patience` seconds for an engine that is away."""
        cv2.setNumThreads(0)  # its own pool only gets in the way on views this small
        sys.setswitchinterval(2e-4)  # a thread back from a short OpenCV call should not wait 5 ms for Python's lock
        self.refiner, self.version = refiner, refiner.version
        self._patience, self._on_batch = patience, on_batch
        self._waiting: deque[Task] = deque()
        self._changed, self._closed = threading.Condition(), False
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(threads or default_threads())]
        for thread in self._threads:
            thread.start()

    def submit(self, image: bytes, boxes: list[Box], options: Options) -> "Future[Result]":
        task = Task(image, boxes, options)
        with self._changed:
            self._waiting.append(task)
            self._changed.notify()
        return task.future

    def _take(self, like: Options | None) -> Task | None:
        """Waits for a batch's first task. Later ones are taken only if they are there, and have the same options."""
        with self._changed:
            if like is None:
                self._changed.wait_for(lambda: self._waiting or self._closed)
            if self._closed or not self._waiting or like not in (None, self._waiting[0].options):
                return None
            return self._waiting.popleft()

    def _work(self) -> None:
        while not self._closed:
            self._run(self._gather())

    def _gather(self) -> list[tuple[Task, Picture]]:
        batch: list[tuple[Task, Picture]] = []
        boxes = pixels = 0
        while (
            boxes < _BATCH_BOXES
            and pixels < _BATCH_PIXELS
            and (task := self._take(batch[0][0].options if batch else None))
        ):
            if not task.future.set_running_or_notify_cancel():
                continue
            try:
                picture = decode(task.image, task.options.pixels == "displayed")
            except Exception as error:
                task.future.set_exception(error)
            else:
                batch.append((task, picture))
                boxes, pixels = boxes + len(task.boxes) + 1, pixels + picture.width * picture.height
        return batch

    def _run(self, batch: list[tuple[Task, Picture]]) -> None:
        if not batch:
            return
        pages = [(picture, task.boxes) for task, picture in batch]
        self._on_batch(sum(len(boxes) for _, boxes in pages))
        try:
            results = with_retries(lambda: self.refiner.refine(pages, batch[0][0].options), self._patience)
        except Exception as error:
            for item in batch:
                if len(batch) == 1 or isinstance(error, BoxAdjusterError):
                    item[0].future.set_exception(error)
                else:  # a fault of ours on one image must not fail the others
                    self._run([item])
        else:
            for (task, _), result in zip(batch, results, strict=True):
                task.future.set_result(result)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join(5)
