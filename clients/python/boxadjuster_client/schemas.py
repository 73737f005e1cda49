"""What goes to the service and what comes back.

Coordinates are float pixels on the image as displayed, clockwise from the text's top-left corner.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from boxadjuster_client.errors import invalid
from boxadjuster_client.limits import MAX_BOXES, MAX_POINTS, MAX_TEXT_LENGTH

IGNORE = "###"

Point = tuple[float, float]
Policy = Literal["boxdqn", "paper", "rlst", "grid"]
TextMode = Literal["hint", "trusted"]
Unit = Literal["keep", "word"]
Verdict = Literal["keep", "ignore", "drop"]
Probability = Annotated[float, Field(ge=0, le=1)]


def _as_pairs(points: Any) -> Any:
    """Takes arrays and flat lists too. JSON has no NaN, so null stands for it."""
    points = points.tolist() if hasattr(points, "tolist") else points
    if not isinstance(points, list | tuple) or len(points) > 2 * MAX_POINTS:
        return points
    if len(points) % 2 == 0 and all(isinstance(value, int | float) for value in points):
        return list(zip(points[::2], points[1::2], strict=True))
    return [[math.nan if v is None else v for v in p] if isinstance(p, list) and None in p else p for p in points]


Points = Annotated[list[Point], Field(max_length=MAX_POINTS), BeforeValidator(_as_pairs)]


class Box(BaseModel):
    """One input box. Fields that are not listed here come back unchanged."""

    model_config = ConfigDict(
        extra="allow",
        json_schema_extra={"examples": [{"points": [[10, 10], [90, 10], [90, 40], [10, 40]], "text": "EXIT"}]},
    )

    points: Points = Field(description="A quad, or a polygon that runs along the top and back along the bottom")
    id: str | int | None = None
    text: str | None = Field(None, max_length=MAX_TEXT_LENGTH, description="'###' passes the box through untouched")
    score: float | None = Field(None, allow_inf_nan=False, description="The spotter's own confidence, from 0 to 1")
    text_mode: TextMode | None = Field(None, description="Overrides the option `text` for this box")
    bezier: bool = Field(False, description="The points are ABCNet's eight Bezier control points")


class Thresholds(BaseModel):
    """How scores become verdicts. Changing these needs no model run."""

    keep_above: Probability = Field(0.5, description="`p_box` from which a box is kept")
    drop_below: Probability = Field(0.02, description="`p_text` under which a box is dropped")
    reliable_above: Probability = Field(0.85, description="`p_reading` from which a reading is reliable")


class Options(Thresholds):
    model_config = ConfigDict(extra="forbid", frozen=True)

    unit: Unit = Field("keep", description="`word` may split and join boxes, so that each result is one word")
    text: TextMode = Field("hint", description="`trusted` text is a person's, and is never changed")
    policy: Policy = "boxdqn"
    pixels: Literal["displayed", "stored"] = Field("displayed", description="`stored` ignores EXIF orientation")
    details: bool = Field(False, description="Adds `trajectory` and `character_confidences`")


class RefinedBox(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: str | int | None = None
    sources: list[int] = Field(description="The input boxes that this came from")
    points: Points
    bezier: bool = False
    score: float | None = Field(None, description="The spotter's own confidence, as given")
    given_text: str = Field("", description="The input's text, or this box's part of it")
    text_mode: TextMode = "hint"
    text: str = Field("", description="The label to train on")
    text_reliable: bool = Field(False, description="Whether `text` is safe for training a recognizer")
    reading: str = Field("", description="The recognizer's own text; U+FFFD stands for a character it does not know")
    confidence: float = Field(0, description="Eq. 1 of the paper, on this box")
    confidence_before: float = Field(0, description="The same, on the input box")
    verdict: Verdict = "ignore"
    reason: str = ""
    outcome: Literal["unchanged", "moved", "split", "joined", "passed", "unusable"] = "unchanged"
    p_text: float = Field(0, description="The probability that the box is on text, legible or not")
    p_box: float = Field(0, description="The probability that it is a good box on legible text; review low ones first")
    p_reading: float = Field(0, description="The probability that `reading` is right")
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


BOXES: TypeAdapter[list[Box]] = TypeAdapter(Annotated[list[Box], Field(max_length=MAX_BOXES, fail_fast=True)])


def as_boxes(boxes: Iterable[Any]) -> list[Box]:
    """From `Box` objects, dictionaries, or bare lists or arrays of points."""
    try:
        return BOXES.validate_python([box if isinstance(box, Box | Mapping) else {"points": box} for box in boxes])
    except ValidationError as error:
        raise invalid("boxes", error) from None


def as_options(options: Options | None, fields: Mapping[str, Any]) -> Options:
    try:
        return Options(**{**(options.model_dump(exclude_unset=True) if options else {}), **fields})
    except ValidationError as error:
        raise invalid("options", error) from None
