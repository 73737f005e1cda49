"""The refinement loop, over the boxes of several images at once. It knows neither the engines nor the API."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TypeAlias

from boxadjuster import __version__
from boxadjuster.imaging import Picture
from boxadjuster.imaging.rectified import rectify_all
from boxadjuster.models.alphabet import folded
from boxadjuster.models.engines import Engine
from boxadjuster.refinement.context import contexts
from boxadjuster.refinement.describe import describe, in_order, untouched
from boxadjuster.refinement.finding import add_found
from boxadjuster.refinement.merging import merge_spotters
from boxadjuster.refinement.orientation import turn_tall_boxes
from boxadjuster.refinement.policies import boxdqn, grid, paper, rlst
from boxadjuster.refinement.scoring import score_boxes
from boxadjuster.refinement.splitting import Move, cover_both_lines, split_words
from boxadjuster.refinement.state import BoxState, Candidate, Claim, read, updated
from boxadjuster.refinement.texts import weigh_texts
from boxadjuster.refinement.toolkit import Toolkit
from boxadjuster.refinement.verdicts import decide
from boxadjuster.refinement.words import into_words
from boxadjuster_client import Box, Options, RefinedBox, Result
from boxadjuster_client.schemas import IGNORE

Pages: TypeAlias = Sequence[tuple[Picture, Sequence[Box]]]

_POLICIES = {"boxdqn": boxdqn.refine, "paper": paper.refine, "rlst": rlst.refine, "grid": grid.refine}
_STRIP_PIXELS_AT_ONCE = 2**25


class RefinementLoop:
    """Safe to share between threads."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.kit = engine, Toolkit.of(engine)
        models = hashlib.sha256(f"{engine.version}{self.kit.tuning.model_dump_json()}".encode())
        self.version = f"{__version__}+{models.hexdigest()[:12]}"
        self.reader = max(self.kit.added or [self.kit.recognizer], key=lambda recognizer: len(recognizer.characters))

    def refine(self, pages: Pages, options: Options) -> list[Result]:
        boxes, finished = self.settle(pages, options)
        around = contexts(boxes)
        scores = score_boxes(self.kit.tuning, boxes, around, _spotters(pages))
        legibility = [context.legibility for context in around]
        for box, score, texts in zip(boxes, scores, weigh_texts(self.kit, boxes, legibility), strict=True):
            given = pages[box.page][1][box.claim.sources[0]] if box.claim.sources else None
            finished[box.page].append(describe(box, score, texts, given, options))
        return [self._result(picture, done, options) for (picture, _), done in zip(pages, finished, strict=True)]

    def settle(self, pages: Pages, options: Options) -> tuple[list[BoxState], list[list[RefinedBox]]]:
        """Every box in its last place with all its readings, and for each page the boxes that come back as they are."""
        kit, by_word = self.kit, options.unit == "word"
        move = partial(_POLICIES[options.policy], kit)
        boxes, passed = [], []
        for page, (picture, given) in enumerate(pages):
            states, as_they_are = _prepare(page, picture, given, options)
            boxes += add_found(self.engine, page, picture, states, as_they_are) if options.find else states
            passed.append(as_they_are)
        boxes = merge_spotters(boxes, by_word)
        boxes = [box for share in _shares(boxes) for box in self._fit(share, move, by_word)]
        if by_word:
            boxes = into_words(kit, boxes, move)
        return [box for share in _shares(boxes) for box in self._with_second_readings(share)], passed

    def _fit(self, boxes: list[BoxState], move: Move, by_word: bool) -> list[BoxState]:
        boxes = turn_tall_boxes(self.kit, boxes)
        boxes = move(boxes)
        boxes = cover_both_lines(boxes, move, by_word)
        return split_words(self.kit, boxes, move) if by_word else boxes

    def _with_second_readings(self, boxes: list[BoxState]) -> list[BoxState]:
        doubtful = [box for box in boxes if self._is_in_doubt(box)] if self.kit.added else []
        readings = zip(
            *(read(added, doubtful, ([box.best.quad] for box in doubtful)) for added in self.kit.added), strict=True
        )
        seconds = (
            tuple(zip(self.kit.added, (candidate.reading for (candidate,) in own), strict=True)) for own in readings
        )
        return updated(
            boxes, doubtful, (box._replace(second_readings=own) for box, own in zip(doubtful, seconds, strict=True))
        )

    def _is_in_doubt(self, box: BoxState) -> bool:
        reading, tuning = box.best.reading, self.kit.tuning
        if box.episode and box.episode.p_text < tuning.second_reading_from and reading.evidence < 1:
            return False
        return reading.probability < tuning.sure or any(folded(text) != reading.text for text in box.claim.texts)

    def _result(self, picture: Picture, boxes: list[RefinedBox], options: Options) -> Result:
        size = {"width": picture.width, "height": picture.height}
        return decide(Result(**size, model_version=self.version, quality=0, boxes=in_order(boxes)), options)


def _spotters(pages: Pages) -> list[int]:
    return [len({box.spotter for box in boxes}) for _, boxes in pages]


def _prepare(
    page: int, picture: Picture, boxes: Sequence[Box], options: Options
) -> tuple[list[BoxState], list[RefinedBox]]:
    """The boxes to refine, and those that come back as they are."""
    states, passed = [], []
    for index, (box, rectified) in enumerate(zip(boxes, rectify_all(picture, boxes), strict=True)):
        text = box.text if box.text and box.text.strip() else ""
        if text.strip() == IGNORE:
            passed.append(untouched(index, box, options))
        elif isinstance(rectified, str):
            passed.append(untouched(index, box, options, rectified))
        else:
            trusted = bool(text) and (box.text_mode or options.text) == "trusted"
            claim = Claim((index,), (text,) if text else (), trusted, box.score, frozenset([box.spotter]))
            states.append(BoxState(page, rectified, claim, (Candidate(rectified.quad),)))
    return states, passed


def _shares(boxes: list[BoxState]) -> Iterator[list[BoxState]]:
    """All the boxes, unless the straightened strips of curved ones would take much memory. Those are freed as we go."""
    start = held = own = 0
    for stop, box in enumerate(boxes, 1):
        held, own = held + box.rectified.strip_pixels, own + box.rectified.strip_pixels
        ends_page = stop == len(boxes) or boxes[stop].page != box.page
        # Only its own strips may divide an image's boxes, or its result would depend on the batch.
        if (held if ends_page else own) > _STRIP_PIXELS_AT_ONCE or stop == len(boxes):
            yield boxes[start:stop]
            for done in boxes[start:stop]:
                done.rectified.forget_strip()
            start, held, own = stop, 0, 0
        own *= not ends_page
