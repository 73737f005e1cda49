"""A job's backend on a running service."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from boxadjuster_client import Box, Client, Options, Result, ServerError


class Remote:
    def __init__(self, url: str, concurrency: int = 16) -> None:
        with Client(url, patience=5) as impatient:  # a mistyped address should not take a minute to show
            self.version = impatient.model_version()
        self._client, self._pool = Client(url), ThreadPoolExecutor(concurrency)

    def submit(self, image: bytes, boxes: list[Box], options: Options) -> "Future[Result]":
        return self._pool.submit(self._refine, image, boxes, options)

    def _refine(self, image: bytes, boxes: list[Box], options: Options) -> Result:
        result = self._client.refine(image, boxes, options)
        if result.model_version != self.version:
            raise ServerError(
                f"the service's models changed from {self.version} to {result.model_version}; run the job again"
            )
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._client.close()
