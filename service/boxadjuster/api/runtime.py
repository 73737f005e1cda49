"""What the routes share: the refiner, the metrics, and whether the models answer."""

import asyncio
import threading
from typing import Annotated

from fastapi import Depends, Request
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.concurrency import run_in_threadpool

from boxadjuster.api.settings import Settings
from boxadjuster.imaging.decoding import open_image
from boxadjuster.refinement.refiner import Refiner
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
        self._refiner: Refiner | None = None
        self._connecting = threading.Lock()

    def connect(self) -> Refiner:
        """Opens the engine on first success, so that the API may start before Triton does."""
        with self._connecting:
            if not self._refiner:
                models, triton = None if self.settings.triton else self.settings.models, self.settings.triton
                refiner = Refiner(
                    models, triton, threads=self.settings.threads, patience=0, on_batch=self.metrics.batch.observe
                )
                refiner.loop.engine.check()
                self._refiner = refiner
            return self._refiner

    async def refiner(self) -> Refiner:
        return self._refiner or await run_in_threadpool(self.connect)

    async def refine(self, image: bytes, boxes: list[Box], options: Options) -> Result:
        open_image(image)  # refuses a wrong or huge file before it waits in the queue
        result = await asyncio.wrap_future((await self.refiner()).submit(image, boxes, options))
        for box in result.boxes:
            self.metrics.verdicts.labels(box.verdict).inc()
            self.metrics.gain.observe(box.confidence - box.confidence_before)
        return result

    def close(self) -> None:
        if self._refiner:
            self._refiner.close()


async def _of_app(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


CurrentRuntime = Annotated[Runtime, Depends(_of_app)]
