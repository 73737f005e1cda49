"""`unit="word"`: splits merged words, removes duplicates and joins fragments."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, pairwise
from typing import Literal

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Quad
from boxadjuster.imaging.geometry import is_sound, part, share_along, share_of_crop, shared_area, size
from boxadjuster.models.alphabet import FOREIGN
from boxadjuster.models.recognizer import Reading, plain
from boxadjuster.refinement.state import BoxState, Candidate, reread
from boxadjuster.refinement.toolkit import Toolkit
from boxadjuster.refinement.tuning import Tuning

Move = Callable[[list[BoxState]], list[BoxState]]


def into_words(kit: Toolkit, boxes: list[BoxState], move: Move) -> list[BoxState]:
    """A person's boxes stay as they are, and curved ones are only split."""
    fixed, by_page = list[BoxState](), defaultdict[int, list[BoxState]](list)
    for box in _split(kit, boxes, move):
        (fixed if box.trusted or box.rectified.ribbon else by_page[box.page]).append(box)
    return fixed + _joined(kit, [_without_duplicates(kit.tuning, group) for group in by_page.values()], move)


def _words(reading: Reading) -> list[re.Match[str]]:
    """Letters set wide apart can read as one-letter words: a run of them is one word."""
    found = re.finditer(r"\S(?: \S(?!\S)){2,}|\S+", reading.text)
    return [word for word in found if plain(word[0])]


def _pieces(tuning: Tuning, box: BoxState) -> list[BoxState]:
    whole = box.best
    reading, words = whole.reading, _words(whole.reading)
    if box.trusted or len(words) < 2 or reading.confidence() < tuning.split_from or reading.text.count(FOREIGN) > 2:
        return []
    at = reading.positions
    edges = [(at[a.end()], at[b.start() - 1]) for a, b in pairwise(words)]  # the spaces around what lies between words
    starts, stops = [0, *(start for _, start in edges)], [*(stop for stop, _ in edges), 1]
    quads = [
        part(whole.quad, *(share_of_crop(whole.quad, x) for x in span)) for span in zip(starts, stops, strict=True)
    ]
    hints = [hint for hint in box.text.split() if plain(hint)]
    hints = hints if len(hints) == len(words) else [w[0] if plain(w[0]) in plain(box.text) else "" for w in words]
    if not all(is_sound(quad) and box.rectified.allows(quad) for quad in quads):
        return []
    return [_remade(box, quad, hint, "split") for quad, hint in zip(quads, hints, strict=True)]


def _remade(box: BoxState, quad: Quad, text: str, how: Literal["split", "joined"]) -> BoxState:
    return replace(box, candidates=(Candidate(quad),), text=text, made_by=how, before=box.before or box.origin.reading)


def _held_back(piece: BoxState) -> BoxState:
    """A piece that grew back over its neighbour would be the merged box again."""
    length, height = size(piece.origin.quad)
    spans = [share_along(piece.origin.quad, candidate.quad) for candidate in piece.candidates]
    held = [max(-start, stop - 1) * length < 0.5 * height for start, stop in spans]
    return replace(piece, candidates=tuple(c for c, stays in zip(piece.candidates, held, strict=True) if stays))


def _split(kit: Toolkit, boxes: list[BoxState], move: Move) -> list[BoxState]:
    groups = [_pieces(kit.tuning, box) for box in boxes]
    moved = map(_held_back, move(reread(kit.recognizer, [piece for group in groups for piece in group])))
    return [
        piece for box, group in zip(boxes, groups, strict=True) for piece in list(islice(moved, len(group))) or [box]
    ]


def _neighbours(tuning: Tuning, group: list[BoxState], gone: set[BoxState]) -> Iterator[tuple[BoxState, BoxState]]:
    """The pairs of boxes that are near each other, each once, the earlier box first. `gone` may grow meanwhile."""
    import shapely

    if len(group) > 1:
        quads = np.stack([box.best.quad for box in group])
        reach = np.array([[tuning.join_gap * size(quad)[1]] for quad in quads])
        areas = shapely.box(*np.c_[quads.min(1) - reach, quads.max(1) + reach].T)
        tree = shapely.STRtree(areas)
        for index, (box, area) in enumerate(zip(group, areas, strict=True)):
            if box not in gone:
                near = (group[other] for other in sorted(tree.query(area)) if index < other)
                yield from ((box, other) for other in near if other not in gone)


def _without_duplicates(tuning: Tuning, group: list[BoxState]) -> list[BoxState]:
    ranked = sorted(group, key=lambda box: box.best.p_box + 0.1 * box.best.reading.evidence, reverse=True)
    gone, absorbed = set[BoxState](), defaultdict[BoxState, list[BoxState]](list)
    for better, worse in _neighbours(tuning, ranked, gone):
        if shared_area(better.best.quad, worse.best.quad) > tuning.duplicate * cv2.contourArea(worse.best.quad):
            gone.add(worse)
            absorbed[better].append(worse)
    return [_absorbing(box, absorbed[box]) if box in absorbed else box for box in group if box not in gone]


def _absorbing(box: BoxState, others: list[BoxState]) -> BoxState:
    sources = tuple(sorted({source for each in (box, *others) for source in each.sources}))
    return replace(box, sources=sources, text=next((each.text for each in (box, *others) if each.text), ""))


def _union(tuning: Tuning, a: BoxState, b: BoxState) -> BoxState | None:
    """One box over two that continue each other on a line."""
    if sum(share_along(a.best.quad, b.best.quad)) < 1:
        a, b = b, a
    left, right = a.best.quad, b.best.quad
    (length, height), (start, stop) = size(left), share_along(left, right)
    aligned = stop > 1 and start > 0 and shared_area(part(left, start, stop), right) > 0.6 * cv2.contourArea(right)
    if not aligned or (start - 1) * length > tuning.join_gap * height or not 0.7 < size(right)[1] / height < 1.4:
        return None
    quad = np.stack([left[0], right[1], right[2], left[3]])
    if not is_sound(quad, like=left) or (a.made_by and a.sources == b.sources):
        return None
    joined = _remade(a, quad, a.text + b.text if a.text and b.text else "", "joined")
    return replace(joined, sources=tuple(sorted({*a.sources, *b.sources})))


def _joined(kit: Toolkit, groups: list[list[BoxState]], move: Move) -> list[BoxState]:
    near = (pair for group in groups for pair in _neighbours(kit.tuning, group, set()))
    pairs = {pair: union for pair in near if (union := _union(kit.tuning, *pair))}
    trials = zip(pairs, reread(kit.recognizer, list(pairs.values())), strict=True)
    used, joined = set[BoxState](), []
    for (a, b), union in sorted(trials, key=lambda trial: -trial[1].origin.reading.probability):
        reading = union.origin.reading
        surer = reading.probability > max(0.5, a.best.reading.probability * b.best.reading.probability)
        if surer and " " not in reading.text and not used & {a, b}:
            used |= {a, b}
            joined.append(union)
    return [box for group in groups for box in group if box not in used] + move(joined)
