"""`unit="word"`, after splitting: removes duplicates and joins fragments."""

import cv2
import numpy as np

from boxadjuster.imaging.geometry import is_sound, part, share_along, shared_area, size
from boxadjuster.models.readings import logistic
from boxadjuster.refinement.merging import absorb, covers, neighbours, together
from boxadjuster.refinement.splitting import Move, remade
from boxadjuster.refinement.state import BoxState, with_inputs_read
from boxadjuster.refinement.toolkit import Toolkit
from boxadjuster.refinement.tuning import Tuning

_TOUCHING = -0.2  # heights: boxes with their margins overlap by this much only where their letters touch


def into_words(kit: Toolkit, boxes: list[BoxState], move: Move) -> list[BoxState]:
    """A person's boxes stay as they are, and so do curved ones."""
    fixed = [box for box in boxes if box.claim.trusted or box.rectified.ribbon]
    free = [box for box in boxes if not box.claim.trusted and not box.rectified.ribbon]
    free = _without_duplicates(kit.tuning, free)
    return fixed + _joined(kit, free, move)


def _without_duplicates(tuning: Tuning, boxes: list[BoxState]) -> list[BoxState]:
    def worth(box: BoxState) -> float:
        """A sure reading of a whole word, on a box that the agent expects to fit."""
        reading, episode = box.best.reading, box.episode
        fit = logistic(episode.last.overlap_logit) * episode.p_text if episode else 0
        return fit + 0.6 * reading.probability + 0.2 * reading.evidence / (1 + reading.text.count(" "))

    def absorbs(better: BoxState, worse: BoxState) -> bool:
        unread = not worse.claim.sources and worse.best.reading.probability < tuning.legible
        if unread and better.best.reading.probability > tuning.sure and covers(worse, better, 0.8):
            return True  # in a shrunken copy, the finder takes a block of words for one
        return covers(better, worse, tuning.duplicate) or (covers(worse, better, 0.8) and covers(better, worse, 0.35))

    stays = absorb(sorted(boxes, key=worth, reverse=True), absorbs)
    return [stays[box] for box in boxes if box in stays]


def _union(tuning: Tuning, a: BoxState, b: BoxState) -> BoxState | None:
    """One box over two that continue each other on a line."""
    if max(a.best.reading.probability, b.best.reading.probability) < tuning.legible:
        return None
    start, stop = share_along(a.best.quad, b.best.quad)
    if start + stop < 1:
        a, b = b, a
        start, stop = share_along(a.best.quad, b.best.quad)
    (left, first), (right, second) = a.best, b.best
    length, height = size(left)
    widest = _TOUCHING if min(first.probability, second.probability) > 0.7 else tuning.join_gap
    if stop < 1 or start < 0 or (start - 1) * length > widest * height or not 0.7 < size(right)[1] / height < 1.4:
        return None
    if shared_area(part(left, start, stop), right) < 0.6 * cv2.contourArea(right) or not first.text + second.text:
        return None
    quad = np.array([left[0], right[1], right[2], left[3]])
    if not is_sound(quad, like=left) or (a.made_by and a.claim.sources == b.claim.sources):
        return None
    whole_texts = a.claim.texts and b.claim.texts and a.claim.spotters == b.claim.spotters
    texts = (a.claim.texts[0] + b.claim.texts[0],) if whole_texts else ()
    return remade(a, quad, together([a.claim, b.claim], texts), "joined")


def _joined(kit: Toolkit, boxes: list[BoxState], move: Move) -> list[BoxState]:
    near = neighbours(boxes, kit.tuning.join_gap / 2, set())
    pairs = {pair: union for pair in near if (union := _union(kit.tuning, *pair))}
    trials = zip(pairs, with_inputs_read(kit.recognizer, list(pairs.values())), strict=True)
    used, joined = set[BoxState](), []
    for (a, b), union in sorted(trials, key=lambda trial: -trial[1].origin.reading.probability):
        reading = union.origin.reading
        surer = reading.probability > max(0.4, a.best.reading.probability * b.best.reading.probability)
        if surer and " " not in reading.text and not used & {a, b}:
            used |= {a, b}
            joined.append(union)
    return [box for box in boxes if box not in used] + move(joined)
