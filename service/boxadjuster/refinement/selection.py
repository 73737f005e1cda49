"""The learnt choice among a box's candidates, the input among them."""

import math

import numpy as np

from boxadjuster.imaging.arrays import Array, Quad
from boxadjuster.imaging.geometry import size
from boxadjuster.models.alphabet import FOREIGN
from boxadjuster.models.engines import Engine
from boxadjuster.models.recognizer import logistic, logit, plain
from boxadjuster.refinement.state import BoxState, Candidate

FEATURES = 27
# The selector learns on synthetic scenes, where the agent is seldom wrong and clutter is easy to tell. These weights
# correct for that on real images. They were chosen on the ICDAR 2015 development images.
READABLE_WEIGHT = 0.25  # against IoU: the selector's own estimate that the reading is right
READING_WEIGHT = 0.4  # the recognizer's
CHANGE_WEIGHT = 1.0  # for giving up a surer reading
WORD_GAINED = 0.3  # for running over a space into another word
MOVE = 0.02
EVIDENCE_WEIGHT = 1.5  # on the log-odds of `p_box`, for each unit of evidence up to 1.5: three sure letters
BOX_PRIOR = -3.4
TRUSTED_STAYS = 0.3
SURE = 0.7


def _edge_offsets(quad: Quad, other: Quad) -> list[float]:
    """How far each edge of `quad` lies outside that of `other`, in heights: left, right, top, bottom."""
    (ax, ay), (bx, by), (cx, cy), (dx, dy) = other.tolist()
    ux, uy = bx + cx - ax - dx, by + cy - ay - dy
    scale = 0.5 / math.hypot(ux, uy) / size(other)[1]
    a, b, c, d = ((x * ux + y * uy, y * ux - x * uy) for x, y in (quad - other).tolist())
    return [math.asinh(3 * scale * v) for v in (-a[0] - d[0], b[0] + c[0], -a[1] - b[1], c[1] + d[1])]


def features(subject: BoxState) -> list[list[float]]:
    """A row for each candidate. Readings enter as calibrated figures, so that any recognizer can supply them."""
    episode, expected = subject.episode, max(len(c.reading.text) for c in subject.candidates)
    assert episode is not None
    most = max(c.reading.evidence for c in subject.candidates)
    surest = max(c.reading.probability for c in subject.candidates)
    texts = [plain(c.reading.text) for c in subject.candidates]
    agent = [
        episode.first[0] / 4,
        episode.last[0] / 4,
        episode.first[2],
        episode.last[2],
        10 * episode.value,
        len(episode.path) / 4,
    ]
    rows = []
    for candidate, text in zip(subject.candidates, texts, strict=True):
        reading, (length, height) = candidate.reading, size(candidate.quad)
        letters = max(len(reading.text), 1)
        own = [logit(reading.probability) / 4, reading.probability - surest, logit(reading.confidence()) / 4]
        own += [reading.confidence(expected), math.asinh(reading.evidence - most), math.log1p(len(text))]
        own += [reading.text.count(FOREIGN) / letters, min(reading.text.count(" "), 2), float(texts.count(text) > 1)]
        shape = [
            math.log(min(length / height, 12)),
            math.log(length / height / letters),
            float(candidate is subject.origin),
        ]
        offsets = _edge_offsets(candidate.quad, subject.origin.quad) + _edge_offsets(candidate.quad, subject.path[-1])
        rows.append([*agent, *own, *shape, *offsets, float(len(texts) == 1)])
    return rows


def select(engine: Engine, subjects: list[BoxState]) -> None:
    """Sets each candidate's `p_box` and `utility`."""
    if not subjects:
        return
    table: Array = np.array([row for subject in subjects for row in features(subject)], np.float32)
    rows = iter(engine.run("selector", features=table)[0].tolist())
    for subject in subjects:
        for candidate in subject.candidates:
            good, overlap, readable = next(rows)
            candidate.p_box = logistic(
                good + BOX_PRIOR + EVIDENCE_WEIGHT * min(max(candidate.reading.evidence, 0), 1.5)
            )
            candidate.utility = logistic(overlap) + READABLE_WEIGHT * logistic(readable)
            candidate.utility += (_by_trusted_text if subject.trusted else _by_readings)(subject, candidate)


def _by_readings(subject: BoxState, candidate: Candidate) -> float:
    new, old = candidate.reading, subject.origin.reading
    worth = READING_WEIGHT * new.probability + MOVE * (candidate is not subject.origin)
    if old.probability > SURE and plain(new.text) != plain(old.text):
        worth -= CHANGE_WEIGHT * max(old.probability - new.probability, 0)
        worth -= WORD_GAINED * old.probability * (new.text.count(" ") > old.text.count(" "))
    return worth


def _by_trusted_text(subject: BoxState, candidate: Candidate) -> float:
    """A person's box moves only to where their text is read exactly, and better than it was."""
    exact = plain(candidate.reading.text) == plain(subject.text)
    stays = candidate is subject.origin
    return 4 + 2 * candidate.reading.probability + TRUSTED_STAYS * stays if exact else 2 * stays
