"""The routes of a Label Studio ML backend. Label Studio shows its user no error text, so causes are logged."""

import asyncio
import logging
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from boxadjuster.api.gate import log_event
from boxadjuster.api.label_studio_tasks import Prediction, Predictor, Task, just_drawn, suggested
from boxadjuster.api.refine import Problem
from boxadjuster.api.runtime import CurrentRuntime, Runtime
from boxadjuster.jobs.label_studio.project import OURS, parse_config
from boxadjuster.jobs.label_studio.server import Studio
from boxadjuster_client import AuthenticationError, BoxAdjusterError, InputError, ServerError

router = APIRouter(
    prefix="/label-studio", responses={status: {"model": Problem} for status in (400, 401, 422, 429, 503)}
)
_TASKS_AT_ONCE = 8
_SETUP_SECONDS = 2  # of the 3 that Label Studio waits
_setups = ThreadPoolExecutor(4, "label-studio-setup")


class SetupRequest(BaseModel):
    project: str | None = Field(None, pattern=r"^[0-9]{1,18}(\.[0-9]+)?$")
    config: str | None = Field(None, alias="schema", max_length=2**20)


class Parameters(BaseModel):
    context: Prediction | None = None


class PredictRequest(BaseModel):
    tasks: list[Task] = Field(max_length=10_000)
    label_config: str = Field(max_length=2**20)
    params: Parameters | None = None


_kept_open = lru_cache(4)(Studio)


def _studio(runtime: Runtime) -> Studio:
    key = runtime.settings.label_studio_api_key
    return _kept_open(runtime.settings.label_studio_url, key.get_secret_value() if key else None, 30)


async def _version(runtime: Runtime) -> str:
    """Label Studio skips the tasks that already have a prediction of this version."""
    return f"{OURS} {(await runtime.refiner()).model_version()} {runtime.settings.label_studio_unit}"


def _note(request: Request, error: Exception, task: int | None = None) -> None:
    log_event("label studio", logging.WARNING, request_id=request.scope["request_id"], task=task, reason=str(error))


def _join(runtime: Runtime, body: SetupRequest) -> None:
    """Tries the address and the token. A backend just connected, which has no version yet, takes over pre-labeling.

    Label Studio leaves that with whatever was imported first.
    """
    studio = _studio(runtime)
    if body.config and "<Image" in body.config:  # a new project is connected before it has a config
        parse_config(body.config)
    if not body.project:
        studio.call("GET", "api/projects/", params={"page_size": 1})
        return
    number = int(body.project.partition(".")[0])
    project = f"api/projects/{number}/"
    for backend in studio.backends(number):
        if not backend["model_version"] and studio.call("GET", project)["model_version"] != OURS:
            studio.call("PATCH", project, json={"model_version": backend["title"]})


@router.get("/health")
async def health() -> dict[str, str]:
    return {"status": "UP", "model_class": OURS}


@router.post("/setup")
async def setup(request: Request, runtime: CurrentRuntime, body: SetupRequest | None = None) -> dict[str, str]:
    """Refuses if images could not be fetched. A Label Studio that is merely slow is given the benefit of the doubt."""

    def note_failure(done: Future[None]) -> None:
        if isinstance(error := done.exception(), Exception):
            _note(request, error)

    joining = _setups.submit(_join, runtime, body or SetupRequest.model_validate({}))
    joining.add_done_callback(note_failure)
    done, _ = await asyncio.wait([asyncio.wrap_future(joining)], timeout=_SETUP_SECONDS)
    try:
        for work in done:
            work.result()
    except BoxAdjusterError as error:
        raise InputError(str(error)) from None
    return {"model_version": await _version(runtime)}


@router.post("/webhook")
async def webhook() -> dict[str, str]:
    """Training events are acknowledged; the service learns nothing from them."""
    return {"status": "ok"}


@router.post("/predict")
async def predict(body: PredictRequest, request: Request, runtime: CurrentRuntime) -> dict[str, list[Any]]:
    """One entry for each task, in order. A task that fails gets none, and so is tried again next time."""
    version, turn = await _version(runtime), asyncio.Semaphore(_TASKS_AT_ONCE)
    context = body.params.context if body.params else None
    try:
        predictor = Predictor(runtime, _studio(runtime), await run_in_threadpool(parse_config, body.label_config))
        drawn = await run_in_threadpool(just_drawn, context.result) if context else []
    except InputError as error:
        _note(request, error)
        raise

    async def for_imported(task: Task) -> Any:
        try:
            async with turn:
                prediction = await predictor.predict(task)
        except (InputError, AuthenticationError, ServerError) as error:
            _note(request, error, task.id)
            return []
        return prediction.model_dump() | {"model_version": version} if prediction else []

    async def for_drawn(task: Task) -> Any:
        groups = [region.raw for region in drawn]
        try:
            async with turn:
                groups[-1:] = [await predictor.refine_drawn(task, last) for last in groups[-1:]]
        except BoxAdjusterError as error:
            _note(request, error, task.id)
        return {"result": [entry for group in groups for entry in suggested(group)], "model_version": version}

    return {"results": await asyncio.gather(*map(for_drawn if context else for_imported, body.tasks))}
