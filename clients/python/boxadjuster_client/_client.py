"""The HTTP client."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, overload

from pydantic import ValidationError

from boxadjuster_client import errors
from boxadjuster_client.flow import run_ahead, with_retries
from boxadjuster_client.schemas import BOXES, Options, Result, as_boxes
from boxadjuster_client.store import stored
from boxadjuster_client.uploads import ImageSource, encode

if TYPE_CHECKING:
    import httpx

Sample: TypeAlias = tuple[ImageSource, Iterable[Any]]

_ERRORS = {
    400: errors.InputError,
    401: errors.AuthenticationError,
    413: errors.LimitError,
    422: errors.InputError,
}


def _merged(options: Options | None, fields: dict[str, Any]) -> Options:
    try:
        return Options(**{**(options.model_dump(exclude_unset=True) if options else {}), **fields})
    except ValidationError as error:
        raise errors.invalid("options", error) from None


class Client:
    """Talks to `boxadjuster serve`. One client may be shared between threads.

    `timeout` bounds each request. While the service is away or overloaded, requests are retried for `patience`
    seconds. The API key defaults to `BOXADJUSTER_API_KEY`.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8080",
        *,
        api_key: str | None = None,
        timeout: float = 120,
        patience: float = 60,
        transport: "httpx.BaseTransport | None" = None,
    ) -> None:
        import httpx  # slow to load, and the service imports this package for its schemas

        key = (api_key or os.environ.get("BOXADJUSTER_API_KEY", "")).strip()
        headers = {b"Authorization": f"Bearer {key}".encode()} if key else {}
        try:
            self._http = httpx.Client(
                base_url=url if "://" in url else f"http://{url}", headers=headers, timeout=timeout, transport=transport
            )
        except httpx.InvalidURL as error:
            raise errors.InputError(f"the service's URL is not valid: {error}") from None
        self._patience = patience

    def refine(self, image: ImageSource, boxes: Iterable[Any], options: Options | None = None, **fields: Any) -> Result:
        """Refines the boxes of one image: a path, an encoded file, a PIL image, or an RGB or grey array.

        Keyword arguments are `Options` fields, as in `unit="word"`.
        """
        options = _merged(options, fields)
        parts = {
            "image": ("image", encode(image)),
            "boxes": (None, BOXES.dump_json(as_boxes(boxes), exclude_unset=True)),
            "options": (None, options.model_dump_json(exclude_unset=True)),
        }
        reply = with_retries(lambda: self._send("POST", "v1/refine", files=parts), self._patience)
        try:
            return Result.model_validate_json(reply.content)
        except ValidationError as error:
            raise errors.ServerError(str(errors.invalid("the reply", error))) from None

    @overload
    def refine_many(
        self, samples: Iterable[Sample], options: Options | None = ..., *, return_errors: Literal[True], **fields: Any
    ) -> Iterator[Result | errors.InputError]: ...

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
        concurrency: int = 8,
        resume_from: str | os.PathLike[str] | None = None,
        **fields: Any,
    ) -> Iterator[Result | errors.InputError]:
        """Refines `(image, boxes)` pairs concurrently, and yields their results in order.

        It draws only a few samples ahead. With `return_errors`, a bad sample's error takes its result's place.
        With `resume_from`, results are saved in that folder, and reused for the same request and models.
        """
        settings, version = _merged(options, fields), self.model_version() if resume_from else ""

        def refine(sample: Sample) -> Result | errors.InputError:
            try:
                image, boxes = encode(sample[0]), as_boxes(sample[1])
                send = partial(self.refine, image, boxes, settings)
                return stored(Path(resume_from), version, image, boxes, settings, send) if resume_from else send()
            except errors.InputError as error:
                if return_errors:
                    return error
                raise

        pool = ThreadPoolExecutor(concurrency)
        try:
            for future in run_ahead((pool.submit(refine, sample) for sample in samples), 2 * concurrency):
                yield future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def model_version(self) -> str:
        """The version of the service's models, once they answer."""
        reply = with_retries(lambda: self._send("GET", "readyz"), self._patience)
        try:
            return str(reply.json()["model_version"])
        except (ValueError, KeyError, TypeError):
            raise errors.ServerError(f"{self._address} is not a boxadjuster service") from None

    @property
    def _address(self) -> str:
        return str(self._http.base_url.copy_with(userinfo=b""))

    def _send(self, method: str, path: str, **content: Any) -> "httpx.Response":
        import httpx

        try:
            reply = self._http.request(method, path, **content)
        except httpx.UnsupportedProtocol as error:
            raise errors.InputError(f"the service's URL is not valid: {error}") from None
        except httpx.RequestError as error:
            raise errors.UnavailableError(f"no answer from {self._address}: {error}") from error
        if reply.is_success:
            return reply
        try:
            message = str(reply.json()["detail"])
        except (ValueError, KeyError, TypeError):
            message = reply.reason_phrase
        if reply.status_code in {429, 502, 503, 504}:
            wait = reply.headers.get("Retry-After", "")
            raise errors.UnavailableError(message, int(wait) if wait.isdecimal() else 0)
        if reply.status_code in _ERRORS:
            raise _ERRORS[reply.status_code](message)
        raise errors.ServerError(f"{self._address} answered {reply.status_code}: {message}")

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()
