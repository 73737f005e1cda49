"""The Prometheus metrics. One process keeps them all, whichever worker did the work."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from boxadjuster.api.work import Reply
from boxadjuster.refinement.processes import Processes


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.latency = Histogram(
            "boxadjuster_request_seconds", "Time to answer", ["route", "status"], registry=registry
        )
        self.in_flight = Gauge(
            "boxadjuster_requests_in_flight", "Requests being uploaded, waiting or running", registry=registry
        )
        sizes, gains = [2**n for n in range(11)], (-0.2, -0.05, 0, 0.05, 0.1, 0.2, 0.4, 1)
        self.batch = Histogram("boxadjuster_batch_boxes", "Boxes refined together", buckets=sizes, registry=registry)
        self._verdicts = Counter("boxadjuster_boxes", "Boxes returned", ["verdict"], registry=registry)
        self._gain = Histogram(
            "boxadjuster_confidence_gain", "Confidence after, less before", buckets=gains, registry=registry
        )

    def watch(self, processes: Processes) -> None:
        for name, meaning, read in (
            ("workers", "Worker processes", lambda: len(processes.resident_bytes())),
            ("workers_resident_memory_bytes", "Their memory, added up", lambda: sum(processes.resident_bytes())),
            ("workers_cpu_seconds", "Their CPU time on finished batches", lambda: processes.cpu_seconds),
        ):
            Gauge(f"boxadjuster_{name}", meaning, registry=self.registry).set_function(read)

    def count(self, reply: Reply) -> None:
        for verdict, boxes in reply.verdicts.items():
            self._verdicts.labels(verdict).inc(boxes)
        for gain in reply.gains:
            self._gain.observe(gain)
