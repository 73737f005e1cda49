"""Splits a box over several words, or over two lines."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher
from itertools import islice, pairwise
from typing import Literal, TypeAlias

import cv2
import numpy as np

from boxadjuster.imaging.arrays import Quad
from boxadjuster.imaging.geometry import (
    end_moves,
    is_sound,
    part,
    share_along,
    share_of_crop,
    shared_area,
    size,
    turned,
)
from boxadjuster.imaging.views import crops
from boxadjuster.models.alphabet import FOLD, FOREIGN
from boxadjuster.models.readings import Reading
from boxadjuster.refinement.state import BoxState, Candidate, Claim
from boxadjuster.refinement.toolkit import Toolkit

Move: TypeAlias = Callable[[list[BoxState]], list[BoxState]]
_LEFT_BEHIND = 0.7  # of a line's height: room for another
_ROOM = 0.55  # the same, on one side
_TWO_LINES = 14  # pixels, at the least
_A_LINE = 0.7  # of evidence
_BLANK = 0.15  # of the strokes in the chosen box
_SURE_MARK = 0.9


def remade(
    box: BoxState, quad: Quad, claim: Claim, how: Literal["split", "joined"], cut_at_spaces: float = 1
) -> BoxState:
    before, candidates = box.before or box.origin.reading, (Candidate(quad),)
    return box._replace(
        claim=claim, candidates=candidates, chosen=0, made_by=how, before=before, cut_at_spaces=cut_at_spaces
    )


def cover_both_lines(boxes: list[BoxState], move: Move, may_split: bool) -> list[BoxState]:
    """A box over two lines shrinks to one of them. Each then gets a box, or else the move is taken back."""
    bands = ((box, _bands(box)) for box in boxes if box.chosen)
    probes = {box: [remade(box, band, box.claim, "split") for band in own] for box, own in bands if own}
    moved = iter(move([probe for group in probes.values() for probe in group]))
    results = []
    for box in boxes:
        lines = _lines(box, list(islice(moved, len(probes[box])))) if box in probes else []
        if len(lines) < 2:
            results.append(box)
        elif not may_split or box.claim.trusted:  # no reading is one of two lines
            results.append(box._replace(candidates=(Candidate(box.origin.quad, Reading()),), chosen=0))
        else:
            shares = _shares(box.claim, [line.best.reading.text for line in lines])
            results += [line._replace(claim=claim, made_by="split") for line, claim in zip(lines, shares, strict=True)]
    return results


def _bands(box: BoxState) -> list[Quad]:
    """The input's upper and lower half, if the chosen box leaves room for a line there, and it is not blank."""
    height = size(box.origin.quad)[1]
    if height < _TWO_LINES or height < (1 + _LEFT_BEHIND) * size(box.best.quad)[1]:
        return []
    column, is_a_line = turned(box.origin.quad, 1), box.best.reading.evidence > _A_LINE
    top, bottom = share_along(column, turned(box.best.quad, 1))
    rooms = {(0, 0.5): top, (0.5, 1): 1 - bottom}
    # A box that reads as no line may lie across both.
    spans = (span for span, room in rooms.items() if not is_a_line or room > _ROOM * (bottom - top))
    halves = (turned(part(column, *span), -1) for span in spans)
    held = 0.7 * cv2.contourArea(box.best.quad)
    free = [h for h in halves if is_sound(h) and shared_area(h, box.best.quad) < held and box.rectified.allows(h)]
    if not free:
        return []
    views = crops([(box.rectified.grey, quad) for quad in (box.best.quad, *free)], 12, 48)
    own, *strokes = np.median(np.abs(np.diff(views.astype(np.int16))).mean(2), 1).tolist()
    return [half for half, found in zip(free, strokes, strict=True) if found > _BLANK * own]


def _lines(box: BoxState, probes: list[BoxState]) -> list[BoxState]:
    """From the top, those that read as text, lie within the input, and keep clear of one another."""
    lines: list[BoxState] = []
    for line in sorted([box, *probes], key=lambda line: -line.best.reading.evidence):
        quad, area = line.best.quad, cv2.contourArea(line.best.quad)
        apart = all(shared_area(quad, other.best.quad) < 0.35 * area for other in lines)
        if line.best.reading.evidence > _A_LINE and apart and shared_area(quad, box.origin.quad) > 0.7 * area:
            lines.append(line)
    down = box.origin.quad[3] - box.origin.quad[0]
    return sorted(lines, key=lambda line: float(line.best.quad.sum(0) @ down))


def split_words(kit: Toolkit, boxes: list[BoxState], move: Move) -> list[BoxState]:
    groups = [_pieces(kit, box) if " " in box.best.reading.text else [] for box in boxes]
    moved = map(_held_back, move([piece for group in groups for piece in group]))
    return [
        piece for box, group in zip(boxes, groups, strict=True) for piece in list(islice(moved, len(group))) or [box]
    ]


def _words(reading: Reading, least: float) -> list[re.Match[str]]:
    """Split at the spaces with at least this confidence. A run of one-letter words is one word, set wide apart."""
    text = "".join("_" if c == " " and p < least else c for c, p in zip(reading.text, reading.confidences, strict=True))
    words = re.finditer(r"\w(?: \w(?!\S)){2,}|\S+", text)
    return [
        w
        for w in words
        if re.search(rf"[^\W_]|{FOREIGN}", w[0]) or min(reading.confidences[w.start() : w.end()]) > _SURE_MARK
    ]


def _pieces(kit: Toolkit, box: BoxState) -> list[BoxState]:
    """A text that the recognizer cannot spell may run from right to left, so it cannot be shared out."""
    (whole, reading), texts = box.best, box.claim.texts
    unspellable = not all(kit.recognizer.can_spell(re.sub(r"[\W_]", "", text)) for text in texts)
    if box.claim.trusted or unspellable or reading.confidence() < kit.tuning.split_from:
        return []
    given_as_one = bool(texts) and all(len(text.split()) == 1 for text in texts)
    words, at = _words(reading, kit.tuning.split_given_from if given_as_one else 0.5), reading.positions
    if len(words) < 2 or reading.text.count(FOREIGN) >= len(words):
        return []
    spaces = [(a.end(), b.start() - 1) for a, b in pairwise(words)]  # those around what lies between words
    starts, stops = [0, *(at[start] for _, start in spaces)], [*(at[stop] for stop, _ in spaces), 1]
    quads = [part(whole, *(share_of_crop(whole, x) for x in span)) for span in zip(starts, stops, strict=True)]
    if not is_sound(np.array(quads)).all() or not all(map(box.rectified.allows, quads)):
        return []
    sure = [1, *(reading.confidences[space] * (0.8 if given_as_one else 1) for space, _ in spaces), 1]
    claims = _shares(box.claim, [word[0] for word in words])
    return [
        remade(box, quad, claim, "split", min(ends))
        for quad, claim, ends in zip(quads, claims, pairwise(sure), strict=True)
    ]


def _shares(claim: Claim, readings: list[str]) -> list[Claim]:
    """The claim for each part of a box that read so: each given text is cut where it lines up with the cuts."""
    shared = zip(*(_cut(text, readings) for text in claim.texts), strict=True) if claim.texts else [()] * len(readings)
    return [claim._replace(texts=tuple(filter(None, texts))) for texts in shared]


def _cut(text: str, readings: list[str]) -> list[str]:
    if len(words := text.split()) == len(readings):
        return words
    looks = "".join(c.translate(FOLD)[0].lower()[0] for c in text)
    matcher, places = SequenceMatcher(None, " ".join(readings).lower(), looks, autojunk=False), []
    for _, start, stop, given_start, given_stop in matcher.get_opcodes():
        places += [given_start + (i - start) * (given_stop - given_start) // (stop - start) for i in range(start, stop)]
    cuts = [places[end - 1] for end in np.cumsum([len(reading) + 1 for reading in readings[:-1]])]
    return [text[start:stop].strip() for start, stop in pairwise([0, *cuts, len(text)])]


def _held_back(piece: BoxState) -> BoxState:
    """A piece that grew back over its neighbour would be the merged box again."""
    held = tuple(c for c in piece.candidates if max(end_moves(piece.origin.quad, c.quad)) < 0.5)
    if len(held) == len(piece.candidates):
        return piece
    chosen = next((index for index, candidate in enumerate(held) if candidate is piece.best), len(held) - 1)
    return piece._replace(candidates=held, chosen=chosen, path=(*piece.path[:-1], held[chosen].quad))
