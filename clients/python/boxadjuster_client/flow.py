"""Keeping many requests in flight, and riding out an outage."""

import random
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from boxadjuster_client.errors import TooSlowError, UnavailableError

T = TypeVar("T")


def run_ahead(items: Iterable[T], distance: int, weight: Callable[[T], int] = lambda item: 1) -> Iterator[T]:
    """Yields `items` in order while drawing up to `distance` more, so that work which starts when drawn overlaps."""
    waiting, load = deque[T](), 0
    for item in items:
        waiting.append(item)
        load += weight(item)
        while load > distance and len(waiting) > 1:
            load -= weight(waiting[0])
            yield waiting.popleft()
    yield from waiting


def with_retries(call: Callable[[], T], patience: float) -> T:
    """Calls again after an `UnavailableError`, ever more slowly and never sooner than asked, for `patience` seconds."""
    deadline, pause = time.monotonic() + patience, 0.1
    while True:
        try:
            return call()
        except UnavailableError as error:
            wait = max(pause, error.retry_after) * random.uniform(1, 1.5)
            if isinstance(error, TooSlowError) or time.monotonic() + wait > deadline:
                raise
            time.sleep(wait)
            pause = min(2 * pause, 4)
