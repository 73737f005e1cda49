"""Writes up a refined box for the reply."""

import math
from collections import Counter
from typing import Any

from boxadjuster.imaging.arrays import Quad
from boxadjuster.imaging.geometry import turned
from boxadjuster.refinement.scoring import Scores
from boxadjuster.refinement.state import BoxState
from boxadjuster_client import Box, Options, RefinedBox, shapes
from boxadjuster_client.schemas import IGNORE, Point

_CREDIBLE = 0.5  # a reading this probable settles which corner is the text's top-left


def _echo(box: Box, options: Options) -> dict[str, Any]:
    extra = {name: value for name, value in (box.model_extra or {}).items() if name not in RefinedBox.model_fields}
    return {**extra, "id": box.id, "score": box.score, "bezier": box.bezier, "text_mode": box.text_mode or options.text}


def untouched(index: int, box: Box, options: Options, why_unusable: str = "") -> RefinedBox:
    text = box.text or ""
    trusted = (box.text_mode or options.text) == "trusted" and text.strip() not in {"", IGNORE}
    fields = (
        {"outcome": "unusable", "reason": why_unusable}
        if why_unusable
        else {"outcome": "passed", "reason": "given as ###"}
    )
    # A person's outline that only we cannot follow, such as a triangle, stays theirs.
    sound = trusted and "outside" not in why_unusable and 1 <= abs(shapes.signed_area(box.points)) < math.inf
    fields["verdict"] = "keep" if sound else "ignore"
    return RefinedBox(
        sources=[index],
        points=box.points,
        given_text=text,
        text=text,
        text_reliable=sound,
        **fields,
        **_echo(box, options),
    )


def _points(state: BoxState, quad: Quad) -> list[Point]:
    rectified, reading = state.rectified, state.best.reading
    turn = state.turn if reading.probability > _CREDIBLE else 0
    as_given = turned(quad, -state.turn)
    unchanged = quad is state.origin.quad and not state.made_by
    if rectified.ribbon:
        points = rectified.given if unchanged else rectified.points(as_given)
        half = len(points) // 2
        return points[half:] + points[:half] if turn == 2 and len(points) % 2 == 0 else points
    if unchanged and len(rectified.given) == 4:
        return rectified.given[turn:] + rectified.given[:turn]
    return rectified.points(turned(as_given, turn))


def describe(state: BoxState, scores: Scores, box: Box, options: Options) -> RefinedBox:
    """With no verdict yet. `box` is the first of the state's sources."""
    best, reading = state.best, state.best.reading
    outcome = state.made_by or (
        "joined" if len(state.sources) > 1 else "unchanged" if best is state.origin else "moved"
    )
    details = {}
    if options.details:
        steps = [state.rectified.points(turned(quad, -state.turn)) for quad in state.path[1:]]
        details = {"trajectory": steps, "character_confidences": [round(p, 3) for p in reading.confidences]}
    expected = state.expected_length
    fields = {
        "sources": state.sources,
        "points": _points(state, best.quad),
        "given_text": state.text,
        "reading": reading.text,
        "confidence": round(reading.confidence(expected), 3),
        "confidence_before": round((state.before or state.origin.reading).confidence(expected), 3),
        "outcome": outcome,
        "p_text": round(scores.p_text, 3),
        "p_box": round(scores.p_box, 3),
        "p_reading": round(scores.p_reading, 3),
        "foreign": scores.foreign,
    }
    return RefinedBox.model_validate({**_echo(box, options), **fields, **details})


def in_order(boxes: list[RefinedBox]) -> list[RefinedBox]:
    """In the order of their inputs. The first piece of a split box keeps its id, and the others get new ones."""
    boxes = sorted(boxes, key=lambda box: box.sources[0])
    seen, taken = Counter[int](), {box.id for box in boxes}
    for box in boxes:
        seen[box.sources[0]] += 1
        if box.id is not None and seen[box.sources[0]] > 1:
            while box.id in taken:
                box.id = f"{box.id}-{seen[box.sources[0]]}"
            taken.add(box.id)
    return boxes
