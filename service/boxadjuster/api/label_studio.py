"""A Label Studio ML backend: refines a task's imported predictions, or the box that a person has just drawn."""

import asyncio
import logging
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import httpx
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from boxadjuster.api import label_studio_images
from boxadjuster.api.gate import log_event
from boxadjuster.api.refine import Problem
from boxadjuster.api.runtime import CurrentRuntime, Runtime
from boxadjuster.imaging.decoding import displayed_size
from boxadjuster_client import InputError, Options, UnavailableError
from boxadjuster_client.formats import Page, Region
from boxadjuster_client.formats.label_studio_regions import Controls, read_result, size_of, write_region

router = APIRouter(
    prefix="/label-studio", responses={status: {"model": Problem} for status in (400, 401, 422, 429, 503)}
)
_OURS = "boxadjuster"
_TASKS_AT_ONCE = 8


class Prediction(BaseModel):
    model_version: str | None = None
    result: list[dict[str, Any]] = []


class Task(BaseModel):
    id: int | None = None
    data: dict[str, Any]
    predictions: list[Prediction] = []


class Parameters(BaseModel):
    context: Prediction | None = None


class PredictRequest(BaseModel):
    tasks: list[Task] = Field(max_length=10_000)
    label_config: str = Field(max_length=2**20)
    params: Parameters | None = None


async def _version(runtime: Runtime) -> str:
    """Label Studio skips the tasks that already have a prediction of this version."""
    return f"{_OURS} {(await runtime.refiner()).model_version()} {runtime.settings.label_studio_unit}"


@router.get("/health")
async def health() -> dict[str, str]:
    return {"status": "UP", "model_class": _OURS}


@router.post("/setup")
async def setup(runtime: CurrentRuntime) -> dict[str, str]:
    return {"model_version": await _version(runtime)}


@router.post("/webhook")
async def webhook() -> dict[str, str]:
    """Training events are acknowledged; the service learns nothing from them."""
    return {"status": "ok"}


def parse_config(config: str) -> tuple[str, Controls]:
    """The task field that holds the image, and the controls to fill: a polygon one if the project has it."""
    try:
        root = ElementTree.fromstring(config)
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"label_config is not XML: {error}") from None
    for image in root.iter("Image"):
        tags = {tag.tag.lower(): tag for tag in reversed(list(root.iter())) if tag.get("toName") == image.get("name")}
        if shape := next(
            (kind for kind in ("polygon", "polygonlabels", "rectangle", "rectanglelabels") if kind in tags), None
        ):
            texts = (
                t
                for t in root.iter("TextArea")
                if t.get("toName") == image.get("name") and t.get("perRegion") == "true"
            )
            classes = tags.get(shape if shape.endswith("labels") else "labels")
            label = None if classes is None else classes.find("Label")
            return image.get("value", "").lstrip("$"), Controls(
                image=image.get("name", ""),
                shape=tags[shape].get("name", ""),
                shape_type=shape,
                text=next((text.get("name") for text in texts), None),
                labels=None if classes is None or label is None else classes.get("name"),
                label="" if label is None else label.get("value", ""),
            )
    raise InputError("the project needs an Image with a Polygon or Rectangle control")


def _as_polygon(box: Region, controls: Controls) -> Region:
    """A refined box is seldom a rectangle, so it moves to the polygon control if there is one of the same kind."""
    twin = controls.shape_type.replace("polygon", "rectangle")
    if not box.moved or twin == controls.shape_type or not any(entry.get("type") == twin for entry in box.raw):
        return box
    moved = {"type": controls.shape_type, "from_name": controls.shape}
    entries = []
    for entry in box.raw:
        value = {key.replace("rectangle", "polygon"): item for key, item in entry["value"].items() if key != "x"}
        entries.append({**entry, **(moved if entry.get("type") == twin else {}), "value": value})
    return replace(box, raw=entries)


async def _predict(
    runtime: Runtime, images: label_studio_images.Images, task: Task, body: PredictRequest
) -> dict[str, Any]:
    field, controls = parse_config(body.label_config)
    drawn = body.params.context.result if body.params and body.params.context else []
    imported = (
        p.result for p in reversed(task.predictions) if p.result and not (p.model_version or "").startswith(_OURS)
    )
    entries = drawn or next(imported, [])
    try:
        page = Page("", read_result(entries, size_of(entries) or (100, 100)))
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
        raise InputError(f"its regions cannot be read: {str(error)[:200]}") from None
    if not page.regions:
        return {"result": []}
    link = task.data.get(field, task.data.get("$undefined$"))
    if not isinstance(link, str):
        raise InputError(f"the task has no image in its field {field!r}")
    data = await images.fetch(link, task.id)
    size = displayed_size(data)
    page.regions = read_result(entries, size)  # percentages hold for the image at any size
    options = Options(text="trusted", keep_above=0) if drawn else Options(unit=runtime.settings.label_studio_unit)
    result = await runtime.refine(data, page.boxes(), options)
    boxes = page.refined(result).regions
    boxes = [replace(box, ignore=False) if drawn else _as_polygon(box, controls) for box in boxes]
    written = [write_region(box, str(box.id or f"r{index}"), size, controls) for index, box in enumerate(boxes)]
    return {"result": [entry for region in written for entry in region], "score": result.quality}


@router.post("/predict")
async def predict(body: PredictRequest, request: Request, runtime: CurrentRuntime) -> dict[str, list[Any]]:
    """One entry for each task, in order. Label Studio shows its user no error text, so causes are logged."""
    version, turn = await _version(runtime), asyncio.Semaphore(_TASKS_AT_ONCE)

    def note(error: Exception, task: int | None = None) -> None:
        log_event("label studio", logging.WARNING, request_id=request.scope["request_id"], task=task, reason=str(error))

    async def attempt(task: Task) -> Any:
        """No prediction, rather than an empty one, so that a task that failed is tried again next time."""
        try:
            async with turn:
                return {**await _predict(runtime, images, task, body), "model_version": version}
        except InputError as error:
            note(error, task.id)
            return {"result": []} if body.params and body.params.context else []

    try:
        parse_config(body.label_config)
        async with label_studio_images.connect(runtime.settings) as images:
            return {"results": await asyncio.gather(*map(attempt, body.tasks))}
    except httpx.HTTPError as error:
        raise UnavailableError(f"Label Studio does not answer: {error}") from None
    except InputError as error:
        note(error)
        raise
