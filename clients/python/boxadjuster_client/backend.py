"""What the client and the in-process refiner have in common, so that a script can use either."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, overload

from boxadjuster_client.adapters import adapted
from boxadjuster_client.errors import InputError
from boxadjuster_client.flow import run_ahead
from boxadjuster_client.schemas import Box, Options, Result, as_boxes, as_options
from boxadjuster_client.store import Record, ResultStore, key_of
from boxadjuster_client.uploads import ImageSource, displayed_size, encode

Sample: TypeAlias = tuple[ImageSource, Any]


def _request(image: ImageSource, boxes: Any, options: Options) -> tuple[bytes, list[Box], Options]:
    data = encode(image)
    return data, as_boxes(adapted(boxes, options.unit, lambda: displayed_size(data))), options


class Backend(ABC):
    """Refines boxes, here or elsewhere. One backend may be shared between threads."""

    _concurrency = 8

    @abstractmethod
    def submit(self, image: bytes, boxes: list[Box], options: Options) -> "Future[Result]":
        """Starts on an encoded image and checked boxes, and does not wait."""

    @abstractmethod
    def model_version(self) -> str:
        """Changes with anything in the models that could change a result."""

    @abstractmethod
    def close(self) -> None:
        """Cancels what has not started."""

    def _refine(self, image: bytes, boxes: list[Box], options: Options) -> Result:
        return self.submit(image, boxes, options).result()

    def refine(self, image: ImageSource, boxes: Any, options: Options | None = None, **fields: Any) -> Result:
        """Refines the boxes of one image: a path, an encoded file, a PIL image, or an RGB or grey array.

        `boxes` is a list of boxes, or what an OCR system returned for the image. Keyword arguments are `Options`
        fields, as in `unit="word"`.
        """
        return self._refine(*_request(image, boxes, as_options(options, fields)))

    @overload
    def refine_many(
        self, samples: Iterable[Sample], options: Options | None = ..., *, return_errors: Literal[True], **fields: Any
    ) -> Iterator[Result | InputError]: ...

    @overload
    def refine_many(
        self, samples: Iterable[Sample], options: Options | None = ..., **fields: Any
    ) -> Iterator[Result]: ...

    def refine_many(
        self,
        samples: Iterable[Sample],
        options: Options | None = None,
        *,
        return_errors: bool = False,
        concurrency: int | None = None,
        resume_from: str | os.PathLike[str] | None = None,
        **fields: Any,
    ) -> Iterator[Result | InputError]:
        """Refines `(image, boxes)` pairs concurrently, and yields their results in order.

        It draws only a few samples ahead. With `return_errors`, a bad sample's error takes its result's place.
        With `resume_from`, results are saved in that folder, and reused for the same request and models.
        """
        settings, concurrency = as_options(options, fields), concurrency or self._concurrency
        version = self.model_version() if resume_from else ""

        def refine(sample: Sample, store: ResultStore | None) -> Result | InputError:
            try:
                request = _request(sample[0], sample[1], settings)
                return self._resumed(store, version, *request) if store else self._refine(*request)
            except InputError as error:
                if return_errors:
                    return error
                raise

        with ExitStack() as stack:
            store = stack.enter_context(ResultStore(Path(resume_from, "results.jsonl"))) if resume_from else None
            pool = ThreadPoolExecutor(concurrency)
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            for future in run_ahead((pool.submit(refine, sample, store) for sample in samples), 2 * concurrency):
                yield future.result()

    def _resumed(self, store: ResultStore, version: str, image: bytes, boxes: list[Box], options: Options) -> Result:
        key = key_of(hashlib.sha256(image).hexdigest(), boxes, options, version)
        if result := store.get(key):
            return result
        result = self._refine(image, boxes, options)
        if result.model_version == version:
            store.add(Record(key=key, image="", options=options, boxes=boxes, result=result).line())
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
