"""Puts the service together."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic.json_schema import models_json_schema

from boxadjuster import __version__
from boxadjuster.api import label_studio, refine
from boxadjuster.api.gate import DOCS_FILES, Gate, log_event
from boxadjuster.api.runtime import CurrentRuntime, Runtime
from boxadjuster.api.settings import Settings
from boxadjuster_client import Box, BoxAdjusterError, InputError, LimitError, Options, ServerError, UnavailableError

status = APIRouter()


@status.get("/", include_in_schema=False)
async def home() -> RedirectResponse:
    return RedirectResponse("docs")


@status.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process is alive."""
    return {"status": "alive"}


@status.get("/readyz", responses={503: {"model": refine.Problem}})
def readyz(runtime: CurrentRuntime) -> dict[str, str]:
    """The models answer."""
    return {"status": "ready", "model_version": runtime.check()}


@status.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, 401: {"model": refine.Problem}},
)
async def metrics(runtime: CurrentRuntime) -> Response:
    """Prometheus metrics."""
    return Response(generate_latest(runtime.metrics.registry), media_type=CONTENT_TYPE_LATEST)


async def _refusal(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"detail": f"{'.'.join(map(str, first['loc']))}: {first['msg']}"}, 422)
    if isinstance(error, InputError):
        return JSONResponse({"detail": str(error)}, 413 if isinstance(error, LimitError) else 422)
    if isinstance(error, ServerError):
        trace = getattr(error, "__notes__", [])
        log_event("fault", logging.ERROR, request_id=request.scope["request_id"], reason=str(error), trace=trace)
        return JSONResponse({"detail": str(error)}, 500)
    log_event("models unavailable", logging.WARNING, request_id=request.scope["request_id"], reason=str(error))
    return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "1"})


def _describe_json_parts(app: FastAPI) -> None:
    """Adds the schemas of the two JSON parts of the form, which OpenAPI knows only as strings."""
    _, schemas = models_json_schema(
        [(Box, "validation"), (Options, "validation")], ref_template="#/components/schemas/{model}"
    )
    app.openapi()["components"]["schemas"].update(schemas["$defs"])


def create_app(settings: Settings) -> FastAPI:
    """Fails at once on models that are wrong. A Triton server that is only away is waited for."""
    runtime = Runtime(settings)
    try:
        runtime.connect()
    except UnavailableError as error:
        log_event("models unavailable", logging.WARNING, reason=str(error))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        runtime.close()

    app = FastAPIOffline(
        title="boxadjuster", version=__version__, lifespan=lifespan, redoc_url=None, static_url=DOCS_FILES
    )
    app.state.runtime = runtime
    for router in (refine.router, status, label_studio.router):
        app.include_router(router)
    for kind in (BoxAdjusterError, RequestValidationError):
        app.add_exception_handler(kind, _refusal)
    app.add_middleware(Gate, runtime=runtime)
    _describe_json_parts(app)
    return app
