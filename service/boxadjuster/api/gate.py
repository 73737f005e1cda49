"""What every request passes before its body is read: an id, the API key, the size limit and the queue's limit."""

import asyncio
import base64
import hmac
import json
import logging
import re
import time
import uuid
from datetime import UTC, datetime

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from boxadjuster.api.runtime import Runtime
from boxadjuster_client.limits import MAX_BOXES_BYTES, MAX_UPLOAD_BYTES

log = logging.getLogger("boxadjuster")
_OPEN = {"/", "/healthz", "/readyz", "/docs", "/openapi.json"}
_MAX_BODY = MAX_UPLOAD_BYTES + MAX_BOXES_BYTES
_MAX_BYTES_IN_FLIGHT = 3 * _MAX_BODY
_STALL_SECONDS = 30
_TOO_LARGE = (
    f"the request is too large; the limit is {MAX_UPLOAD_BYTES:,} bytes of images and {MAX_BOXES_BYTES:,} of boxes"
)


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
        self._app, self._settings, self._metrics = app, runtime.settings, runtime.metrics
        self._requests = self._bytes = 0
        self._metrics.in_flight.set_function(lambda: self._requests)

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
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            await self._admit(scope, headers, receive, tagged)
        finally:
            seconds, route = time.perf_counter() - started, scope["path"] if "route" in scope else "other"
            self._metrics.latency.labels(route, status).observe(seconds)
            level = logging.DEBUG if route in _OPEN and status == 200 else logging.INFO
            log_event("request", level, request_id=request_id, route=route, status=status, ms=round(seconds * 1e3, 1))

    async def _admit(self, scope: Scope, headers: Headers, receive: Receive, send: Send) -> None:
        key, length = self._settings.api_key, headers.get("content-length", "")
        size = int(length) if length.isdecimal() else _MAX_BODY
        if (
            key
            and scope["path"] not in _OPEN
            and not hmac.compare_digest(_offered_key(headers), key.get_secret_value().strip().encode())
        ):
            refusal = JSONResponse({"detail": "the API key is missing or wrong"}, 401, {"WWW-Authenticate": "Bearer"})
        elif scope["method"] != "POST" or (scope["path"] == "/label-studio/setup" and size < 2**20):
            return await self._app(scope, _bounded(receive), send)
        elif size > _MAX_BODY:
            refusal = JSONResponse({"detail": _TOO_LARGE}, 413)
        elif self._requests >= self._settings.max_requests or self._bytes + size > _MAX_BYTES_IN_FLIGHT:
            refusal = JSONResponse({"detail": "the queue is full"}, 429, {"Retry-After": "1"})
        else:
            self._requests, self._bytes = self._requests + 1, self._bytes + size
            try:
                return await self._app(scope, _bounded(receive), send)
            finally:
                self._requests, self._bytes = self._requests - 1, self._bytes - size
        return await refusal(scope, receive, send)


def _bounded(receive: Receive) -> Receive:
    """Ends a body that grows past the limit, or that stalls while it holds a place in the queue."""
    seen = 0

    async def bounded() -> Message:
        nonlocal seen
        try:
            async with asyncio.timeout(_STALL_SECONDS):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"the upload stalled for {_STALL_SECONDS} s") from None
        if (seen := seen + len(message.get("body", b""))) > _MAX_BODY:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return bounded
