"""What goes to the service and what comes back.

Coordinates are float pixels on the image as displayed, clockwise from the text's top-left corner.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from numbers import Real
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError, SchemaError, SchemaValidator, core_schema

from boxadjuster_client.errors import invalid
from boxadjuster_client.limits import MAX_BOXES, MAX_POINTS, MAX_TEXT_LENGTH

IGNORE = "###"

Point = tuple[float, float]
Policy = Literal["boxdqn", "paper", "rlst", "grid"]
TextMode = Literal["hint", "check", "trusted"]
Unit = Literal["keep", "word"]
Verdict = Literal["keep", "ignore", "drop"]
Probability = Annotated[float, Field(ge=0, le=1)]


def _as_pairs(points: Any) -> Any:
    """Takes arrays and flat lists too. JSON has no NaN, so null stands for it."""
    points = points.tolist() if hasattr(points, "tolist") else points
    if not isinstance(points, list | tuple) or len(points) > 2 * MAX_POINTS:
        return points
    if (kinds := set(map(type, points))) in ({tuple}, {float}):  # the usual cases, quickly
        return points if tuple in kinds or len(points) % 2 else list(zip(points[::2], points[1::2], strict=True))
    points = [point.tolist() if hasattr(point, "tolist") else point for point in points]
    if len(points) % 2 == 0 and all(isinstance(value, int | float | str) for value in points):
        return list(zip(points[::2], points[1::2], strict=True))
    return [[math.nan if v is None else v for v in p] if isinstance(p, list) and None in p else p for p in points]


Points = Annotated[list[Point], Field(max_length=MAX_POINTS), BeforeValidator(_as_pairs)]


def _as_outline(points: Any) -> Any:
    """Four bare numbers are the edges of an upright box."""
    points = points.tolist() if hasattr(points, "tolist") else points
    edges = isinstance(points, list | tuple) and len(points) == 4 and type(points[0]) is not tuple
    edges = edges and all(isinstance(v, Real) for v in points)
    if edges and (points[2] < points[0] or points[3] < points[1]):
        raise PydanticCustomError(
            "edges", "four numbers are left, top, right and bottom, but these seem to hold a width and a height"
        )
    return points


def _with_four_corners(points: list[Point]) -> list[Point]:
    if len(points) != 2:
        return points
    (left, right), (top, bottom) = (sorted(axis) for axis in zip(*points, strict=True))
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


# What other OCR systems call a box's fields.
POINTS_KEYS = ("points", "box", "boxes", "polygon", "geometry")
TEXT_KEYS = ("text", "txt", "transcription", "rec_text", "utf8_string", "value")
_SCORE_KEYS = ("score", "confidence", "confident", "conf")


class Box(BaseModel):
    """One input box. Fields that are not listed here come back unchanged."""

    model_config = ConfigDict(
        extra="allow",
        json_schema_extra={"examples": [{"points": [[10, 10], [90, 10], [90, 40], [10, 40]], "text": "EXIT"}]},
    )

    points: Annotated[Points, BeforeValidator(_as_outline), AfterValidator(_with_four_corners)] = Field(
        description="A quad, a polygon that runs along the top and back along the bottom, or two opposite corners"
    )
    id: Annotated[str, Field(min_length=0)] | int | None = None  # any constraint has pydantic refuse lone surrogates
    text: str | None = Field(None, max_length=MAX_TEXT_LENGTH, description="'###' passes the box through untouched")
    score: float | None = Field(None, allow_inf_nan=False, description="The spotter's own confidence, from 0 to 1")
    text_mode: TextMode | None = Field(None, description="Overrides the option `text` for this box")
    bezier: bool = Field(False, description="The points are ABCNet's eight Bezier control points")
    spotter: str | int | None = Field(
        None, description="Which spotter drew it, if several did; each word gets one result"
    )
    text_reliable: bool | None = Field(None, description="False keeps `text` from being marked reliable")

    @model_validator(mode="before")
    @classmethod
    def _under_our_names(cls, box: Any) -> Any:
        if not isinstance(box, (dict, Mapping)) or box.keys() <= _BOX_FIELDS:
            return box
        box = dict(box)
        take = box.get if "points" in box else box.pop  # beside our own names, other fields come back unchanged
        if "bbox" in box and box.keys().isdisjoint(POINTS_KEYS):
            raise PydanticCustomError(
                "bbox", "`bbox` may hold two corners or a corner and a size, so give the corners as `points`"
            )
        fitting: dict[tuple[str, ...], Callable[[Any], bool]] = {
            POINTS_KEYS: lambda value: True,
            TEXT_KEYS: lambda value: isinstance(value, str),
            _SCORE_KEYS: lambda value: isinstance(value, Real) and 0 <= float(value) <= 1,
        }
        for (ours, *others), fits in fitting.items():
            if ours not in box and (key := next((k for k in others if k in box and fits(box[k])), None)):
                box[ours] = take(key)
        return box


_BOX_FIELDS = set(Box.model_fields)


class Thresholds(BaseModel):
    """How scores become verdicts. Changing these needs no model run."""

    keep_above: Probability = Field(0.35, description="`p_box` from which a box is kept")
    drop_below: Probability = Field(0.4, description="`p_text` under which a box is dropped")
    reliable_above: Probability = Field(0.85, description="`p_reading` from which a reading is reliable")


@lru_cache(64)
def matcher(pattern: str) -> Callable[[str], bool]:
    """On pydantic's regular expressions, which take linear time whatever a caller sends."""
    validator = SchemaValidator(core_schema.str_schema(pattern=f"^(?:{pattern})$"))
    return validator.isinstance_python


@lru_cache(64)
def _as_pattern(pattern: str) -> str:
    try:
        SchemaValidator(core_schema.str_schema(pattern=pattern))
        matcher(pattern)
    except SchemaError as error:
        raise ValueError(f"not a usable regular expression: {str(error).splitlines()[-1].strip()}") from None
    return pattern


class Options(Thresholds):
    model_config = ConfigDict(extra="forbid", frozen=True)

    unit: Unit = Field("keep", description="`word` may split and join boxes, so that each result is one word")
    text: TextMode = Field("hint", description="`check` never changes a text; `trusted` text is also a person's")
    find: bool = Field(False, description="Also looks for text that the boxes miss")
    pattern: Annotated[str, AfterValidator(_as_pattern)] | None = Field(
        None, max_length=500, description="A regular expression that the whole of a reliable text must match"
    )
    policy: Policy = "boxdqn"
    pixels: Literal["displayed", "stored"] = Field("displayed", description="`stored` ignores EXIF orientation")
    details: bool = Field(False, description="Adds `trajectory` and `character_confidences`")


class RefinedBox(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: str | int | None = None
    sources: list[int] = Field(description="The input boxes that this came from; none, if it was found")
    points: Points
    bezier: bool = False
    score: float | None = Field(None, description="The spotter's own confidence, as given")
    given_text: str = Field("", description="The input's text, or this box's part of it")
    text_mode: TextMode = "hint"
    text: str = Field("", description="The label to train on")
    text_reliable: bool = Field(False, description="Whether `text` is safe for training a recognizer")
    text_reason: str = Field("", description="Why `text` is not reliable, if it is not")
    contradicted: bool = Field(False, description="The image surely shows something other than `given_text`")
    reading: str = Field("", description="The recognizer's own text; U+FFFD stands for a character it does not know")
    confidence: float = Field(0, description="Eq. 1 of the paper, on this box")
    confidence_before: float = Field(0, description="The same, on the input box")
    verdict: Verdict = "ignore"
    reason: str = ""
    outcome: Literal["unchanged", "moved", "split", "joined", "found", "passed", "unusable"] = "unchanged"
    p_text: float = Field(0, description="The probability that the box is on text, legible or not")
    p_box: float = Field(0, description="The probability that it is a good box on legible text")
    p_reading: float = Field(0, description="The probability that `reading` is right")
    p_given: float = Field(0, description="The probability that `given_text` is right")
    p_label: float = Field(
        0, description="The probability that both the box and `text` are right; review low ones first"
    )
    foreign: bool = Field(False, description="The text seems to be in a script that no installed recognizer reads")
    character_confidences: list[float] | None = None
    trajectory: list[list[Point]] | None = Field(None, description="The box after each of the agent's steps")


class Result(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    width: int
    height: int
    model_version: str
    quality: float = Field(description="How safe the whole image is to train on, from 0 to 1")
    boxes: list[RefinedBox]


def _in_pixels(boxes: list[Box]) -> list[Box]:
    def is_fractional(box: Box) -> bool:
        spans = [max(axis) - min(axis) for axis in zip(*box.points, strict=True)]
        return len(box.points) >= 4 and 0.001 < min(spans) < 1

    if all(-0.5 < v < 1.5 for box in boxes for point in box.points for v in point) and any(map(is_fractional, boxes)):
        advice = "the coordinates are fractions of the image's size, not pixels: multiply them by its width and height"
        raise PydanticCustomError("fractions", advice)
    return boxes


BOXES: TypeAdapter[list[Box]] = TypeAdapter(
    Annotated[list[Box], Field(max_length=MAX_BOXES, fail_fast=True), AfterValidator(_in_pixels)]
)


def as_boxes(boxes: Iterable[Any]) -> list[Box]:
    """From `Box` objects, dictionaries, or bare lists or arrays of points."""
    try:
        return BOXES.validate_python(
            [box if isinstance(box, (dict, Box, Mapping)) else {"points": box} for box in boxes]
        )
    except ValidationError as error:
        raise invalid("boxes", error) from None


def as_options(options: Options | None, fields: Mapping[str, Any]) -> Options:
    try:
        return Options(**{**(options.model_dump(exclude_unset=True) if options else {}), **fields})
    except ValidationError as error:
        raise invalid("options", error) from None
