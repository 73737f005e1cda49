"""The service's jobs for worker processes. JSON is read and written there, since a large text would stall the rest."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import from_json

from boxadjuster.imaging.decoding import open_image
from boxadjuster.refinement.costs import Cost, estimate
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster.refinement.refiner import Refine
from boxadjuster_client import Box, InputError, LimitError, Options, Result
from boxadjuster_client.errors import invalid
from boxadjuster_client.limits import MAX_BATCH_IMAGES, MAX_BOXES, MAX_MEMORY
from boxadjuster_client.schemas import BOXES

T = TypeVar("T")
OPTIONS = TypeAdapter(Options)
_BOX_LISTS: TypeAdapter[list[list[Box]]] = TypeAdapter(
    Annotated[
        list[Annotated[list[Box], Field(max_length=MAX_BOXES, fail_fast=True)]],
        Field(max_length=MAX_BATCH_IMAGES, fail_fast=True),
    ]
)
_BYTES_A_JSON_VALUE = 130  # as Python objects, in the request and again in the result


class Plan(NamedTuple):
    """For one image that has been checked."""

    cost: Cost
    boxes: int
    json: bytes | None  # its boxes, if they had to be cut out of a batch's


class Reply(NamedTuple):
    json: bytes
    verdicts: Counter[str]
    gains: list[float]


def values_of(name: str, text: bytes) -> Any:
    try:
        return from_json(text.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise InputError(f"{name}: Invalid JSON: {error}") from None


def parse(name: str, text: bytes, adapter: TypeAdapter[T]) -> T:
    try:
        return adapter.validate_python(values_of(name, text))  # takes up to half the memory of `validate_json`
    except ValidationError as error:
        raise invalid(name, error) from None


def plan(image: bytes, size: int, boxes: list[Box], json: bytes, options: Options) -> Plan:
    """`image` may be only the start of a file of `size` bytes."""
    header = open_image(image)
    words, memory = estimate(header, boxes, options)
    values = sum(map(json.count, (b",", b"[", b"{")))
    if (memory := memory + size + values * _BYTES_A_JSON_VALUE) > MAX_MEMORY:
        raise LimitError(
            f"this {header.format} image of {header.width} x {header.height} pixels and its boxes would take about "
            f"{memory:,} bytes of memory; the limit is {MAX_MEMORY:,}"
        )
    return Plan(Cost(words + values / 500, memory), len(boxes), None)


@dataclass(frozen=True, eq=False)
class Inspect:
    """The job of checking a form, and planning each of its images."""

    options: Options
    batch: bool

    def __call__(self, loop: RefinementLoop, forms: list[tuple[list[bytes], bytes]]) -> list[list[Plan | InputError]]:
        ((images, json),) = forms
        lists = parse("boxes", json, _BOX_LISTS) if self.batch else [parse("boxes", json, BOXES)]
        if len(images) != len(lists):
            raise InputError(f"{len(images)} images, but {len(lists)} lists of boxes")
        plans: list[Plan | InputError] = []
        for image, boxes in zip(images, lists, strict=True):
            own = BOXES.dump_json(boxes, exclude_unset=True) if self.batch else None
            try:
                plans.append(plan(image, len(image), boxes, own or json, self.options)._replace(json=own))
            except InputError as error:
                plans.append(error)
        return [plans]


@dataclass(frozen=True)
class Answer:
    """The job of refining, from JSON to JSON."""

    options: Options

    def __call__(self, loop: RefinementLoop, requests: list[tuple[bytes, bytes]]) -> list[Reply | InputError]:
        results = Refine(self.options)(loop, [(image, parse("boxes", json, BOXES)) for image, json in requests])
        return [result if isinstance(result, InputError) else _reply(result) for result in results]


def _reply(result: Result) -> Reply:
    gains = [box.confidence - box.confidence_before for box in result.boxes if box.sources]
    return Reply(result.model_dump_json().encode(), Counter(box.verdict for box in result.boxes), gains)


def check_options(loop: RefinementLoop, texts: list[bytes]) -> list[Options]:
    """The job of checking options with a pattern, which may take half a second to compile."""
    return [parse("options", text, OPTIONS) for text in texts]


def start(loop: RefinementLoop, nothing: list[None]) -> list[None]:
    """The job that only shows that a worker has opened the models."""
    return nothing
