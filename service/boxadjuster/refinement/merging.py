"""Makes one box of those that several spotters, or one spotter twice, drew on the same word."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

from boxadjuster.imaging.geometry import iou, shared_area, sizes
from boxadjuster.refinement.state import UNREAD, BoxState, Claim

_PAGES_APART = 2**19  # pixels: no box reaches this far
_SAME_WORD = 0.6  # an IoU: under it, one box is on a part of the other's text


def by_page(boxes: Sequence[BoxState]) -> list[list[BoxState]]:
    groups = defaultdict(list)
    for box in boxes:
        groups[box.page].append(box)
    return list(groups.values())


def neighbours(group: list[BoxState], reach: float, gone: set[BoxState]) -> Iterator[tuple[BoxState, BoxState]]:
    """The pairs on one image whose bounds, grown by `reach` heights, meet: the earlier first. `gone` may grow."""
    import shapely

    if len(group) > 1:
        quads, apart = np.array([box.best.quad for box in group]), [[_PAGES_APART * box.page] for box in group]
        margin = reach * sizes(quads).min(1, keepdims=True)
        areas = shapely.box(*(np.c_[quads.min(1) - margin, quads.max(1) + margin] + apart).T)
        tree, step = shapely.STRtree(areas), max(2**18 // len(group), 1)  # a heap of boxes has a square of pairs
        for start in range(0, len(group), step):
            asking = np.array([i for i in range(start, min(start + step, len(group))) if group[i] not in gone], int)
            earlier, later = tree.query(areas[asking])
            pairs = np.c_[asking[earlier], later][asking[earlier] < later]
            for a, b in sorted(pairs.tolist()):
                if group[a] not in gone and group[b] not in gone:
                    yield group[a], group[b]


def absorb(ranked: list[BoxState], absorbs: Callable[[BoxState, BoxState], bool]) -> dict[BoxState, BoxState]:
    """Each box that stays, and the same with the claims of the later ones that it absorbs."""
    gone, absorbed = set[BoxState](), defaultdict[BoxState, list[BoxState]](list)
    for better, worse in neighbours(ranked, -0.1, gone):
        if absorbs(better, worse):
            gone.add(worse)
            absorbed[better].append(worse)
    return {box: _absorbing(box, absorbed[box]) if box in absorbed else box for box in ranked if box not in gone}


def covers(box: BoxState, other: BoxState, share: float) -> bool:
    return shared_area(box.best.quad, other.best.quad) > share * cv2.contourArea(other.best.quad)


def together(claims: Sequence[Claim], texts: tuple[str, ...]) -> Claim:
    scores, seen = (
        [value for value in values if value is not None]
        for values in zip(*((c.score, c.finder_score) for c in claims), strict=True)
    )
    sources = tuple(sorted({source for claim in claims for source in claim.sources}))
    spotters = frozenset().union(*(claim.spotters for claim in claims))
    return Claim(sources, texts, claims[0].trusted, max(scores, default=None), spotters, max(seen, default=None))


def _absorbing(box: BoxState, others: list[BoxState]) -> BoxState:
    """Only a box on the same word has a text for it, and each spotter has one say."""
    texts, heard = box.claim.texts, box.claim.spotters if box.claim.texts else frozenset()
    for other in others:
        if (
            other.claim.texts
            and not box.claim.trusted
            and heard.isdisjoint(other.claim.spotters)
            and iou(box.best.quad, other.best.quad) > _SAME_WORD
        ):
            texts, heard = texts + other.claim.texts, heard | other.claim.spotters
    first = min((box, *others), key=lambda each: each.claim.sources[:1] or (math.inf,))
    claim = together([box.claim, *(other.claim for other in others)], texts)
    return box._replace(
        claim=claim, before=first.before or (None if first.origin.reading is UNREAD else first.origin.reading)
    )


def merge_spotters(boxes: list[BoxState], by_word: bool) -> list[BoxState]:
    """Before any work is spent on them. Boxes that differ more are refined apart, and then meet as duplicates.

    Where the unit is not known, the first spotter's boxes stand, and take in all that lies on them.
    """
    merged: dict[BoxState, BoxState] = {}
    for group in by_page([box for box in boxes if not box.rectified.ribbon]):
        first = group[0].claim.spotters

        def absorbs(box: BoxState, other: BoxState, first: frozenset[object] = first) -> bool:
            if (
                box.claim.spotters == other.claim.spotters
                or other.claim.trusted
                or (other.claim.spotters == first and not by_word)
            ):
                return False
            if by_word and not box.claim.trusted:
                return iou(box.best.quad, other.best.quad) > 0.7
            return covers(box, other, 0.5) or covers(other, box, 0.5)

        if any(box.claim.spotters != first for box in group):
            stays = absorb(sorted(group, key=lambda box: (not box.claim.trusted, box.claim.spotters != first)), absorbs)
            merged |= stays
        else:
            merged |= dict(zip(group, group, strict=True))
    return [merged.get(box, box) for box in boxes if box in merged or box.rectified.ribbon]
