"""The learnt choice among a box's candidates, the input among them."""

import math
from dataclasses import replace

import numpy as np

from boxadjuster.imaging.arrays import Array, Quad
from boxadjuster.imaging.geometry import size
from boxadjuster.models.alphabet import FOREIGN
from boxadjuster.models.recognizer import logistic, logit, plain
from boxadjuster.refinement.scoring import p_box_of
from boxadjuster.refinement.state import BoxState, Candidate
from boxadjuster.refinement.toolkit import Toolkit
from boxadjuster.refinement.tuning import Tuning

FEATURES = 27


def _edge_offsets(quad: Quad, other: Quad) -> list[float]:
    """How far each edge of `quad` lies outside that of `other`, in heights: left, right, top, bottom."""
    (ax, ay), (bx, by), (cx, cy), (dx, dy) = other.tolist()
    ux, uy = bx + cx - ax - dx, by + cy - ay - dy
    scale = 0.5 / math.hypot(ux, uy) / size(other)[1]
    a, b, c, d = ((x * ux + y * uy, y * ux - x * uy) for x, y in (quad - other).tolist())
    return [math.asinh(3 * scale * v) for v in (-a[0] - d[0], b[0] + c[0], -a[1] - b[1], c[1] + d[1])]


def features(box: BoxState) -> list[list[float]]:
    """A row for each candidate. Readings enter as calibrated figures, so that any recognizer can supply them."""
    episode, expected = box.episode, max(len(c.reading.text) for c in box.candidates)
    assert episode is not None
    most = max(c.reading.evidence for c in box.candidates)
    surest = max(c.reading.probability for c in box.candidates)
    texts = [plain(c.reading.text) for c in box.candidates]
    agent = [
        episode.first.on_text_logit / 4,
        episode.last.on_text_logit / 4,
        episode.first.overlap_logit,
        episode.last.overlap_logit,
        10 * episode.value,
        len(episode.path) / 4,
    ]
    rows = []
    for candidate, text in zip(box.candidates, texts, strict=True):
        reading, (length, height) = candidate.reading, size(candidate.quad)
        letters = max(len(reading.text), 1)
        own = [logit(reading.probability) / 4, reading.probability - surest, logit(reading.confidence()) / 4]
        own += [reading.confidence(expected), math.asinh(reading.evidence - most), math.log1p(len(text))]
        own += [reading.text.count(FOREIGN) / letters, min(reading.text.count(" "), 2), float(texts.count(text) > 1)]
        shape = [
            math.log(min(length / height, 12)),
            math.log(length / height / letters),
            float(candidate is box.origin),
        ]
        offsets = _edge_offsets(candidate.quad, box.origin.quad) + _edge_offsets(candidate.quad, box.path[-1])
        rows.append([*agent, *own, *shape, *offsets, float(len(texts) == 1)])
    return rows


def select(kit: Toolkit, boxes: list[BoxState]) -> list[BoxState]:
    """Gives each candidate its `p_box` and `utility`."""
    if not boxes:
        return []
    table: Array = np.array([row for box in boxes for row in features(box)], np.float32)
    rows, tuning = iter(kit.engine.run("selector", features=table)[0].tolist()), kit.tuning

    def ranked(box: BoxState, candidate: Candidate) -> Candidate:
        good, overlap, readable = next(rows)
        utility = logistic(overlap) + tuning.readable_weight * logistic(readable)
        utility += (_by_trusted_text if box.trusted else _by_readings)(tuning, box, candidate)
        return candidate._replace(p_box=p_box_of(tuning, good, candidate.reading), utility=utility)

    return [replace(box, candidates=tuple(ranked(box, candidate) for candidate in box.candidates)) for box in boxes]


def _by_readings(tuning: Tuning, box: BoxState, candidate: Candidate) -> float:
    new, old = candidate.reading, box.origin.reading
    worth = tuning.reading_weight * new.probability + tuning.move * (candidate is not box.origin)
    if old.probability > tuning.sure and plain(new.text) != plain(old.text):
        worth -= tuning.change_weight * max(old.probability - new.probability, 0)
        worth -= tuning.word_gained * old.probability * (new.text.count(" ") > old.text.count(" "))
    return worth


def _by_trusted_text(tuning: Tuning, box: BoxState, candidate: Candidate) -> float:
    """A person's box moves only to where their text is read exactly, and better than it was."""
    stays = candidate is box.origin
    if plain(candidate.reading.text) != plain(box.text):
        return tuning.trusted_stays * stays
    read_well = tuning.trusted_reading_weight * candidate.reading.probability
    return tuning.trusted_exact + read_well + tuning.trusted_exact_stays * stays
