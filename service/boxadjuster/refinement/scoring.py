"""The one place where evidence becomes `p_box`, `p_text` and `p_reading`."""

from dataclasses import replace
from typing import NamedTuple

from boxadjuster.imaging.geometry import size
from boxadjuster.models.alphabet import FOREIGN
from boxadjuster.models.recognizer import Reading, Recognizer, logistic, logit, plain
from boxadjuster.refinement.state import BoxState
from boxadjuster.refinement.toolkit import Toolkit
from boxadjuster.refinement.tuning import Tuning


class Scores(NamedTuple):
    p_box: float
    p_text: float
    p_reading: float
    foreign: bool


def p_box_of(tuning: Tuning, selector_logit: float, reading: Reading) -> float:
    """The selector learns on synthetic scenes, where clutter is easy to tell, so sure letters must back it up."""
    evidence = min(max(reading.evidence, 0), tuning.most_evidence)
    return logistic(selector_logit + tuning.box_prior + tuning.evidence_weight * evidence)


def rank_by_confidence(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    """The papers' policies have only Eq. 1 to judge a box by."""

    def ranked(box: BoxState) -> BoxState:
        worths = [candidate.reading.confidence(box.expected_length) for candidate in box.candidates]
        pairs = zip(box.candidates, worths, strict=True)
        return replace(box, candidates=tuple(c._replace(p_box=worth, utility=worth) for c, worth in pairs))

    return [ranked(box) for box in boxes]


def score(tuning: Tuning, reader: Recognizer, box: BoxState) -> Scores:
    reading = box.best.reading
    unknown_hint = any(c.isalnum() and c not in reader.characters for c in box.text)
    box_odds, text_odds = logit(box.best.p_box), logit(box.episode.p_text if box.episode else 1)
    p_reading = 0 if unknown_hint else reading.probability
    if plain(box.text) and p_reading:
        agrees = plain(box.text) == plain(reading.text)
        p_reading = logistic(logit(p_reading) + (tuning.hint_agrees if agrees else tuning.hint_differs))
        box_odds += tuning.hint_agrees / 2 * (agrees and len(reading.text) > 2)
    if box.score is not None and 0 <= box.score <= 1:
        shift = tuning.score_weight * max(min(logit(box.score) - logit(tuning.usual_score), 3), -3)
        box_odds, text_odds = box_odds + shift, text_odds + shift
    if box.origin.reading.flat and reading.flat:
        box_odds = text_odds = logit(0)
    elif min(size(box.origin.quad)) < tuning.tiny:
        text_odds = max(text_odds, logit(tuning.tiny_p_text))
    unknown_reading = reading.text.count(FOREIGN) > len(reading.text) / 3 and reading.confidence() > 0.6
    return Scores(logistic(box_odds), logistic(max(text_odds, box_odds)), p_reading, unknown_hint or unknown_reading)
