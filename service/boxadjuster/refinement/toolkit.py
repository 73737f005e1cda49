"""What the steps of the loop work with."""

from typing import NamedTuple

from boxadjuster.models.engines import Engine
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.refinement.tuning import Tuning

SHIPPED_RECOGNIZER = "crnn"


class Toolkit(NamedTuple):
    engine: Engine
    recognizer: Recognizer  # the shipped one, which reads every candidate
    added: list[Recognizer]  # slow, so they read only what is still in doubt
    tuning: Tuning

    @property
    def recognizers(self) -> list[Recognizer]:
        return [self.recognizer, *self.added]

    @classmethod
    def of(cls, engine: Engine) -> "Toolkit":
        names = sorted(name for name, card in engine.cards.items() if card.kind == "recognizer")
        added = [Recognizer(engine, name) for name in names if name != SHIPPED_RECOGNIZER]
        return cls(engine, Recognizer(engine, SHIPPED_RECOGNIZER), added, Tuning.of(engine))
