"""The HTTP client."""

import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from boxadjuster_client import errors
from boxadjuster_client.backend import Backend
from boxadjuster_client.flow import with_retries
from boxadjuster_client.schemas import BOXES, Box, Options, Result

if TYPE_CHECKING:
    import httpx

_SUBMITTED_AT_ONCE = 32
_ERRORS = {
    400: errors.InputError,
    401: errors.AuthenticationError,
    413: errors.LimitError,
    422: errors.InputError,
}


class Client(Backend):
    """Talks to `boxadjuster serve`. One client may be shared between threads.

    `timeout` bounds each request. While the service is away or overloaded, requests are retried for `patience`
    seconds; one that ran out of time is not sent again. The API key defaults to `BOXADJUSTER_API_KEY`.
    """

    _concurrency = _SUBMITTED_AT_ONCE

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
        if not key.isprintable():  # the HTTP library's own error would show the key
            raise errors.AuthenticationError(
                "the API key holds a line break or another character that is not printable"
            )
        headers = {b"Authorization": f"Bearer {key}".encode()} if key else {}
        base_url, verify = url if "://" in url else f"http://{url}", httpx.create_ssl_context()
        self._connect = partial(
            httpx.Client, base_url=base_url, headers=headers, timeout=timeout, transport=transport, verify=verify
        )
        try:
            # One for each request in flight: the time that httpx's own pool takes grows with the square of its size.
            self._connections = [self._connect()]
        except httpx.InvalidURL as error:
            raise errors.InputError(f"the service's URL is not valid: {error}") from None
        self._idle, self._timeout, self._closed = list(self._connections), timeout, False
        self._address = str(self._connections[0].base_url.copy_with(userinfo=b""))
        self._patience, self._pool = patience, ThreadPoolExecutor(_SUBMITTED_AT_ONCE)

    def submit(self, image: bytes, boxes: list[Box], options: Options) -> "Future[Result]":
        return self._pool.submit(self._refine, image, boxes, options)

    def _refine(self, image: bytes, boxes: list[Box], options: Options) -> Result:
        parts = {
            "image": ("image", image),
            "boxes": (None, BOXES.dump_json(boxes, exclude_unset=True)),
            "options": (None, options.model_dump_json(exclude_unset=True)),
        }
        reply = with_retries(lambda: self._send("POST", "v1/refine", files=parts), self._patience)
        try:
            return Result.model_validate_json(reply.content)
        except ValidationError as error:
            raise errors.ServerError(str(errors.invalid("the reply", error))) from None

    def model_version(self) -> str:
        """The version of the service's models, once they answer."""
        reply = with_retries(lambda: self._send("GET", "readyz"), self._patience)
        try:
            return str(reply.json()["model_version"])
        except (ValueError, KeyError, TypeError):
            raise errors.ServerError(f"{self._address} is not a boxadjuster service") from None

    @contextmanager
    def _connection(self) -> Iterator["httpx.Client"]:
        if self._closed:
            raise errors.BoxAdjusterError("the client is closed")
        try:
            http = self._idle.pop()
        except IndexError:
            self._connections.append(http := self._connect())
        try:
            yield http
        finally:
            self._idle.append(http)

    def _send(self, method: str, path: str, **content: Any) -> "httpx.Response":
        import httpx

        try:
            with self._connection() as http:
                reply = http.request(method, path, **content)
        except httpx.UnsupportedProtocol as error:
            raise errors.InputError(f"the service's URL is not valid: {error}") from None
        except httpx.RequestError as error:
            if method == "POST" and isinstance(error, httpx.ReadTimeout):
                raise errors.TooSlowError(
                    f"no answer from {self._address} in {self._timeout} s; give the client a longer timeout"
                ) from None
            raise errors.UnavailableError(f"no answer from {self._address}: {error}") from error
        if reply.is_success:
            return reply
        try:
            message = str(reply.json()["detail"])
        except (ValueError, KeyError, TypeError):
            message = reply.reason_phrase
        if reply.status_code == 504 and method == "POST":
            raise errors.TooSlowError(f"the proxy at {self._address} gave up waiting for the service: {message}")
        if reply.status_code in {408, 429, 502, 503, 504}:
            wait = reply.headers.get("Retry-After", "")
            raise errors.UnavailableError(message, int(wait) if wait.isdecimal() else 0)
        if reply.status_code in _ERRORS:
            raise _ERRORS[reply.status_code](message)
        raise errors.ServerError(f"{self._address} answered {reply.status_code}: {message}")

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._closed = True
        for http in self._connections:
            http.close()
