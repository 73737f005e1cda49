"""What every request passes through: an id, the API key, the limits on uploads, and a watch on its caller."""

import asyncio
import base64
import hmac
import json
import logging
import re
import time
import uuid
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from boxadjuster.api.runtime import Runtime, queue_is_full
from boxadjuster_client.limits import MAX_BOXES_BYTES, MAX_UPLOAD_BYTES

log = logging.getLogger("boxadjuster")
_OPEN = {"/", "/healthz", "/readyz", "/docs", "/openapi.json"}
DOCS_FILES = "/docs-files"
_MAX_FORM = MAX_UPLOAD_BYTES + MAX_BOXES_BYTES
_FORM_LIMIT = f"{MAX_UPLOAD_BYTES:,} bytes of images and {MAX_BOXES_BYTES:,} of boxes"
_MAX_JSON = 2 * MAX_BOXES_BYTES
_JSON_WEIGHT = 12  # such a body waits in memory, as Python objects, and not on disk
_BYTES_IN_FLIGHT = 3 * _MAX_FORM
_STALL_SECONDS = 30
_UPLOAD_SECONDS = 900
_CALLER_GONE = 499  # as nginx logs it


def log_event(event: str, level: int = logging.INFO, **fields: object) -> None:
    log.log(level, json.dumps({"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "event": event, **fields}))


def _offered_key(headers: Headers) -> bytes:
    """A bearer token, or the password of Basic authentication, which is all that Label Studio can send."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            return b""
    return credentials.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


class Gate:
    def __init__(self, app: ASGIApp, runtime: Runtime) -> None:
        self._app, self._runtime, self._uploads = app, runtime, _Uploads()
        runtime.metrics.in_flight.set_function(lambda: self._uploads.count)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers, started, status = Headers(scope=scope), time.perf_counter(), 500
        offered = headers.get("x-request-id", "")
        scope["request_id"] = request_id = (
            offered if re.fullmatch(r"[\w.-]{1,64}", offered, re.ASCII) else uuid.uuid4().hex
        )

        async def tagged(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, scope["answered"] = message["status"], True
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            await self._admit(scope, headers, receive, tagged)
        except HTTPException as refusal:
            await JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)(scope, receive, tagged)
        except ClientDisconnect:
            status = _CALLER_GONE
        finally:
            seconds = time.perf_counter() - started
            route = scope["path"] if "route" in scope and not scope["path"].startswith(DOCS_FILES) else "other"
            self._runtime.metrics.latency.labels(route, status).observe(seconds)
            level = logging.DEBUG if route in _OPEN and status == 200 else logging.INFO
            log_event("request", level, request_id=request_id, route=route, status=status, ms=round(seconds * 1e3, 1))

    async def _admit(self, scope: Scope, headers: Headers, receive: Receive, send: Send) -> None:
        key, path, length = self._runtime.settings.api_key, scope["path"], headers.get("content-length", "")
        if (
            key
            and not (path in _OPEN or path.startswith(f"{DOCS_FILES}/"))
            and not hmac.compare_digest(_offered_key(headers), key.get_secret_value().strip().encode())
        ):
            raise HTTPException(401, "the API key is missing or wrong", {"WWW-Authenticate": "Bearer"})
        if scope["method"] != "POST":
            return await self._app(scope, receive, send)
        upload = _Upload(receive, self._uploads, is_form=path.startswith("/v1/"))
        upload.check_size(int(length) if length.isdecimal() else 0)
        # The routes under /v1 take their places themselves, once they know their request's size.
        with self._runtime.place(path) if path == "/label-studio/predict" else nullcontext(), upload:
            work = asyncio.ensure_future(self._app(scope, upload.receive, send))
            departure = asyncio.ensure_future(upload.caller_gone())
            try:
                await asyncio.wait([work, departure], return_when=asyncio.FIRST_COMPLETED)
            finally:
                departure.cancel()
                if not scope.get("answered"):
                    work.cancel()
                await asyncio.wait([work])
            if work.cancelled():
                raise ClientDisconnect
            return work.result()


@dataclass
class _Uploads:
    count: int = 0
    size: int = 0


class _Upload:
    """One request's body. Only the bytes that have come are counted, so a slow upload takes nothing from others."""

    def __init__(self, receive: Receive, everyone: _Uploads, is_form: bool) -> None:
        self._receive, self._everyone, self._is_form = receive, everyone, is_form
        self._weight = 1 if is_form else _JSON_WEIGHT
        self._size, self._complete, self._deadline = 0, asyncio.Event(), time.monotonic() + _UPLOAD_SECONDS

    def __enter__(self) -> None:
        self._everyone.count += 1

    def __exit__(self, *error: object) -> None:
        self._everyone.count -= 1
        self._everyone.size -= self._size * self._weight

    def check_size(self, size: int) -> None:
        if size > (_MAX_FORM if self._is_form else _MAX_JSON):
            limit = _FORM_LIMIT if self._is_form else f"{_MAX_JSON:,} bytes"
            raise HTTPException(413, f"the request is too large; the limit is {limit}")

    async def receive(self) -> Message:
        try:
            async with asyncio.timeout(min(_STALL_SECONDS, self._deadline - time.monotonic())):
                message = await self._receive()
        except TimeoutError:
            raise HTTPException(
                408, f"the upload paused for {_STALL_SECONDS} s, or took more than {_UPLOAD_SECONDS} s"
            ) from None
        size = len(message.get("body", b""))
        self._size += size
        self._everyone.size += size * self._weight
        self.check_size(self._size)
        # Once the room is used up, only those who want more than an equal share of it are turned away.
        if min(self._everyone.size, self._size * self._weight * self._everyone.count) > _BYTES_IN_FLIGHT:
            raise queue_is_full()
        if not message.get("more_body"):
            self._complete.set()
        return message

    async def caller_gone(self) -> None:
        """After the body, the server's only message is that the connection or the exchange has ended."""
        await self._complete.wait()
        await self._receive()
