"""Compares two agents by how well recognizers read their boxes, on images that neither was trained on."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from boxadjuster.imaging.geometry import iou
from boxadjuster.models.alphabet import folded
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.refinement.loop import RefinementLoop
from boxadjuster.training.data.known_words import Kept, Sheet, kept_words

_ENOUGH = 2500  # words


@dataclass
class Comparison:
    readers: str
    words: int = 0  # one for each recognizer that can spell it
    old: int = 0  # read exactly
    fixed: int = 0
    broken: int = 0

    @property
    def is_a_gain(self) -> bool:
        """Beyond one standard deviation of what any small change of the boxes fixes and breaks."""
        return self.fixed - self.broken > math.sqrt(self.fixed + self.broken)

    def __str__(self) -> str:
        old, gain = (100 * count / max(self.words, 1) for count in (self.old, self.fixed - self.broken))
        return (
            f"Of {self.words:,} words on held-out images, {self.readers} read {old:.1f} % exactly from the old agent's"
            f" boxes and {old + gain:.1f} % from the new one's: {gain:+.1f}"
            f" ({self.fixed} fixed, {self.broken} broken).\n"
            + ("The new agent is kept." if self.is_a_gain else "That is no clear gain, so the old agent is kept.")
        )


def compare(old: RefinementLoop, new: RefinementLoop, sheets: Iterable[Sheet]) -> Comparison:
    """By the added recognizers, if there are any."""
    readers = old.kit.added or [old.kit.recognizer]
    comparison = Comparison(" and ".join(reader.name for reader in readers))
    for sheet in sheets:
        pairs = _pairs(kept_words(old, sheet), kept_words(new, sheet))
        for reader in readers:
            spelt = [pair for pair in pairs if reader.can_spell(pair[0].text)]
            before, after = (_read_exactly(reader, sheet, [pair[side] for pair in spelt]) for side in (0, 1))
            comparison.words += len(spelt)
            comparison.old += sum(before)
            comparison.fixed += np.greater(after, before).sum().item()
            comparison.broken += np.less(after, before).sum().item()
        if comparison.words >= _ENOUGH:
            break
    return comparison


def _pairs(old: list[Kept], new: list[Kept]) -> list[tuple[Kept, Kept]]:
    """The same word under both, with a text that either makes reliable: asking only one would favour that one."""
    by_sources, pairs = defaultdict(list), []
    for word in new:
        by_sources[word.sources].append(word)
    for first in old:
        second = next((word for word in by_sources[first.sources] if iou(first.quad, word.quad) > 0.5), None)
        if second and len(texts := {first.text, second.text} - {""}) == 1:
            text = texts.pop()
            pairs.append((first._replace(text=text), second._replace(text=text)))
    return pairs


def _read_exactly(reader: Recognizer, sheet: Sheet, words: Sequence[Kept]) -> list[bool]:
    readings = reader.read([(reader.plane_of(sheet.picture), word.quad) for word in words])
    return [reading.text == folded(word.text) for reading, word in zip(readings, words, strict=True)]
