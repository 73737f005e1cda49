"""`unit="word"`: splits merged words, joins fragments and removes duplicates."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Quad
from boxadjuster.imaging.geometry import is_sound, part, share_along, share_of_crop, shared_area, size
from boxadjuster.models.alphabet import FOREIGN
from boxadjuster.models.recognizer import Reading, plain
from boxadjuster.refinement.state import BoxState, Candidate

Refine = Callable[[list[BoxState]], None]
Read = Callable[[list[tuple[BoxState, Candidate]]], None]
SPLIT_FROM = 0.6  # the confidence from which a reading's spaces are believed
DUPLICATE = 0.6  # of the smaller box's area
JOIN_GAP = 0.25  # heights


def into_words(subjects: list[BoxState], refine: Refine, read: Read) -> list[BoxState]:
    """A person's boxes stay as they are, and curved ones are only split."""
    by_picture = defaultdict(list)
    split = _split(subjects, refine, read)
    free = {s for s in split if not s.trusted and not s.surface.ribbon}
    for subject in filter(free.__contains__, split):
        by_picture[id(subject.surface.picture)].append(subject)
    groups = [_without_duplicates(group) for group in by_picture.values()]
    return [s for s in split if s not in free] + _joined(groups, refine, read)


def _words(reading: Reading) -> list[re.Match[str]]:
    """Letters set wide apart can read as one-letter words: a run of them is one word."""
    found = re.finditer(r"\S(?: \S(?!\S)){2,}|\S+", reading.text)
    return [word for word in found if plain(word[0])]


def _pieces(subject: BoxState) -> list[BoxState]:
    whole = subject.best
    reading, words = whole.reading, _words(whole.reading)
    if subject.trusted or len(words) < 2 or reading.confidence() < SPLIT_FROM or reading.text.count(FOREIGN) > 2:
        return []
    at = reading.positions
    edges = [(at[a.end()], at[b.start() - 1]) for a, b in pairwise(words)]  # the spaces around what lies between words
    starts, stops = [0, *(start for _, start in edges)], [*(stop for stop, _ in edges), 1]
    quads = [
        part(whole.quad, *(share_of_crop(whole.quad, x) for x in span)) for span in zip(starts, stops, strict=True)
    ]
    hints = [hint for hint in subject.text.split() if plain(hint)]
    hints = hints if len(hints) == len(words) else [w[0] if plain(w[0]) in plain(subject.text) else "" for w in words]
    if not all(is_sound(quad) and subject.surface.allows(quad) for quad in quads):
        return []
    return [_remade(subject, quad, hint, "split") for quad, hint in zip(quads, hints, strict=True)]


def _remade(subject: BoxState, quad: Quad, text: str, how: str) -> BoxState:
    before = subject.before or subject.origin.reading
    return replace(subject, candidates=[Candidate(quad)], text=text, made_by=how, before=before)


def _split(subjects: list[BoxState], refine: Refine, read: Read) -> list[BoxState]:
    pieces = {subject: _pieces(subject) for subject in subjects}
    new = [piece for group in pieces.values() for piece in group]
    read([(piece, piece.origin) for piece in new])
    refine(new)
    for piece in new:  # one that grew back over its neighbour is the merged box again
        length, height = size(piece.origin.quad)
        spans = [share_along(piece.origin.quad, candidate.quad) for candidate in piece.candidates]
        held = [max(-start, stop - 1) * length < 0.5 * height for start, stop in spans]
        piece.candidates = [candidate for candidate, stays in zip(piece.candidates, held, strict=True) if stays]
    return [piece for subject, group in pieces.items() for piece in group or [subject]]


def _neighbours(group: list[BoxState]) -> Iterator[tuple[BoxState, BoxState]]:
    """The pairs of boxes that are near each other, each once, the earlier box first."""
    import shapely

    if len(group) > 1:
        quads = np.stack([subject.best.quad for subject in group])
        reach = np.array([[JOIN_GAP * size(quad)[1]] for quad in quads])
        boxes = shapely.box(*np.c_[quads.min(1) - reach, quads.max(1) + reach].T)
        tree = shapely.STRtree(boxes)
        for index, (subject, box) in enumerate(zip(group, boxes, strict=True)):
            if subject.sources:  # not absorbed while we went
                yield from ((subject, group[other]) for other in sorted(tree.query(box)) if index < other)


def _without_duplicates(group: list[BoxState]) -> list[BoxState]:
    def worth(subject: BoxState) -> float:
        return subject.best.p_box + 0.1 * subject.best.reading.evidence

    ranked = sorted(group, key=worth, reverse=True)
    for better, worse in _neighbours(ranked):
        a, b = better.best.quad, worse.best.quad
        if worse.sources and shared_area(a, b) > DUPLICATE * cv2.contourArea(b):
            better.sources, worse.sources = sorted({*better.sources, *worse.sources}), []
            better.text = better.text or worse.text
    return [subject for subject in group if subject.sources]


def _union(a: BoxState, b: BoxState) -> BoxState | None:
    """One box over two that continue each other on a line."""
    if sum(share_along(a.best.quad, b.best.quad)) < 1:
        a, b = b, a
    left, right = a.best.quad, b.best.quad
    (length, height), (start, stop) = size(left), share_along(left, right)
    aligned = stop > 1 and start > 0 and shared_area(part(left, start, stop), right) > 0.6 * cv2.contourArea(right)
    if not aligned or (start - 1) * length > JOIN_GAP * height or not 0.7 < size(right)[1] / height < 1.4:
        return None
    quad = np.stack([left[0], right[1], right[2], left[3]])
    if not is_sound(quad, like=left) or (a.made_by and a.sources == b.sources):
        return None
    joined = _remade(a, quad, a.text + b.text if a.text and b.text else "", "joined")
    joined.sources = sorted({*a.sources, *b.sources})
    return joined


def _joined(groups: list[list[BoxState]], refine: Refine, read: Read) -> list[BoxState]:
    subjects = [subject for group in groups for subject in group]
    trials = [(a, b, union) for group in groups for a, b in _neighbours(group) if (union := _union(a, b))]
    read([(union, union.origin) for _, _, union in trials])
    used, joined = set[BoxState](), []
    for a, b, union in sorted(trials, key=lambda trial: -trial[2].origin.reading.probability):
        reading = union.origin.reading
        surer = reading.probability > max(0.5, a.best.reading.probability * b.best.reading.probability)
        if surer and " " not in reading.text and not used & {a, b}:
            used |= {a, b}
            joined.append(union)
    refine(joined)
    return [subject for subject in subjects if subject not in used] + joined
