"""Runs each batch in a worker process: it has a core of its own, can be stopped, and gives all its memory back."""

import multiprocessing
import os
import pickle
import selectors
import signal
import socket
import threading
import time
import traceback
import warnings
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import cv2
import psutil
from PIL import Image

from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster.refinement.workers import Job, Load
from boxadjuster_client import BoxAdjusterError, ServerError

OpenLoop: TypeAlias = Callable[[], RefinementLoop]

_GLANCE_SECONDS = 0.25  # most batches end sooner, so abandoning one of those costs no process
_IDLE_SECONDS = 10
_MOST_GROWTH = 256 * 2**20
_MOST_IDLE_GROWTH = 32 * 2**20


class _Reply(NamedTuple):
    outcome: list[Any] | Exception
    growth: int  # of the worker's resident memory since it started
    cpu_seconds: float


class _Worker:
    def __init__(self, context: Any, open_loop: OpenLoop) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self.process = context.Process(target=_serve, args=(theirs, open_loop), daemon=True)
            self.process.start()
        self.stop = weakref.finalize(self, _stop, self.process, self._socket)
        self.growth, self.idle_since = 0, time.monotonic()

    def ask(self, job: Job, load: Load, abandoned: Callable[[], bool]) -> _Reply:
        _send(self._socket, (job, load()))
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            while not selector.select(_GLANCE_SECONDS):
                if abandoned():
                    raise CancelledError
        reply: _Reply = _receive(self._socket)
        self.growth, self.idle_since = reply.growth, time.monotonic()
        return reply


def _stop(process: multiprocessing.Process, connection: socket.socket) -> None:
    connection.close()
    process.kill()
    process.join()


class Processes:
    """Workers start when they are needed, and end when they have been idle, but for `spares` that stay ready."""

    def __init__(self, open_loop: OpenLoop, spares: int) -> None:
        # A fork server has loaded the libraries once, so its workers start at once and share that memory.
        forks = "forkserver" in multiprocessing.get_all_start_methods()
        self._context = multiprocessing.get_context("forkserver" if forks else "spawn")
        self._context.set_forkserver_preload(["__main__", "boxadjuster.refinement.refiner", "onnxruntime"])
        self._open_loop, self._spares = open_loop, spares
        self._idle: list[_Worker] = []
        self._all = weakref.WeakSet[_Worker]()
        self._lock, self._closed = threading.RLock(), False
        self._tidying: threading.Timer | None = None
        self.cpu_seconds = 0.0
        self._keep_idle(spares)

    def run(self, job: Job, load: Load, urgent: bool, abandoned: Callable[[], bool]) -> list[Any]:
        for _ in range(2):  # the first worker may have been killed for no fault of this batch
            worker, fit = self._take(urgent), False
            try:
                reply = worker.ask(job, load, abandoned)
                fit = reply.growth < _MOST_GROWTH
            except (OSError, EOFError, pickle.UnpicklingError):
                continue
            finally:
                self._give_back(worker, fit)
            with self._lock:
                self.cpu_seconds += reply.cpu_seconds
            if isinstance(reply.outcome, Exception):
                raise reply.outcome
            return reply.outcome
        raise ServerError(f"a worker process ended twice on this input, with the code {worker.process.exitcode}")

    def resident_bytes(self) -> list[int]:
        """Of each worker."""
        with self._lock:
            pids = [worker.process.pid for worker in self._all if worker.stop.alive]
        sizes = []
        for pid in pids:
            with suppress(psutil.NoSuchProcess):
                sizes.append(psutil.Process(pid).memory_info().rss)
        return sizes

    def _new(self) -> _Worker:
        self._all.add(worker := _Worker(self._context, self._open_loop))
        return worker

    def _keep_idle(self, count: int) -> None:
        while not self._closed and len(self._idle) < count:
            self._idle.insert(0, self._new())

    def _take(self, urgent: bool) -> _Worker:
        """The last spare is for urgent work, since a start can take a second on busy cores."""
        with self._lock:
            self._idle = [worker for worker in self._idle if worker.process.is_alive()]
            return self._idle.pop() if len(self._idle) > (0 if urgent else min(self._spares, 1)) else self._new()

    def _give_back(self, worker: _Worker, fit: bool) -> None:
        if not fit:
            worker.stop()
        with self._lock:
            self._idle += [worker] if fit else []
            self._tidy_later()

    def _tidy_later(self) -> None:
        if not self._tidying and not self._closed:
            self._tidying = threading.Timer(_IDLE_SECONDS, self._tidy)
            self._tidying.daemon = True
            self._tidying.start()

    def _tidy(self) -> None:
        with self._lock:
            self._tidying, long_ago = None, time.monotonic() - _IDLE_SECONDS
            recent = [worker for worker in self._idle if worker.idle_since > long_ago]
            rested = [worker for worker in self._idle if worker not in recent]
            kept = [worker for worker in rested if worker.growth < _MOST_IDLE_GROWTH]
            self._idle = kept[: max(self._spares - len(recent), 0)] + recent
            if recent:
                self._tidy_later()
            else:  # under a steady load, new spares would only be ended again
                self._keep_idle(self._spares)
            ended = [worker for worker in rested if worker not in self._idle]
        for worker in ended:
            worker.stop()

    def close(self) -> None:
        with self._lock:
            self._closed, self._idle, workers = True, [], list(self._all)
            if self._tidying:
                self._tidying.cancel()
        for worker in workers:
            worker.stop()


def _send(connection: socket.socket, message: object) -> None:
    """As a stream, since multiprocessing's own pipes would hold a second copy of each image."""
    with connection.makefile("wb") as stream:
        pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)


def _receive(connection: socket.socket) -> Any:
    with connection.makefile("rb") as stream:
        return pickle.load(stream)


def _serve(connection: socket.socket, open_loop: OpenLoop) -> None:
    """The life of a worker process."""
    for number in (signal.SIGINT, signal.SIGTERM):  # the parent decides what is finished first
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_follow_parent, daemon=True).start()
    cv2.setNumThreads(0)
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    loop, process = cache(open_loop), psutil.Process()
    with suppress(BoxAdjusterError):  # a job will meet the error again, and report it
        loop()
    fresh, counted = process.memory_info().rss, 0.0
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            outcome, spent = _attempt(loop, *_receive(connection)), time.process_time()
            _send(connection, _Reply(outcome, process.memory_info().rss - fresh, spent - counted))
            counted = spent


def _attempt(loop: OpenLoop, job: Job, inputs: list[Any]) -> list[Any] | Exception:
    try:
        return job(loop(), inputs)
    except BoxAdjusterError as error:
        return error
    except Exception as error:  # it might not survive pickling
        fault = ServerError(f"a worker process failed with {type(error).__name__}")
        fault.add_note(traceback.format_exc())
        return fault


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
