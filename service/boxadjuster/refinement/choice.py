"""Chooses among a box's candidates, the input among them."""

from dataclasses import replace
from itertools import islice

from boxadjuster.imaging.geometry import iou
from boxadjuster.models.alphabet import folded
from boxadjuster.models.ctc import log_likelihoods
from boxadjuster.refinement.rollout import roll_out
from boxadjuster.refinement.state import BoxState, Candidate
from boxadjuster.refinement.toolkit import Toolkit
from boxadjuster.refinement.tuning import Tuning

_LEGIBLE = -12.0  # a log-likelihood: under it, a text says nothing of where its box should be


def choose(tuning: Tuning, boxes: list[BoxState], candidates: list[tuple[Candidate, ...]]) -> list[BoxState]:
    """For the default policy, whose agent's box is the last of each path."""
    pairs = list(zip(boxes, candidates, strict=True))
    guided = [
        (c.reading.frames, folded(box.claim.texts[0]))
        for box, rivals in pairs
        if _is_guided(box, rivals)
        for c in rivals
    ]
    likelihoods = iter(
        log_likelihoods([frames for frames, _ in guided if frames], [text for _, text in guided]).tolist()
    )
    chosen = []
    for box, rivals in pairs:
        if _is_guided(box, rivals):
            worths = _by_trusted_text(tuning, rivals, list(islice(likelihoods, len(rivals))))
        else:
            worths = [0.0] if box.claim.trusted or len(rivals) == 1 else _by_readings(tuning, box, rivals)
        chosen.append(replace(box, candidates=rivals, chosen=worths.index(max(worths))))
    return chosen


def _is_guided(box: BoxState, rivals: tuple[Candidate, ...]) -> bool:
    return box.claim.trusted and len(rivals) > 1 and all(candidate.reading.frames for candidate in rivals)


def _by_readings(tuning: Tuning, box: BoxState, rivals: tuple[Candidate, ...]) -> list[float]:
    given, worths = rivals[0].reading, []
    for quad, reading in rivals:
        worth = reading.probability + tuning.fit_weight * iou(quad, box.path[-1])
        worth += tuning.evidence_weight * reading.evidence
        letters = len(reading.text.replace(" ", ""))
        if reading.text.count(" ") > given.text.count(" ") and letters > len(given.text):  # it took in another word
            gained = tuning.word_gained + tuning.evidence_weight * (reading.evidence - given.evidence)
            worth -= given.probability * gained
        worths.append(worth)
    return worths


def _by_trusted_text(tuning: Tuning, rivals: tuple[Candidate, ...], likelihoods: list[float]) -> list[float]:
    """A person's box moves only to where their text is clearly likelier."""
    fits = (iou(candidate.quad, rivals[0].quad) for candidate in rivals)
    return [
        max(value, _LEGIBLE) + tuning.trusted_fit_weight * fit for value, fit in zip(likelihoods, fits, strict=True)
    ]


def choose_by_confidence(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    """The papers' policies have only Eq. 1 to choose by. The default agent takes one look, for the scores."""
    worths = [[candidate.reading.confidence(box.expected_length) for candidate in box.candidates] for box in boxes]
    boxes = [replace(box, chosen=own.index(max(own))) for box, own in zip(boxes, worths, strict=True)]
    looks = roll_out(kit.engine, [(box.rectified.grey, box.best.quad) for box in boxes], most_steps=1)
    return [replace(box, episode=look) for box, look in zip(boxes, looks, strict=True)]
