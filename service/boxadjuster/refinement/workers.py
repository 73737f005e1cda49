"""Gathers waiting tasks into batches, and decides which batch starts next."""

import math
import os
import threading
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice
from typing import Any, Protocol, TypeAlias

from boxadjuster.models.engines.base import CORES
from boxadjuster.models.repository import ModelError
from boxadjuster.refinement.costs import Cost
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster_client import BoxAdjusterError, UnavailableError
from boxadjuster_client.flow import with_retries

# It gives a result or an exception for each of its inputs. Tasks whose jobs are equal may share a batch.
Job: TypeAlias = Callable[[RefinementLoop, list[Any]], list[Any]]
Load: TypeAlias = Callable[[], list[Any]]  # gives the inputs, which are held only while they are needed

_INTERACTIVE = "interactive"
LANES = (_INTERACTIVE, "small", "medium", "large")
_LANE_LIMITS = (40, 1200)  # words
_INTERACTIVE_BOXES = 2
_BATCH = Cost(words=192, memory=128 * 2**20)
_BULK = Cost(words=384, memory=256 * 2**20)  # where nobody else waits for the batch
_MEMORY_A_WORKER = 400 * 2**20
_LOOKAHEAD = 128
_MOST_THREADS = 4  # beyond these, Python's lock is in the way


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_threads() -> int:
    return min(cores(), _MOST_THREADS)


def worth_processes(threads: int | None) -> bool:
    """Whether so many batches at once gain more from processes than it takes to start them."""
    return (threads or cores()) > _MOST_THREADS


def lane_of(words: float, boxes: float = math.inf) -> str:
    """A box or two on an ordinary image may well have a person waiting."""
    size = bisect_left(_LANE_LIMITS, words)
    return LANES[0 if not size and boxes <= _INTERACTIVE_BOXES else size + 1]


@dataclass(eq=False)
class Task:
    job: Job
    load: Callable[[], Any]  # the job's input, which may wait on disk until then
    cost: Cost
    lane: str = "small"
    boxes: int = 0
    number: int = field(default_factory=count().__next__)
    future: "Future[Any]" = field(default_factory=Future)  # pending until it is done, so that it can be cancelled


class Runner(Protocol):
    def run(self, job: Job, load: Load, urgent: bool, abandoned: Callable[[], bool]) -> list[Any]:
        """It may stop, and raise, once `abandoned` says that nobody wants the results."""

    def close(self) -> None: ...


@dataclass
class InThread:
    loop: RefinementLoop

    def run(self, job: Job, load: Load, urgent: bool, abandoned: Callable[[], bool]) -> list[Any]:
        return job(self.loop, load())

    def close(self) -> None:
        pass


class Workers:
    """Runs `slots` batches at once, from threads that end when no work waits, so an unclosed one holds no thread.

    If it is `fair`, a lane that has nothing running starts a batch even when the slots are full, and the operating
    system shares the cores. So no task waits for the work of another lane to end.
    """

    def __init__(
        self, runner: Runner, slots: int, fair: bool, patience: float, on_batch: Callable[[int], None] | None
    ) -> None:
        """A batch waits up to `patience` seconds for an engine that is away."""
        self.runner, self.slots, self._fair = runner, slots, fair
        self._patience, self._on_batch = patience, on_batch
        self._waiting = {lane: deque[Task]() for lane in LANES}
        self._running: dict[threading.Thread, list[Task]] = {}
        self._lock, self._closed, self._cheapest_next = threading.RLock(), False, False

    def submit(self, task: Task) -> "Future[Any]":
        with self._lock:
            if self._closed:
                raise BoxAdjusterError("the refiner is closed")
            self._waiting[task.lane].append(task)
            self._start_batches()
        task.future.add_done_callback(lambda future: self._withdraw(task) if future.cancelled() else None)
        return task.future

    def _withdraw(self, task: Task) -> None:
        with self._lock:
            if task in self._waiting[task.lane]:
                self._waiting[task.lane].remove(task)
                task.future.set_running_or_notify_cancel()
                self._start_batches()

    def _start_batches(self) -> None:
        while batch := self._next_batch():
            thread = threading.Thread(target=self._work, args=(batch,), daemon=True)
            self._running[thread] = batch
            thread.start()

    def _next_batch(self) -> list[Task]:
        free, busy = self.slots - len(self._running), {batch[0].lane for batch in self._running.values()}
        lanes = [lane for lane in LANES if free > 0 or (self._fair and lane not in busy)]
        waiting = sorted((t for lane in lanes for t in islice(self._waiting[lane], _LOOKAHEAD)), key=lambda t: t.number)
        ready = self._with_memory(waiting)
        if not ready:
            return []
        if self._cheapest_next:  # in turn with the oldest, which is thus never passed over for long
            ready.sort(key=lambda task: task.cost.words)
        self._cheapest_next = self._fair and not self._cheapest_next
        ready = [task for task in ready if task.lane == ready[0].lane]
        share = sum(task.cost.words for task in ready) / self.slots  # so that all slots end a job together
        most = _BATCH if self._fair else _BULK
        batch = gathered(ready, most._replace(words=min(most.words, share + 0.01)))
        for task in batch:
            self._waiting[task.lane].remove(task)
        return batch

    def _with_memory(self, tasks: list[Task]) -> list[Task]:
        """Huge tasks start in their order, when there is room. One that no room would hold runs without the others."""
        held = sum(task.cost.memory for batch in self._running.values() for task in batch if _is_huge(task))
        first = next(filter(_is_huge, tasks), None)
        fits = first and (not held or held + first.cost.memory <= _MEMORY_A_WORKER * max(self.slots, 2))
        return [task for task in tasks if not _is_huge(task) or (fits and task is first)]

    def _work(self, batch: list[Task]) -> None:
        """Goes on with the next batch, since a new thread may get another of the allocator's heaps, and fill it too."""
        while batch:
            if self._on_batch and (boxes := sum(task.boxes for task in batch)):
                self._on_batch(boxes)
            for task, outcome in zip(batch, self._outcomes(batch), strict=True):
                if task.future.set_running_or_notify_cancel():
                    (task.future.set_exception if isinstance(outcome, Exception) else task.future.set_result)(outcome)
            with self._lock:
                del self._running[threading.current_thread()]
                if batch := self._next_batch():
                    self._running[threading.current_thread()] = batch
                self._start_batches()

    def _cores_for(self, task: Task) -> int:
        """Those of the idle slots too, unless it would keep them long from other callers."""
        idle = 0 if self._fair and task.lane == LANES[-1] else self.slots - len(self._running)
        return min(1 + max(idle, 0), _MOST_THREADS)

    def _outcomes(self, batch: list[Task]) -> list[Any]:
        def abandoned() -> bool:
            return all(task.future.cancelled() for task in batch)

        def run() -> list[Any]:
            if abandoned():
                return [None] * len(batch)
            usable = partial(self._cores_for, batch[0])
            if not isinstance(self.runner, InThread):  # another process cannot ask again
                usable = partial(int, usable())
            urgent, job = batch[0].lane == _INTERACTIVE, partial(_on_cores, usable, batch[0].job)
            return self.runner.run(job, lambda: [task.load() for task in batch], urgent, abandoned)

        try:
            return with_retries(run, self._patience)
        except Exception as error:
            if len(batch) == 1 or isinstance(error, UnavailableError | ModelError):
                return [error] * len(batch)
        return [self._outcomes([task])[0] for task in batch]  # a fault on one image must not fail the others

    def close(self) -> None:
        """Cancels every task, and waits for the batches that cannot be stopped."""
        with self._lock:
            self._closed, running = True, dict(self._running)
            waiting = [task for lane in self._waiting.values() for task in lane]
            for lane in self._waiting.values():
                lane.clear()
        for task in waiting:
            task.future.cancel()
            task.future.set_running_or_notify_cancel()
        for batch in running.values():
            for task in batch:
                task.future.cancel()
        for thread in running.keys() - {threading.current_thread()}:
            thread.join()
        self.runner.close()


def _on_cores(usable: Callable[[], int], job: Job, loop: RefinementLoop, inputs: list[Any]) -> list[Any]:
    CORES.set(usable)
    return job(loop, inputs)


def _is_huge(task: Task) -> bool:
    """An interactive task is too short to count, and must not wait for a long one's memory."""
    return task.cost.memory > _BATCH.memory and task.lane != _INTERACTIVE


def gathered(tasks: Iterable[Task], most: Cost = _BULK) -> list[Task]:
    """The first task, with those of the same job that fit beside it."""
    first, *others = tasks
    batch, (words, memory) = [first], first.cost
    for task in others:
        more = Cost(words + task.cost.words, memory + task.cost.memory)
        if more.words <= most.words and more.memory <= most.memory and task.job == first.job:
            batch.append(task)
            words, memory = more
    return batch
