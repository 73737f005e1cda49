"""A box while it is being refined. Each step of the loop takes such states, and returns new ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal, NamedTuple

from boxadjuster.imaging.arrays import Quad
from boxadjuster.imaging.rectified import RectifiedBox
from boxadjuster.models.recognizer import Reading, Recognizer
from boxadjuster.refinement.rollout import Episode


class Candidate(NamedTuple):
    quad: Quad
    reading: Reading = Reading()
    p_box: float = 0  # by the policy, before the spotter's own output is weighed in
    utility: float = 0


@dataclass(frozen=True, eq=False, slots=True)
class BoxState:
    page: int  # its image's place in the batch
    rectified: RectifiedBox
    sources: tuple[int, ...]
    candidates: tuple[Candidate, ...]  # the input box first
    text: str = ""
    trusted: bool = False  # `text` is a person's
    score: float | None = None
    turn: int = 0  # quarter turns from the given corner order to the reading direction
    episode: Episode | None = None
    path: tuple[Quad, ...] = ()
    made_by: Literal["split", "joined"] | None = None
    before: Reading | None = None  # of the box that this was made from, if it was

    @property
    def origin(self) -> Candidate:
        return self.candidates[0]

    @property
    def best(self) -> Candidate:
        """On a tie, the input."""
        return max(self.candidates, key=lambda candidate: candidate.utility)

    @property
    def expected_length(self) -> int:
        """The N_G of Eq. 1. Without it, cutting off a hard letter would raise the confidence."""
        if self.trusted:
            return len(self.text)
        return max((len(c.reading.text) for c in self.candidates if c.reading.confidence() > 0.75), default=0)


def read(
    recognizer: Recognizer, boxes: Sequence[BoxState], quads: Iterable[Sequence[Quad]]
) -> list[tuple[Candidate, ...]]:
    """Reads some quads on each box, all in one batch."""
    groups = list(quads)
    crops = [(recognizer.plane_of(b.rectified), quad) for b, group in zip(boxes, groups, strict=True) for quad in group]
    candidates = map(Candidate, (quad for _, quad in crops), recognizer.read(crops))
    return [tuple(islice(candidates, len(group))) for group in groups]


def reread(recognizer: Recognizer, boxes: Sequence[BoxState]) -> list[BoxState]:
    readings = read(recognizer, boxes, ([candidate.quad for candidate in box.candidates] for box in boxes))
    return [replace(box, candidates=candidates) for box, candidates in zip(boxes, readings, strict=True)]


def updated(boxes: Sequence[BoxState], old: Iterable[BoxState], new: Iterable[BoxState]) -> list[BoxState]:
    """`boxes`, with each of `old` replaced by its counterpart in `new`."""
    changes = dict(zip(old, new, strict=True))
    return [changes.get(box, box) for box in boxes]
