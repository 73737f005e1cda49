import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextvars import ContextVar

import numpy as np

from boxadjuster.imaging.arrays import Array
from boxadjuster.models.repository import Card, ModelError

# It tells how many cores the calling thread's work may use now.
CORES: ContextVar[Callable[[], int]] = ContextVar("cores", default=lambda: 1)


def split(inputs: dict[str, Array], count: int, size: int) -> list[dict[str, Array]]:
    starts = range(0, count, size)
    return [{name: np.ascontiguousarray(array[at : at + size]) for name, array in inputs.items()} for at in starts]


def joined(parts: list[list[Array]]) -> list[Array]:
    return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)] if len(parts) > 1 else parts[0]


class Engine(ABC):
    """Runs the models of one repository. Safe to share between threads."""

    cards: dict[str, Card]

    @property
    def version(self) -> str:
        """Changes with any model's weights, charset or calibration."""
        cards = "".join(self.cards[name].model_dump_json() for name in sorted(self.cards))
        return hashlib.sha256(cards.encode()).hexdigest()[:12]

    def card(self, model: str) -> Card:
        if model not in self.cards:
            raise ModelError(
                f"the model repository has no model {model!r}, only {', '.join(self.cards) or 'others'}:"
                " run `boxadjuster models sync` on it"
            )
        return self.cards[model]

    def run(self, model: str, **inputs: Array) -> list[Array]:
        """The model's outputs in its card's order, for a batch of any size above zero."""
        size, count = self.batch_size(model), len(next(iter(inputs.values())))
        if count % 2 and self.cards[model].kind == "agent":  # an odd row out of theirs is rounded differently
            inputs = {name: np.concatenate([array, array[-1:]]) for name, array in inputs.items()}
        return [output[:count] for output in joined([self.infer(model, part) for part in split(inputs, count, size)])]

    @abstractmethod
    def batch_size(self, model: str) -> int: ...

    @abstractmethod
    def infer(self, model: str, inputs: dict[str, Array]) -> list[Array]: ...

    @abstractmethod
    def check(self) -> None:
        """Raises unless the models can answer now."""
