"""A box while it is being refined."""

from dataclasses import dataclass, field

from boxadjuster.imaging.arrays import Quad
from boxadjuster.imaging.rectified import RectifiedBox
from boxadjuster.models.recognizer import Reading, Recognizer
from boxadjuster.refinement.rollout import Episode


@dataclass(eq=False)
class Candidate:
    quad: Quad
    reading: Reading = field(default_factory=Reading)
    p_box: float = 0
    utility: float = 0


@dataclass(eq=False)
class BoxState:
    surface: RectifiedBox
    sources: list[int]
    candidates: list[Candidate]  # the input box first
    text: str = ""
    trusted: bool = False  # `text` is a person's
    score: float | None = None
    turn: int = 0  # quarter turns from the given corner order to the reading direction
    episode: Episode | None = None
    path: list[Quad] = field(default_factory=list)
    p_text: float = 1
    made_by: str = ""  # "split" or "joined"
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


def read(recognizer: Recognizer, pairs: list[tuple[BoxState, Candidate]]) -> None:
    boxes = [(s.surface.colour if recognizer.sees_colour else s.surface.grey, c.quad) for s, c in pairs]
    for (_, candidate), reading in zip(pairs, recognizer.read(boxes), strict=True):
        candidate.reading = reading
