"""The refinement loop, over the boxes of several images at once. It knows neither the engines nor the API."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from boxadjuster import __version__
from boxadjuster.imaging.decoding import Picture
from boxadjuster.imaging.rectified import UnusableBoxError, prepare
from boxadjuster.models.engines import Engine
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.refinement.describe import describe, untouched
from boxadjuster.refinement.orientation import turn_tall_boxes
from boxadjuster.refinement.policies import boxdqn, grid, paper, rlst
from boxadjuster.refinement.selection import select
from boxadjuster.refinement.state import BoxState, Candidate, read
from boxadjuster.refinement.verdicts import decide
from boxadjuster.refinement.words import into_words
from boxadjuster_client import Box, Options, RefinedBox, Result
from boxadjuster_client.schemas import IGNORE

SHIPPED_RECOGNIZER = "crnn"
# For each policy: how it moves boxes, and how it ranks candidates.
_POLICIES = {
    "boxdqn": (boxdqn.refine, select),
    "paper": (paper.refine, grid.rank_by_confidence),
    "rlst": (rlst.refine, grid.rank_by_confidence),
    "grid": (grid.refine, grid.rank_by_confidence),
}


class Refiner:
    """Safe to share between threads."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.version = engine, f"{__version__}+{engine.version}"
        for needed in ("boxdqn", "selector"):
            engine.card(needed)  # raises now, rather than in the first request
        self._screen = Recognizer(engine, SHIPPED_RECOGNIZER)
        names = sorted(name for name, card in engine.cards.items() if card.kind == "recognizer")
        self._added = [Recognizer(engine, name) for name in names if name != SHIPPED_RECOGNIZER]
        self.reader = max(self._added or [self._screen], key=lambda recognizer: len(recognizer.characters))

    def refine(self, pages: Sequence[tuple[Picture, Sequence[Box]]], options: Options) -> list[Result]:
        done: list[list[RefinedBox]] = [[] for _ in pages]
        subjects, page_of = [], {}
        for number, (picture, boxes) in enumerate(pages):
            page_of[id(picture)] = number
            for index, box in enumerate(boxes):
                made = _subject(picture, index, box, options)
                if isinstance(made, BoxState):
                    subjects.append(made)
                else:
                    done[number].append(made)

        move, rank = _POLICIES[options.policy]
        read(self._screen, [(subject, subject.origin) for subject in subjects])
        turn_tall_boxes(self._screen, subjects)
        move(self.engine, self._screen, subjects)
        if options.unit == "word":
            subjects = into_words(subjects, partial(move, self.engine, self._screen), partial(read, self._screen))
        if self._added:
            self._read_finalists(subjects)
            rank(self.engine, subjects)

        for subject in subjects:
            number = page_of[id(subject.surface.picture)]
            done[number].append(describe(subject, pages[number][1][subject.sources[0]], options, self.reader))
        return [self._result(picture, boxes, options) for (picture, _), boxes in zip(pages, done, strict=True)]

    def _read_finalists(self, subjects: list[BoxState]) -> None:
        """Added recognizers are slow, so they read only the input and its best rival. The surest reading stands."""
        for subject in subjects:
            rivals = sorted(subject.candidates[1:], key=lambda candidate: -candidate.utility)
            subject.candidates[1:] = rivals[:1]
        pairs = [(subject, candidate) for subject in subjects for candidate in subject.candidates]
        readings = []
        for recognizer in self._added:
            read(recognizer, pairs)
            readings.append([candidate.reading for _, candidate in pairs])
        for (_, candidate), rivals_readings in zip(pairs, zip(*readings, strict=True), strict=True):
            candidate.reading = max(rivals_readings, key=lambda reading: reading.probability)

    def _result(self, picture: Picture, boxes: list[RefinedBox], options: Options) -> Result:
        boxes.sort(key=lambda box: box.sources[0])
        seen, taken = Counter[int](), {box.id for box in boxes}
        for box in boxes:  # the first piece of a split box keeps its id
            seen[box.sources[0]] += 1
            if box.id is not None and seen[box.sources[0]] > 1:
                while box.id in taken:
                    box.id = f"{box.id}-{seen[box.sources[0]]}"
                taken.add(box.id)
        result = Result(width=picture.width, height=picture.height, model_version=self.version, quality=0, boxes=boxes)
        return decide(result, options)


def _subject(picture: Picture, index: int, box: Box, options: Options) -> BoxState | RefinedBox:
    text = box.text if box.text and box.text.strip() else ""
    if text.strip() == IGNORE:
        return untouched(index, box, options)
    try:
        surface = prepare(picture, box)
    except UnusableBoxError as error:
        return untouched(index, box, options, str(error))
    trusted = bool(text) and (box.text_mode or options.text) == "trusted"
    return BoxState(surface, [index], [Candidate(surface.quad)], text, trusted, box.score)
