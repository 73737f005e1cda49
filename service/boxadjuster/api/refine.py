"""POST /v1/refine, and its batch form."""

import asyncio
from contextlib import closing
from typing import Any

from fastapi import APIRouter, Request, Response, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field

from boxadjuster.api import work
from boxadjuster.api.forms import NEEDS_A_FILE, Form, Part
from boxadjuster.api.runtime import CurrentRuntime, Runtime
from boxadjuster.refinement.costs import Cost
from boxadjuster.refinement.workers import Task, lane_of
from boxadjuster_client import InputError, LimitError, Options, Result
from boxadjuster_client.schemas import BOXES

_QUICK_JSON = 48 * 2**10  # bytes that the event loop reads in a few milliseconds
_HEADER = 2**17
_BYTES_A_BOX = 200
_EXAMPLE = '[{"points": [[10, 10], [90, 10], [90, 40], [10, 40]], "id": "w1", "text": "EXIT", "score": 0.9}]'


class Problem(BaseModel):
    detail: str


class BatchReply(BaseModel):
    results: list[Result | Problem] = Field(
        description="For each image in order: its result, or what was wrong with it"
    )


_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        400: "The body is not a well-formed multipart form",
        401: "The API key is missing or wrong",
        408: "The upload stalled",
        413: "Past a stated limit",
        422: "The image, the boxes or the options cannot be used",
        429: "The queue is full; see Retry-After",
        503: "The models are away; see Retry-After",
    }.items()
}
router = APIRouter(prefix="/v1", responses=_REFUSALS, dependencies=[Security(HTTPBearer(auto_error=False))])


def _form(image: dict[str, Any], boxes: str, example: str) -> dict[str, Any]:
    """Written out, because the routes read their forms themselves."""
    fields = {
        "image": image,
        "boxes": {
            "type": "string",
            "description": f"JSON: {boxes}. Needed, unless the options say `find`",
            "examples": [example],
        },
        "options": {"type": "string", "description": "JSON: an Options object", "examples": ['{"unit": "word"}']},
    }
    schema = {"type": "object", "required": ["image"], "properties": fields}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


async def _plans(
    runtime: Runtime, images: list[Part], boxes: Part, options: Options, batch: bool
) -> list[work.Plan | InputError]:
    """A small form is checked here, and any other by a worker."""
    if not batch and boxes.size <= _QUICK_JSON:
        json, (image,) = boxes.read(), images
        parsed = work.parse("boxes", json, BOXES)
        try:
            return [work.plan(image.read(_HEADER), image.size, parsed, json, options)]
        except InputError as error:
            if image.size <= _HEADER or isinstance(error, LimitError):
                raise
    size = sum(image.size for image in images)
    cost = Cost(words=1 + boxes.size / 8_000 + size / 1e6, memory=size + 40 * boxes.size)
    lane, job = lane_of(cost.words, boxes.size / _BYTES_A_BOX), work.Inspect(options, batch)
    with runtime.place(lane):
        plans: list[work.Plan | InputError] = await runtime.run(
            Task(job, lambda: ([image.read() for image in images], boxes.read()), cost, lane)
        )
    return plans


async def _answers(request: Request, runtime: Runtime, batch: bool) -> list[bytes | InputError]:
    with closing(Form()) as form:
        await form.receive(request)
        if not (images := form.named("image")):
            raise InputError(NEEDS_A_FILE)
        if len(images) > 1 and not batch:
            raise InputError("send one image, or use /v1/refine/batch")
        options = await runtime.options(b"".join(map(Part.read, form.named("options"))) or b"{}")
        if not (boxes := next((part for part in form.named("boxes") if part.size), None)):
            if not options.find:
                raise InputError("the form has no part 'boxes'; send one, or set the option 'find'")
            boxes = form.add("no boxes", b"[%b]" % b",".join([b"[]"] * len(images) if batch else []))
        plans = await _plans(runtime, images, boxes, options, batch)
        sound = [plan for plan in plans if isinstance(plan, work.Plan)]
        lane = lane_of(sum(plan.cost.words for plan in sound), sum(plan.boxes for plan in sound))

        # The lists of a batch go back to disk, where they may have long to wait.
        lists = [form.add("list", p.json) if isinstance(p, work.Plan) and p.json else boxes for p in plans]
        plans = [p._replace(json=None) if isinstance(p, work.Plan) else p for p in plans]

        async def attempt(image: Part, json: Part, plan: work.Plan | InputError) -> bytes | InputError:
            if isinstance(plan, InputError):
                return plan
            try:
                return await runtime.answer(lambda: (image.read(), json.read()), plan, options, lane)
            except InputError as error:
                return error

        with runtime.place(lane):
            attempts = list(map(asyncio.create_task, map(attempt, images, lists, plans)))
            try:
                return await asyncio.gather(*attempts)
            finally:
                for unfinished in attempts:
                    unfinished.cancel()


_FILE = {"type": "string", "format": "binary"}


@router.post("/refine", response_model=Result, openapi_extra=_form(_FILE, "a list of Box objects", _EXAMPLE))
async def refine(request: Request, runtime: CurrentRuntime) -> Response:
    """Refine the boxes of one image."""
    (answer,) = await _answers(request, runtime, batch=False)
    if isinstance(answer, InputError):
        raise answer
    return Response(answer, media_type="application/json")


_BATCH_FORM = _form({"type": "array", "items": _FILE}, "a list of Box objects for each image", f"[{_EXAMPLE}]")


@router.post("/refine/batch", response_model=BatchReply, openapi_extra=_BATCH_FORM)
async def refine_batch(request: Request, runtime: CurrentRuntime) -> Response:
    """Refine the boxes of several images. A bad image does not fail the others."""
    results = (
        Problem(detail=str(answer)).model_dump_json().encode() if isinstance(answer, InputError) else answer
        for answer in await _answers(request, runtime, batch=True)
    )
    return Response(b'{"results":[%b]}' % b",".join(results), media_type="application/json")
