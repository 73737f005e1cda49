"""Threads that gather waiting images into batches for the loop."""

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from boxadjuster.imaging.decoding import Picture, decode
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster_client import Box, BoxAdjusterError, Options, Result
from boxadjuster_client.flow import with_retries

_IDLE_SECONDS = 5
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
    """Its threads start when there is work and end when they have been idle, so an unclosed one holds nothing."""

    def __init__(
        self, loop: RefinementLoop, threads: int | None, patience: float, on_batch: Callable[[int], None] | None
    ) -> None:
        """A batch waits up to `patience` seconds for an engine that is away."""
        self.loop, self._most_threads = loop, threads or default_threads()
        self._patience, self._on_batch = patience, on_batch
        self._waiting: deque[Task] = deque()
        self._changed, self._closed = threading.Condition(), False
        self._threads: set[threading.Thread] = set()

    def submit(self, image: bytes, boxes: list[Box], options: Options) -> "Future[Result]":
        task = Task(image, boxes, options)
        with self._changed:
            if self._closed:
                raise BoxAdjusterError("the refiner is closed")
            self._waiting.append(task)
            self._changed.notify()
            if len(self._threads) < self._most_threads:
                self._threads.add(thread := threading.Thread(target=self._work, daemon=True))
                thread.start()
        return task.future

    def _take(self, like: Options | None) -> Task | None:
        """The next task, if there is one and it has the same options as the batch."""
        with self._changed:
            return self._waiting.popleft() if self._waiting and like in (None, self._waiting[0].options) else None

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed, _IDLE_SECONDS)
                if not self._waiting:
                    self._threads.remove(threading.current_thread())
                    return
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
        if self._on_batch:
            self._on_batch(sum(len(boxes) for _, boxes in pages))
        try:
            results = with_retries(lambda: self.loop.refine(pages, batch[0][0].options), self._patience)
        except Exception as error:
            for item in batch:
                if len(batch) == 1 or isinstance(error, BoxAdjusterError):
                    item[0].future.set_exception(error)
                else:  # a fault of ours on one image must not fail the others
                    self._run([item])
        else:
            for (task, _), result in zip(batch, results, strict=True):
                task.future.set_result(result)

    def close(self) -> None:
        """Cancels the tasks that wait, and finishes those that have started."""
        with self._changed:
            self._closed, waiting, threads = True, list(self._waiting), list(self._threads)
            self._waiting.clear()
            self._changed.notify_all()
        for task in waiting:
            task.future.cancel()
            task.future.set_running_or_notify_cancel()
        for thread in threads:
            thread.join()
