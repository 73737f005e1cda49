"""`Refiner`: the loop behind the same methods as the client's."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from boxadjuster.imaging.decoding import decode, open_image
from boxadjuster.models.engines import open_engine
from boxadjuster.refinement.costs import Cost, estimate
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster.refinement.processes import Processes
from boxadjuster.refinement.workers import InThread, Runner, Task, Workers, cores, default_threads
from boxadjuster_client import Backend, Box, InputError, Options, Result, UnavailableError

IMAGES_A_BATCH = 32
_TRITON_BATCHES = 3  # at once, at least: each spends much of its time waiting for the server


@dataclass(frozen=True)
class Refine:
    """The job of refining encoded images."""

    options: Options

    def __call__(self, loop: RefinementLoop, requests: list[tuple[bytes, list[Box]]]) -> list[Result | InputError]:
        pages, errors = [], {}
        for index, (image, boxes) in enumerate(requests):
            try:
                pages.append((decode(image, self.options.pixels == "displayed"), boxes))
            except InputError as error:
                errors[index] = error
        results = iter(loop.refine(pages, self.options) if pages else ())
        return [errors.get(index) or next(results) for index in range(len(requests))]


def task_for(image: bytes, boxes: list[Box], options: Options) -> Task:
    try:
        cost = estimate(open_image(image), boxes, options)
    except InputError:
        cost = Cost()  # the job reports it
    return Task(Refine(options), lambda: (image, boxes), cost, boxes=len(boxes))


class Refiner(Backend):
    """Refines boxes on this machine, with the models of a repository or of a Triton server.

    `models` is a folder whose models join or replace the shipped ones, and `triton` a gRPC `host:port`. Work waits up
    to `patience` seconds for a Triton server that is away. `on_batch` is told how many boxes each batch holds.

    `threads` batches run at once: by default one for each core, up to four. With `processes`, each runs in a worker
    process and there is no such limit; as always with multiprocessing, the main script must then be safe to import.

    A refiner may be pickled or carried over a fork, as into a `DataLoader`'s workers: each process opens its own.
    """

    _shared = False  # between callers who do not know each other

    def __init__(
        self,
        models: str | os.PathLike[str] | None = None,
        triton: str | None = None,
        *,
        threads: int | None = None,
        processes: bool = False,
        patience: float = 60,
        on_batch: Callable[[int], None] | None = None,
    ) -> None:
        if triton and models:
            raise InputError("Triton uses the server's own models, so it does not go with a models folder")
        self._models, self._triton = Path(models).absolute() if models else None, triton
        self._slots = threads or max(cores() if processes else default_threads(), _TRITON_BATCHES if triton else 1)
        self._processes, self._patience, self._on_batch = processes, patience, on_batch
        self._concurrency = min(self.images_ahead, 256)
        self._by_process: dict[int, tuple[RefinementLoop, Workers]] = {}
        self._opened()  # wrong models raise now, rather than in the first call

    def _opened(self) -> tuple[RefinementLoop, Workers]:
        if (process := os.getpid()) not in self._by_process:
            loop = RefinementLoop(open_engine(self._models, self._triton))
            runner: Runner = InThread(loop)
            if self._processes and not multiprocessing.current_process().daemon:  # which may have no children
                same = partial(_same_loop, self._models, self._triton, set(loop.engine.cards), loop.version)
                runner = Processes(partial(_warmed, same), spares=2) if self._shared else Processes(same, spares=0)
            workers = Workers(runner, self._slots, self._shared, self._patience, self._on_batch)
            self._by_process.setdefault(process, (loop, workers))
        return self._by_process[process]

    @property
    def loop(self) -> RefinementLoop:
        return self._opened()[0]

    @property
    def workers(self) -> Workers:
        return self._opened()[1]

    @property
    def images_ahead(self) -> int:
        """How many images to keep submitted, so that every batch is full."""
        return 2 * self._slots * IMAGES_A_BATCH

    def submit(self, image: bytes, boxes: list[Box], options: Options) -> "Future[Result]":
        return self.workers.submit(task_for(image, boxes, options))

    def model_version(self) -> str:
        return self.loop.version

    def check(self) -> None:
        """Raises unless the models can answer now."""
        if self._processes and not self._triton:
            _same_loop(self._models, None, set(self.loop.engine.cards), self.loop.version)
        else:
            self.loop.engine.check()

    def close(self) -> None:
        if os.getpid() in self._by_process:
            self.workers.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_by_process": {}}


def _same_loop(models: Path | None, triton: str | None, names: set[str], version: str) -> RefinementLoop:
    """A worker may start long after its parent, and must give the same results: it leaves out models added since."""
    engine = open_engine(models, triton)
    engine.cards = {name: card for name, card in engine.cards.items() if name in names}
    loop = RefinementLoop(engine)
    if loop.version != version:
        raise UnavailableError("the models have changed; restart boxadjuster to use them", 1)
    return loop


def _warmed(open_loop: Callable[[], RefinementLoop]) -> RefinementLoop:
    loop = open_loop()
    loop.engine.check()
    return loop
