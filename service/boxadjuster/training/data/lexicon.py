"""Labels a word from the readings of several crops of it, with the help of a word list."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from boxadjuster.models.alphabet import FOREIGN
from boxadjuster.models.ctc import log_likelihoods
from boxadjuster.models.readings import Reading

_WORD = re.compile(r"[$#€£]?\w\S+")  # other marks at the start are mostly logos and arrows
_UNLISTED = 0.2  # the share of words that no list has
_NATS_A_LETTER = 2.6  # of those
_RIVALS = 12
_SURE = 0.85
_LEGIBLE = -5.5  # a mean log-likelihood


def _shortened(word: str) -> set[str]:
    return {word, *(word[:at] + word[at + 1 :] for at in range(len(word)))}


class Lexicon:
    def __init__(self, shares: Mapping[str, float]) -> None:
        """`shares` is each lower-case word's share of running text."""
        self._shares, self._near = shares, defaultdict[str, list[str]](list)
        for word in shares:
            for key in _shortened(word) if len(word) > 3 else [word]:
                self._near[key].append(word)

    def _prior(self, text: str) -> float:
        word = text.lower().rstrip(".,:!?")
        usual_case = text in {text.upper(), text.lower(), text.capitalize()}
        unlisted = _UNLISTED * math.exp(-_NATS_A_LETTER * (len(word) + 0.5))
        return math.log(unlisted + self._shares.get(word, 0)) - 2.5 * (not usual_case) - 2 * (len(text) - len(word))

    def _neighbours(self, text: str) -> Iterator[str]:
        """The listed words one edit away, in the text's own case."""
        capitals = sum(map(str.isupper, text))
        cased = str.upper if capitals > len(text) / 2 else str.capitalize if text[0].isupper() else str.lower
        for key in sorted(_shortened(text.lower())):
            yield from map(cased, self._near.get(key, ()))

    def label(self, votes: list[Reading]) -> str:
        """The text that the crops and the list make sure enough, or none. Those that few crops read teach the most."""
        read = Counter(vote.text for vote in votes if _WORD.fullmatch(vote.text) and FOREIGN not in vote.text)
        crops = [vote.frames for vote in votes if vote.frames]
        if read.total() < len(votes) / 2 or not crops:
            return ""
        near = Counter(word for text in read.elements() for word in dict.fromkeys(self._neighbours(text)))
        likeliest = sorted(near, key=lambda word: -3 * math.log(near[word]) - self._prior(word))
        texts = list(dict.fromkeys([*read, *likeliest[:_RIVALS]]))
        each = log_likelihoods(crops * len(texts), [text for text in texts for _ in crops]).reshape(len(texts), -1)
        likelihoods = np.sort(each)[:, len(crops) // 3 :].mean(1)  # the worst crops may cut a letter
        scores = 1.3 * likelihoods + 0.6 * np.array([self._prior(text) for text in texts])
        best = int(scores.argmax())
        sure = 1 / np.exp(scores - scores[best]).sum() > _SURE
        known = self._shares.get(texts[best].lower()) and len(texts[best]) > 3
        return texts[best] if sure and likelihoods[best] > (_LEGIBLE if known else -0.5) else ""
