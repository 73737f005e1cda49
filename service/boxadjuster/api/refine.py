"""POST /v1/refine, and its batch form."""

import asyncio
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Request, Response, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.datastructures import UploadFile

from boxadjuster.api.runtime import CurrentRuntime
from boxadjuster_client import Box, InputError, LimitError, Options, Result
from boxadjuster_client.errors import invalid
from boxadjuster_client.limits import MAX_BATCH_IMAGES, MAX_BOXES, MAX_BOXES_BYTES, MAX_UPLOAD_BYTES
from boxadjuster_client.schemas import BOXES

T = TypeVar("T")
_OPTIONS = TypeAdapter(Options)
_BOX_LISTS: TypeAdapter[list[list[Box]]] = TypeAdapter(
    Annotated[
        list[Annotated[list[Box], Field(max_length=MAX_BOXES, fail_fast=True)]],
        Field(max_length=MAX_BATCH_IMAGES, fail_fast=True),
    ]
)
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
        413: "Past a stated limit",
        422: "The image, the boxes or the options cannot be used",
        429: "The queue is full; see Retry-After",
        503: "The models are away; see Retry-After",
    }.items()
}
router = APIRouter(prefix="/v1", responses=_REFUSALS, dependencies=[Security(HTTPBearer(auto_error=False))])


def _form(image: dict[str, Any], boxes: str, example: str) -> dict[str, Any]:
    """The form is parsed by hand, because FastAPI's own parsing stops a field at 1 MB."""
    fields = {
        "image": image,
        "boxes": {"type": "string", "description": f"JSON: {boxes}", "examples": [example]},
        "options": {"type": "string", "description": "JSON: an Options object", "examples": ['{"unit": "word"}']},
    }
    schema = {"type": "object", "required": ["image", "boxes"], "properties": fields}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


async def _json(name: str, part: UploadFile | str | None, adapter: TypeAdapter[T]) -> T:
    if part is None:
        raise InputError(f"the form has no part {name!r}; send multipart/form-data with image and boxes")
    text = part.encode() if isinstance(part, str) else await part.read(MAX_BOXES_BYTES + 1)
    if len(text) > MAX_BOXES_BYTES:
        raise LimitError(f"{name} is longer than {MAX_BOXES_BYTES:,} bytes")
    try:
        return adapter.validate_json(text.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise invalid(name, error) from None


async def _read(request: Request, adapter: TypeAdapter[T]) -> tuple[list[bytes], T, Options]:
    async with request.form(max_files=MAX_BATCH_IMAGES + 2, max_fields=8, max_part_size=MAX_UPLOAD_BYTES) as form:
        uploads = form.getlist("image")
        files = [upload for upload in uploads if isinstance(upload, UploadFile)]
        if not files or len(files) < len(uploads):
            raise InputError("the form needs a part 'image' that is a file; paths and URLs are not opened")
        if sum(file.size or 0 for file in files) > MAX_UPLOAD_BYTES:
            raise LimitError(f"the upload has more than {MAX_UPLOAD_BYTES:,} bytes")
        if unknown := form.keys() - {"image", "boxes", "options"}:
            raise InputError(f"the form has an unknown part {min(unknown)[:40]!r}; settings go into 'options', as JSON")
        boxes = await _json("boxes", form.get("boxes"), adapter)
        options = await _json("options", form.get("options") or "{}", _OPTIONS)
        return [await file.read() for file in files], boxes, options


_FILE = {"type": "string", "format": "binary"}


@router.post("/refine", response_model=Result, openapi_extra=_form(_FILE, "a list of Box objects", _EXAMPLE))
async def refine(request: Request, runtime: CurrentRuntime) -> Response:
    """Refine the boxes of one image."""
    images, boxes, options = await _read(request, BOXES)
    if len(images) > 1:
        raise InputError("send one image, or use /v1/refine/batch")
    result = await runtime.refine(images[0], boxes, options)
    return Response(result.model_dump_json(), media_type="application/json")


_BATCH_FORM = _form({"type": "array", "items": _FILE}, "a list of Box objects for each image", f"[{_EXAMPLE}]")


@router.post("/refine/batch", response_model=BatchReply, openapi_extra=_BATCH_FORM)
async def refine_batch(request: Request, runtime: CurrentRuntime) -> Response:
    """Refine the boxes of several images. A bad image does not fail the others."""
    images, box_lists, options = await _read(request, _BOX_LISTS)
    if len(images) != len(box_lists):
        raise InputError(f"{len(images)} images, but {len(box_lists)} lists of boxes")

    async def attempt(image: bytes, boxes: list[Box]) -> Result | Problem:
        try:
            return await runtime.refine(image, boxes, options)
        except InputError as error:
            return Problem(detail=str(error))

    reply = BatchReply(results=await asyncio.gather(*map(attempt, images, box_lists)))
    return Response(reply.model_dump_json(), media_type="application/json")
