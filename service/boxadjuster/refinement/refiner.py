"""`Refiner`: the loop behind the same methods as the client's."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from boxadjuster.models.engines import open_engine
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster.refinement.workers import Workers
from boxadjuster_client import Backend, Box, InputError, Options, Result


class Refiner(Backend):
    """Refines boxes in this process, with the models of a repository or of a Triton server.

    `models` is a folder whose models join or replace the shipped ones, and `triton` a gRPC `host:port`. Work waits up
    to `patience` seconds for a Triton server that is away. `on_batch` is told how many boxes each batch holds.

    A refiner may be pickled or carried over a fork, as into a `DataLoader`'s workers: each process opens its own.
    """

    _concurrency = 32

    def __init__(
        self,
        models: str | os.PathLike[str] | None = None,
        triton: str | None = None,
        *,
        threads: int | None = None,
        patience: float = 60,
        on_batch: Callable[[int], None] | None = None,
    ) -> None:
        if triton and models:
            raise InputError("Triton uses the server's own models, so it does not go with a models folder")
        self._models, self._triton = Path(models).absolute() if models else None, triton
        self._threads, self._patience, self._on_batch = threads or (4 if triton else None), patience, on_batch
        self._by_process: dict[int, Workers] = {}
        self._workers()  # wrong models raise now, rather than in the first call

    def _workers(self) -> Workers:
        if (process := os.getpid()) not in self._by_process:
            loop = RefinementLoop(open_engine(self._models, self._triton))
            self._by_process.setdefault(process, Workers(loop, self._threads, self._patience, self._on_batch))
        return self._by_process[process]

    @property
    def loop(self) -> RefinementLoop:
        return self._workers().loop

    def submit(self, image: bytes, boxes: list[Box], options: Options) -> "Future[Result]":
        return self._workers().submit(image, boxes, options)

    def model_version(self) -> str:
        return self.loop.version

    def close(self) -> None:
        if workers := self._by_process.get(os.getpid()):
            workers.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_by_process": {}}
