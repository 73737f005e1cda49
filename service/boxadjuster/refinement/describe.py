"""Writes up a refined box for the reply."""

import math
from typing import Any

from boxadjuster.imaging.arrays import Quad
from boxadjuster.imaging.geometry import size, turned
from boxadjuster.models.alphabet import FOREIGN
from boxadjuster.models.recognizer import Recognizer, logistic, logit, plain
from boxadjuster.refinement.state import BoxState
from boxadjuster_client import Box, Options, RefinedBox, shapes
from boxadjuster_client.schemas import IGNORE, Point

# How far a spotter's own output shifts the log-odds. These are set by hand: they differ from spotter to spotter.
HINT_AGREES = 2.0
HINT_DIFFERS = -0.5
SCORE_WEIGHT = 0.5
_USUAL_SCORE = 0.75
_TINY = 12  # pixels: too few to be sure that there is no text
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


def _points(subject: BoxState, quad: Quad) -> list[Point]:
    surface, reading = subject.surface, subject.best.reading
    turn = subject.turn if reading.probability > _CREDIBLE else 0
    as_given = turned(quad, -subject.turn)
    unchanged = quad is subject.origin.quad and not subject.made_by
    if surface.ribbon:
        points = surface.given if unchanged else surface.points(as_given)
        half = len(points) // 2
        return points[half:] + points[:half] if turn == 2 and len(points) % 2 == 0 else points
    if unchanged and len(surface.given) == 4:
        return surface.given[turn:] + surface.given[:turn]
    return surface.points(turned(as_given, turn))


def describe(subject: BoxState, box: Box, options: Options, recognizer: Recognizer) -> RefinedBox:
    """Scores, but no verdict yet. `box` is the first of the subject's sources."""
    best, reading = subject.best, subject.best.reading
    unknown_hint = any(c.isalnum() and c not in recognizer.characters for c in subject.text)
    unknown = reading.text.count(FOREIGN)
    box_odds, text_odds, p_reading = logit(best.p_box), logit(subject.p_text), reading.probability
    if unknown_hint:
        p_reading = 0
    elif plain(subject.text) and p_reading:
        agrees = plain(subject.text) == plain(reading.text)
        p_reading = logistic(logit(p_reading) + (HINT_AGREES if agrees else HINT_DIFFERS))
        box_odds += HINT_AGREES / 2 * (agrees and len(reading.text) > 2)
    if subject.score is not None and 0 <= subject.score <= 1:
        shift = SCORE_WEIGHT * max(min(logit(subject.score) - logit(_USUAL_SCORE), 3), -3)
        box_odds, text_odds = box_odds + shift, text_odds + shift
    if subject.origin.reading.flat and reading.flat:
        box_odds = text_odds = logit(0)
    elif min(size(subject.origin.quad)) < _TINY:
        text_odds = max(text_odds, logit(0.1))
    outcome = subject.made_by or (
        "joined" if len(subject.sources) > 1 else "unchanged" if best is subject.origin else "moved"
    )
    details = {}
    if options.details:
        steps = [subject.surface.points(turned(quad, -subject.turn)) for quad in subject.path[1:]]
        details = {"trajectory": steps, "character_confidences": [round(p, 3) for p in reading.confidences]}
    expected = subject.expected_length
    fields = {
        "sources": subject.sources,
        "points": _points(subject, best.quad),
        "given_text": subject.text,
        "reading": reading.text,
        "confidence": round(reading.confidence(expected), 3),
        "confidence_before": round((subject.before or subject.origin.reading).confidence(expected), 3),
        "outcome": outcome,
        "p_text": round(max(logistic(text_odds), logistic(box_odds)), 3),
        "p_box": round(logistic(box_odds), 3),
        "p_reading": round(p_reading, 3),
        "foreign": unknown_hint or (unknown > len(reading.text) / 3 and reading.confidence() > 0.6),
    }
    return RefinedBox.model_validate({**_echo(box, options), **fields, **details})
