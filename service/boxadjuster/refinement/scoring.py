"""The one place where evidence becomes `p_box`, `p_text` and the probability of a reading. `texts` adds given text."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boxadjuster.imaging.arrays import Array
from boxadjuster.imaging.geometry import end_moves, iou, size
from boxadjuster.models.alphabet import FOREIGN, folded
from boxadjuster.models.readings import Reading, logit, probabilities
from boxadjuster.refinement.context import Context
from boxadjuster.refinement.rollout import Look
from boxadjuster.refinement.state import BoxState
from boxadjuster.refinement.tuning import Tuning

_NO_LOOK = Look(0, 0, 0)
_STROKES = frozenset("1lIi|HE")


class BoxEvidence(NamedTuple):
    bias: float
    first_on_text: float  # the agent's logits, at its first and last look
    last_on_text: float
    overlap: float
    path: float  # the recognizer's
    sure: float
    evidence: float
    marks: float
    foreign: float
    no_letters: float
    one_letter: float
    one_sure_letter: float
    two_letters: float
    odd_pitch: float  # the box is too long or too short for its reading
    tiny: float
    strayed: float  # from where it was drawn
    page: float  # how well the image's other boxes read
    page_fit: float
    company: float
    height: float
    characters: float
    strokes: float  # the share of its reading that railings and grilles look like
    finder_score: float
    finder_saw: float
    finder_missed: float
    found: float  # by the finder alone


class ReadingEvidence(NamedTuple):
    bias: float
    own: float  # the log-odds by the recognizer's own calibration
    same_twice: float  # another candidate reads the same
    other: float  # another reads otherwise
    overlap: float
    on_text: float
    page: float
    one_letter: float
    edge_mark: float  # it begins or ends with punctuation
    at_border: float  # the image may cut the word


class Scores(NamedTuple):
    p_box: float
    p_text: float


def _squashed(value: float) -> float:
    return 6 * math.tanh(value / 6)


def box_evidence(box: BoxState, context: Context) -> BoxEvidence:
    (quad, reading), finder = box.best, box.claim.finder_score
    first, last = (box.episode.first, box.episode.last) if box.episode else (_NO_LOOK, _NO_LOOK)
    (length, height), letters = size(quad), sum(map(str.isalnum, reading.text))
    return BoxEvidence(
        bias=1,
        first_on_text=_squashed(first.on_text_logit),
        last_on_text=_squashed(last.on_text_logit),
        overlap=last.overlap_logit,
        path=_squashed(logit(reading.path)) if letters else 0,
        sure=reading.probability,
        evidence=min(max(reading.evidence, -0.5), 2),
        marks=math.log(min(max(reading.marks, 0), 8) + 0.2),
        foreign=reading.foreign / max(reading.marks, 1),
        no_letters=not letters and FOREIGN not in reading.text,
        one_letter=letters == 1,
        one_sure_letter=(letters == 1) * reading.probability,
        two_letters=letters == 2,
        odd_pitch=abs(math.log(length / height / (0.5 * len(reading.text) + 0.3))) if letters else 0,
        tiny=max(math.log(16 / height), 0),
        strayed=1 - iou(quad, box.origin.quad) if box.chosen else 0,
        page=context.legibility,
        page_fit=context.fit,
        company=context.company,
        height=math.log(min(max(height, 12), 24) / 20),
        characters=math.log1p(min(len(reading.text), 12)),
        strokes=len(reading.text) > 2 and sum(map(_STROKES.__contains__, reading.text)) / len(reading.text),
        finder_score=finder or 0,
        finder_saw=bool(finder),
        finder_missed=finder == 0,
        found=not box.claim.sources,
    )


def reading_evidence(box: BoxState, reading: Reading, page: float) -> ReadingEvidence:
    """`reading` is of the chosen box, by any recognizer."""
    others = [c.reading for c in box.candidates if c is not box.best]
    last, columns = box.episode.last if box.episode else _NO_LOOK, box.rectified.picture.width
    (length, _), xs = size(box.best.quad), box.best.quad[:, 0].tolist()
    return ReadingEvidence(
        bias=1,
        own=logit(reading.probability),
        same_twice=all(other.text == reading.text for other in others),
        other=max((other.probability for other in others if other.text not in reading.text), default=0),
        overlap=last.overlap_logit,
        on_text=_squashed(last.on_text_logit),
        page=page,
        one_letter=len(reading.text) == 1,
        edge_mark=not (reading.text[:1].isalnum() and reading.text[-1:].isalnum()),
        at_border=not box.rectified.ribbon and length < columns / 2 and (min(xs) < 1 or max(xs) > columns - 2),
    )


def log_odds(weights: dict[str, float], evidence: Sequence[BoxEvidence] | Sequence[ReadingEvidence]) -> Array:
    if not evidence:
        return np.zeros(0)
    return np.asarray((np.array(evidence, float) * [weights.get(name, 0) for name in evidence[0]._fields]).sum(1))


def _spotters_say(tuning: Tuning, box: BoxState, spotters: int) -> float:
    claim, reading = box.claim, box.best.reading
    shift = 0.0
    if claim.score is not None and 0 <= claim.score <= 1:
        shift = tuning.score_weight * max(min(logit(claim.score) - logit(tuning.usual_score), 3), -3)
    if spotters > 1:
        drew = max(len(claim.spotters), 1)
        shift += tuning.spotter_agrees * (drew - 1) + tuning.spotter_misses * (spotters - drew) / (spotters - 1)
    readings = reading, *(second for _, second in box.second_readings)
    said = [folded(text) for text in claim.texts] + [each.text for each in readings]
    if agreed := [text for text in said if text and FOREIGN not in text and said.count(text) > 1]:
        shift += tuning.text_agrees * min((len(agreed[0]) + 3) / 6, 1)
    return shift


def score_boxes(
    tuning: Tuning, boxes: Sequence[BoxState], contexts: Sequence[Context], spotters: Sequence[int]
) -> list[Scores]:
    """`spotters` is how many drew on each image of the batch."""
    evidence = list(map(box_evidence, boxes, contexts))
    shifts = [-np.inf if b.best.reading.flat else _spotters_say(tuning, b, spotters[b.page]) for b in boxes]
    # Among words of an unknown script, a box that reads as nothing says little.
    unknown = [tuning.foreign_page * context.foreign for context in contexts]
    p_box = probabilities(log_odds(tuning.p_box, evidence) + shifts)
    p_text = probabilities(log_odds(tuning.p_text, evidence) + shifts + unknown)
    # A column may hold upright letters, which are easily misread as turned ones: it needs a sure reading.
    columns = [box.best.reading.probability**3 if box.turn % 2 and not box.claim.texts else 1 for box in boxes]
    return list(map(Scores, np.minimum(p_box, columns).tolist(), np.maximum(p_box, p_text).tolist()))


def score_readings(tuning: Tuning, readings: Sequence[tuple[BoxState, Reading, float]]) -> list[float]:
    odds = log_odds(tuning.p_reading, [reading_evidence(*each) for each in readings])
    return list((probabilities(odds) * [reading.probability > 0 for _, reading, _ in readings]).tolist())


def p_whole(tuning: Tuning, box: BoxState) -> float:
    """That the box cuts nothing off its text. No agreement on what it holds can show this."""
    quad, reading = box.best
    others = [candidate.reading for candidate in box.candidates if candidate.reading.text != reading.text]
    longer = (
        other.probability for other in others if any(reading.text in w != reading.text for w in other.text.split())
    )
    whole = box.cut_at_spaces * (1 - max(longer, default=0) / 2)
    if box.episode and quad is not box.path[-1] and max(end_moves(quad, box.episode.path[-1])) > 1.5 * tuning.near_end:
        apart = any(reading.text in other.text.split() for other in others)  # the agent only went on to the next word
        return whole * (1 if apart else tuning.whole_if_short)
    return whole
