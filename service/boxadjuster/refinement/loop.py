"""The refinement loop, over the boxes of several images at once. It knows neither the engines nor the API."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from boxadjuster import __version__
from boxadjuster.imaging import Picture
from boxadjuster.imaging.rectified import UnusableBoxError, rectify
from boxadjuster.models.engines import Engine
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.refinement.describe import describe, in_order, untouched
from boxadjuster.refinement.orientation import turn_tall_boxes
from boxadjuster.refinement.policies import boxdqn, grid, paper, rlst
from boxadjuster.refinement.scoring import rank_by_confidence, score
from boxadjuster.refinement.selection import select
from boxadjuster.refinement.state import BoxState, Candidate, reread
from boxadjuster.refinement.toolkit import SHIPPED_RECOGNIZER, Toolkit
from boxadjuster.refinement.verdicts import decide
from boxadjuster.refinement.words import into_words
from boxadjuster_client import Box, Options, RefinedBox, Result
from boxadjuster_client.schemas import IGNORE

Pages: TypeAlias = Sequence[tuple[Picture, Sequence[Box]]]

# For each policy: how it moves boxes, and how it ranks candidates.
_POLICIES = {
    "boxdqn": (boxdqn.refine, select),
    "paper": (paper.refine, rank_by_confidence),
    "rlst": (rlst.refine, rank_by_confidence),
    "grid": (grid.refine, rank_by_confidence),
}


class RefinementLoop:
    """Safe to share between threads."""

    def __init__(self, engine: Engine) -> None:
        engine.card("selector")  # raises now, rather than in the first request
        self.engine, self.kit = engine, Toolkit.of(engine)
        models = hashlib.sha256(f"{engine.version}{self.kit.tuning.model_dump_json()}".encode())
        self.version = f"{__version__}+{models.hexdigest()[:12]}"
        names = sorted(name for name, card in engine.cards.items() if card.kind == "recognizer")
        self._added = [Recognizer(engine, name) for name in names if name != SHIPPED_RECOGNIZER]
        self.reader = max(self._added or [self.kit.recognizer], key=lambda recognizer: len(recognizer.characters))

    def refine(self, pages: Pages, options: Options) -> list[Result]:
        kit, (move, rank) = self.kit, _POLICIES[options.policy]
        boxes, finished = _prepare(pages, options)
        boxes = reread(kit.recognizer, boxes)
        boxes = turn_tall_boxes(kit, boxes)
        boxes = move(kit, boxes)
        if options.unit == "word":
            boxes = into_words(kit, boxes, partial(move, kit))
        if self._added:
            boxes = rank(kit, self._read_finalists(boxes))
        for box in boxes:
            given = pages[box.page][1][box.sources[0]]
            finished[box.page].append(describe(box, score(kit.tuning, self.reader, box), given, options))
        return [self._result(picture, done, options) for (picture, _), done in zip(pages, finished, strict=True)]

    def _read_finalists(self, boxes: list[BoxState]) -> list[BoxState]:
        """Added recognizers are slow, so they read only the input and its best rival. The surest reading stands."""
        finalists = [
            replace(box, candidates=(box.origin, *sorted(box.candidates[1:], key=lambda c: -c.utility)[:1]))
            for box in boxes
        ]

        def surest(*versions: BoxState) -> BoxState:
            rivals = zip(*(box.candidates for box in versions), strict=True)
            return replace(versions[0], candidates=tuple(max(r, key=lambda c: c.reading.probability) for r in rivals))

        return list(map(surest, *(reread(recognizer, finalists) for recognizer in self._added)))

    def _result(self, picture: Picture, boxes: list[RefinedBox], options: Options) -> Result:
        size = {"width": picture.width, "height": picture.height}
        return decide(Result(**size, model_version=self.version, quality=0, boxes=in_order(boxes)), options)


def _prepare(pages: Pages, options: Options) -> tuple[list[BoxState], list[list[RefinedBox]]]:
    """The boxes to refine, and for each page those that come back as they are."""
    states: list[BoxState] = []
    passed: list[list[RefinedBox]] = [[] for _ in pages]
    for page, (picture, boxes) in enumerate(pages):
        for index, box in enumerate(boxes):
            text = box.text if box.text and box.text.strip() else ""
            if text.strip() == IGNORE:
                passed[page].append(untouched(index, box, options))
                continue
            try:
                rectified = rectify(picture, box)
            except UnusableBoxError as error:
                passed[page].append(untouched(index, box, options, str(error)))
                continue
            trusted = bool(text) and (box.text_mode or options.text) == "trusted"
            states.append(BoxState(page, rectified, (index,), (Candidate(rectified.quad),), text, trusted, box.score))
    return states, passed
