"""What the routes share: the workers, the metrics, and whether the models answer."""

import asyncio
import threading
from typing import Annotated

from fastapi import Depends, Request
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.concurrency import run_in_threadpool

from boxadjuster.api.settings import Settings
from boxadjuster.imaging.decoding import open_image
from boxadjuster.models.engines import open_engine
from boxadjuster.refinement.loop import Refiner
from boxadjuster.refinement.workers import Workers
from boxadjuster_client import Box, Options, Result


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.latency = Histogram(
            "boxadjuster_request_seconds", "Time to answer", ["route", "status"], registry=registry
        )
        self.in_flight = Gauge(
            "boxadjuster_requests_in_flight", "Requests admitted and not yet answered", registry=registry
        )
        sizes, gains = [2**n for n in range(11)], (-0.2, -0.05, 0, 0.05, 0.1, 0.2, 0.4, 1)
        self.batch = Histogram("boxadjuster_batch_boxes", "Boxes refined together", buckets=sizes, registry=registry)
        self.verdicts = Counter("boxadjuster_boxes", "Boxes returned", ["verdict"], registry=registry)
        self.gain = Histogram(
            "boxadjuster_confidence_gain", "Confidence after, less before", buckets=gains, registry=registry
        )


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.metrics = settings, Metrics()
        self._workers: Workers | None = None
        self._connecting = threading.Lock()

    def connect(self) -> Workers:
        """Opens the engine on first success, so that the API may start before Triton does."""
        with self._connecting:
            if not self._workers:
                engine = open_engine(self.settings.models, self.settings.triton)
                engine.check()
                self._workers = Workers(Refiner(engine), self.settings.threads, on_batch=self.metrics.batch.observe)
            return self._workers

    async def workers(self) -> Workers:
        return self._workers or await run_in_threadpool(self.connect)

    async def refine(self, image: bytes, boxes: list[Box], options: Options) -> Result:
        open_image(image)  # refuses a wrong or huge file before it waits in the queue
        result = await asyncio.wrap_future((await self.workers()).submit(image, boxes, options))
        for box in result.boxes:
            self.metrics.verdicts.labels(box.verdict).inc()
            self.metrics.gain.observe(box.confidence - box.confidence_before)
        return result

    def close(self) -> None:
        if self._workers:
            self._workers.close()


async def _of_app(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


CurrentRuntime = Annotated[Runtime, Depends(_of_app)]
