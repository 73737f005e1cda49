"""A box while it is being refined. Each step of the loop takes such states, and returns new ones."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from boxadjuster.imaging.arrays import Quad
from boxadjuster.imaging.rectified import RectifiedBox
from boxadjuster.models.readings import Reading
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.refinement.rollout import Episode

UNREAD = Reading()


class Candidate(NamedTuple):
    quad: Quad
    reading: Reading = UNREAD


class Claim(NamedTuple):
    """What those who drew a box say of it."""

    sources: tuple[int, ...] = ()  # none, if it was found
    texts: tuple[str, ...] = ()  # one from each spotter that gave any
    trusted: bool = False  # the text is a person's
    score: float | None = None
    spotters: frozenset[str | int | None] = frozenset()
    finder_score: float | None = None  # 0 where the finder saw nothing, and None where it did not look


class BoxState(NamedTuple):
    page: int  # its image's place in the batch
    rectified: RectifiedBox
    claim: Claim
    candidates: tuple[Candidate, ...]  # the input box first
    chosen: int = 0
    turn: int = 0  # quarter turns from the given corner order to the reading direction
    episode: Episode | None = None
    path: tuple[Quad, ...] = ()
    made_by: Literal["split", "joined"] | None = None
    before: Reading | None = None  # of the box that this was made from, if it was
    cut_at_spaces: float = 1  # the probability that it was split off at true spaces
    second_readings: tuple[tuple[Recognizer, Reading], ...] = ()  # of the chosen box, by added recognizers

    # Each state is its own, whatever it holds.
    __hash__, __eq__, __ne__ = object.__hash__, object.__eq__, object.__ne__  # type: ignore[misc]

    @property
    def origin(self) -> Candidate:
        return self.candidates[0]

    @property
    def best(self) -> Candidate:
        return self.candidates[self.chosen]

    @property
    def fit(self) -> float:
        """How well the input was drawn, by the agent."""
        return self.episode.p_text * self.episode.overlap if self.episode else 0

    @property
    def expected_length(self) -> int:
        """The N_G of Eq. 1. Without it, cutting off a hard letter would raise the confidence."""
        if self.claim.trusted:
            return len(self.claim.texts[0])
        return max((len(c.reading.text) for c in self.candidates if c.reading.confidence() > 0.75), default=0)


def read(
    recognizer: Recognizer, boxes: Sequence[BoxState], quads: Iterable[Sequence[Quad]]
) -> list[tuple[Candidate, ...]]:
    """Reads some quads on each box, all in one batch."""
    groups = list(quads)
    planes = ((recognizer.plane_of(box.rectified), group) for box, group in zip(boxes, groups, strict=True) if group)
    crops = [(plane, quad) for plane, group in planes for quad in group]
    candidates = map(Candidate, (quad for _, quad in crops), recognizer.read(crops))
    return [tuple(islice(candidates, len(group))) for group in groups]


def with_inputs_read(recognizer: Recognizer, boxes: Sequence[BoxState]) -> list[BoxState]:
    readings = read(recognizer, boxes, ([box.origin.quad] * (box.origin.reading is UNREAD) for box in boxes))
    return [b._replace(candidates=new + b.candidates[1:]) if new else b for b, new in zip(boxes, readings, strict=True)]


def updated(boxes: Sequence[BoxState], old: Iterable[BoxState], new: Iterable[BoxState]) -> list[BoxState]:
    """`boxes`, with each of `old` replaced by its counterpart in `new`."""
    changes = dict(zip(old, new, strict=True))
    return [changes.get(box, box) for box in boxes]
