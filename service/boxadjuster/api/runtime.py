"""What the routes share: the workers, the places in their queue, and the metrics."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from starlette.concurrency import run_in_threadpool

from boxadjuster.api import work
from boxadjuster.api.metrics import Metrics
from boxadjuster.api.settings import Settings
from boxadjuster.refinement.costs import Cost
from boxadjuster.refinement.processes import Processes
from boxadjuster.refinement.refiner import Refiner
from boxadjuster.refinement.workers import Task, cores, lane_of
from boxadjuster_client import Box, BoxAdjusterError, Options, Result
from boxadjuster_client.schemas import BOXES

_PATTERN = Cost(words=200)
_REMEMBERED_OPTIONS = 256
_PATIENCE = 2  # seconds for one more try: a worker may reconnect to Triton a second after /readyz has


class _SharedRefiner(Refiner):
    _shared = True


def queue_is_full() -> HTTPException:
    return HTTPException(429, "the queue is full", {"Retry-After": "1"})


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.metrics = settings, Metrics()
        self._refiner: Refiner | None = None
        self._connecting = threading.Lock()
        self._with_patterns: dict[bytes, Options] = {}
        self._queued, self._places = Counter[str](), settings.max_requests or 64 * (settings.threads or cores())

    def connect(self) -> Refiner:
        """Opens the engine on first success, so that the API may start before Triton does."""
        with self._connecting:
            if not self._refiner:
                triton, threads, on_batch = self.settings.triton, self.settings.threads, self.metrics.batch.observe
                models = None if triton else self.settings.models
                refiner = _SharedRefiner(
                    models, triton, threads=threads, processes=True, patience=_PATIENCE, on_batch=on_batch
                )
                try:
                    refiner.workers.submit(Task(work.start, lambda: None, Cost(), lane_of(1, 1))).result()
                except BoxAdjusterError:
                    refiner.close()
                    raise
                if isinstance(refiner.workers.runner, Processes):
                    self.metrics.watch(refiner.workers.runner)
                self._refiner = refiner
            return self._refiner

    def check(self) -> str:
        """The models' version, if they can answer now."""
        refiner = self.connect()
        refiner.check()
        return refiner.model_version()

    async def refiner(self) -> Refiner:
        return self._refiner or await run_in_threadpool(self.connect)

    @contextmanager
    def place(self, queue: str) -> Iterator[None]:
        """Each kind of request has its own places, so that a flood of one kind does not shut out the others."""
        if self._queued[queue] >= self._places:
            raise queue_is_full()
        self._queued[queue] += 1
        try:
            yield
        finally:
            self._queued[queue] -= 1

    async def run(self, task: Task) -> Any:
        """Cancelling this stops the work."""
        return await asyncio.wrap_future((await self.refiner()).workers.submit(task))

    async def options(self, json: bytes) -> Options:
        if options := self._with_patterns.get(json):
            return options
        if not isinstance(values := work.values_of("options", json), dict) or not values.get("pattern"):
            return work.parse("options", json, work.OPTIONS)
        with self.place(lane := lane_of(_PATTERN.words)):
            checked: Options = await self.run(Task(work.check_options, lambda: json, _PATTERN, lane))
        if len(self._with_patterns) >= _REMEMBERED_OPTIONS:
            self._with_patterns.clear()
        self._with_patterns[json] = checked
        return checked

    async def answer(
        self, load: Callable[[], tuple[bytes, bytes]], plan: work.Plan, options: Options, lane: str
    ) -> bytes:
        """The result as JSON. `load` gives the image and its boxes as JSON."""
        reply: work.Reply = await self.run(Task(work.Answer(options), load, plan.cost, lane, plan.boxes))
        self.metrics.count(reply)
        return reply.json

    async def refine(self, image: bytes, boxes: list[Box], options: Options) -> Result:
        json = BOXES.dump_json(boxes, exclude_unset=True)
        plan = await run_in_threadpool(work.plan, image, len(image), boxes, json, options)
        return Result.model_validate_json(
            await self.answer(lambda: (image, json), plan, options, lane_of(plan.cost.words, plan.boxes))
        )

    def close(self) -> None:
        if self._refiner:
            self._refiner.close()


async def _of_app(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


CurrentRuntime = Annotated[Runtime, Depends(_of_app)]
