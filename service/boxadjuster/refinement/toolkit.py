"""What the steps of the loop work with."""

from typing import NamedTuple

from boxadjuster.models.engines import Engine
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.refinement.tuning import Tuning

SHIPPED_RECOGNIZER = "crnn"


class Toolkit(NamedTuple):
    engine: Engine
    recognizer: Recognizer  # the shipped one, which reads every candidate
    tuning: Tuning

    @classmethod
    def of(cls, engine: Engine) -> "Toolkit":
        return cls(engine, Recognizer(engine, SHIPPED_RECOGNIZER), Tuning.of(engine))
