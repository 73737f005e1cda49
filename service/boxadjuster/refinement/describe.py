"""Writes up a refined box for the reply."""

import math
from collections import Counter
from typing import Any

from boxadjuster.imaging.arrays import Quad
from boxadjuster.imaging.geometry import turned
from boxadjuster.models.alphabet import FOREIGN
from boxadjuster.refinement.scoring import Scores
from boxadjuster.refinement.state import BoxState
from boxadjuster.refinement.texts import Texts
from boxadjuster.refinement.verdicts import GIVEN_AS_UNRELIABLE, OFF_PATTERN, OTHER_UNIT
from boxadjuster_client import Box, Options, RefinedBox, shapes
from boxadjuster_client.schemas import IGNORE, Point, matcher

_CREDIBLE = 0.5  # a reading this probable settles which corner is the text's top-left


def _echo(box: Box | None, options: Options) -> dict[str, Any]:
    if box is None:
        return {"text_mode": options.text}
    extra = {name: value for name, value in (box.model_extra or {}).items() if name not in RefinedBox.model_fields}
    return {**extra, "id": box.id, "score": box.score, "bezier": box.bezier, "text_mode": box.text_mode or options.text}


def _barred(text: str, box: Box | None, options: Options) -> str:
    """Why a text is not reliable, however sure it is."""
    if box and box.text_reliable is False:
        return GIVEN_AS_UNRELIABLE
    return OFF_PATTERN if options.pattern is not None and text and not matcher(options.pattern)(text) else ""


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
    barred = _barred(text, box, options) if sound else ""
    fields["verdict"] = "keep" if sound else "ignore"
    return RefinedBox(
        sources=[index],
        points=box.points,
        given_text=text,
        text=text,
        text_reliable=sound and not barred,
        text_reason=barred,
        p_label=sound,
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


def _outcome(state: BoxState, box: Box | None) -> str:
    if box is None:
        return "found"
    if state.made_by or len(state.claim.sources) > len(state.claim.spotters):
        return state.made_by or "joined"
    anothers = not state.rectified.ribbon and set(state.rectified.given) != set(box.points)
    return "moved" if state.chosen or anothers else "unchanged"


def describe(state: BoxState, scores: Scores, texts: Texts, box: Box | None, options: Options) -> RefinedBox:
    """With no verdict yet. `box` is the first of the state's sources."""
    fields, expected = _echo(box, options), state.expected_length
    if texts.given and not (texts.mended and fields["text_mode"] == "hint"):
        text, p_right = texts.given, texts.p_given
    else:
        text, p_right = "" if texts.foreign else texts.spelled.replace(FOREIGN, "").strip(), texts.p_reading
    if state.claim.trusted and not texts.contradicted:
        p_label = 1 - texts.p_reading * (texts.spelled != text)
    else:
        p_label = scores.p_box * p_right
    if options.details:
        fields["trajectory"] = [state.rectified.points(turned(quad, -state.turn)) for quad in state.path[1:]]
        fields["character_confidences"] = [round(p, 3) for p in texts.reading.confidences]
    fields |= {
        "sources": state.claim.sources,
        "points": _points(state, state.best.quad),
        "given_text": texts.given,
        "text": text,
        "text_reason": _barred(text, box, options),
        "reason": OTHER_UNIT if box is None and options.unit != "word" else "",
        "reading": texts.spelled,
        "confidence": round(state.best.reading.confidence(expected), 3),
        "confidence_before": round((state.before or state.origin.reading).confidence(expected), 3),
        "outcome": _outcome(state, box),
        "p_text": round(scores.p_text, 3),
        "p_box": round(scores.p_box, 3),
        "p_reading": round(texts.p_reading, 3),
        "p_given": round(texts.p_given, 3),
        "p_label": round(p_label, 3),
        "contradicted": texts.contradicted,
        "foreign": texts.foreign,
    }
    return RefinedBox.model_validate(fields)


def in_order(boxes: list[RefinedBox]) -> list[RefinedBox]:
    """In the order of their inputs, and then the found ones. The first piece of a split box keeps its id."""
    boxes = sorted(boxes, key=lambda box: box.sources[0] if box.sources else math.inf)
    seen, taken = Counter[int](), {box.id for box in boxes}
    for box in (box for box in boxes if box.id is not None):
        seen[box.sources[0]] += 1
        if seen[box.sources[0]] > 1:
            while box.id in taken:
                box.id = f"{box.id}-{seen[box.sources[0]]}"
            taken.add(box.id)
    return boxes
