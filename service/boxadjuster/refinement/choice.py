"""Chooses among a box's candidates, the input among them."""

from boxadjuster.imaging.geometry import iou
from boxadjuster.refinement.rollout import roll_out
from boxadjuster.refinement.state import BoxState, Candidate
from boxadjuster.refinement.toolkit import Toolkit
from boxadjuster.refinement.tuning import Tuning


def choose(tuning: Tuning, box: BoxState, rivals: tuple[Candidate, ...]) -> BoxState:
    """For the default policy, whose agent's box is the last of the path."""
    if all(rival.reading is rivals[-1].reading for rival in rivals):
        return box._replace(candidates=rivals, chosen=len(rivals) - 1)
    worths = _by_readings(tuning, box, rivals)
    return box._replace(candidates=rivals, chosen=worths.index(max(worths)))


def _by_readings(tuning: Tuning, box: BoxState, rivals: tuple[Candidate, ...]) -> list[float]:
    given, worths = rivals[0].reading, []
    for quad, reading in rivals:
        worth = reading.probability + tuning.fit_weight * (1 if quad is box.path[-1] else iou(quad, box.path[-1]))
        worth += tuning.evidence_weight * reading.evidence
        letters = len(reading.text.replace(" ", ""))
        if reading.text.count(" ") > given.text.count(" ") and letters > len(given.text):  # it took in another word
            gained = tuning.word_gained + tuning.evidence_weight * (reading.evidence - given.evidence)
            worth -= given.probability * gained
        worths.append(worth)
    return worths


def choose_by_confidence(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    """The papers' policies have only Eq. 1 to choose by. The default agent takes one look, for the scores."""
    worths = [[candidate.reading.confidence(box.expected_length) for candidate in box.candidates] for box in boxes]
    boxes = [box._replace(chosen=own.index(max(own))) for box, own in zip(boxes, worths, strict=True)]
    looks = roll_out(kit.engine, [(box.rectified.grey, box.best.quad) for box in boxes], most_steps=1)
    return [box._replace(episode=look) for box, look in zip(boxes, looks, strict=True)]
