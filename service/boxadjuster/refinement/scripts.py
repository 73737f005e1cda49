"""Lets the page settle the script of letters that Latin, Cyrillic and Greek draw alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from boxadjuster.models.alphabet import FOREIGN, SCRIPTS, SPELLINGS, folded, scripts_drawing
from boxadjuster.models.readings import Reading

_PRIOR = {"LATIN": 1, "CYRILLIC": 0.02, "GREEK": 0.01}  # in words
_WITNESS = 0.6  # the probability from which a reading speaks for its script
_GIVEN = 6  # a given text counts as this many words, and more where the page agrees
_MIXED = 0.1  # that a run of letters truly mixes scripts
_LETTERS = re.compile(r"[^\W\d_]+")
_TABLES = {script: str.maketrans(letters) for script, letters in SPELLINGS.items()}


@lru_cache(4096)
def _scripts(letters: str) -> frozenset[str]:
    """Those of the three in which these folded letters can all be written. Other scripts' letters do not count."""
    drawn = (scripts for scripts in map(scripts_drawing, letters) if not scripts.isdisjoint(SCRIPTS))
    return frozenset(SCRIPTS).intersection(*drawn)


class PageScripts:
    def __init__(self, readings: Iterable[Reading]) -> None:
        self._votes = Counter[str]()
        for reading in readings:
            if reading.probability > _WITNESS and FOREIGN not in reading.text:
                for letters in _LETTERS.findall(reading.text):
                    if len(letters) > 2 and len(scripts := _scripts(letters)) == 1:
                        self._votes.update(scripts)
        self._only_latin = self._votes.keys() <= {"LATIN"}

    def spell(self, text: str) -> tuple[str, float]:
        """A folded text in its likeliest scripts, and the probability that those are right."""
        if self._only_latin and text.isascii():
            return text, 1
        probability = 1.0

        def settled(word: re.Match[str]) -> str:
            nonlocal probability
            spelling, share = max(self._spellings(word[0], text).items(), key=lambda way: way[1])
            probability *= share
            return spelling

        return _LETTERS.sub(settled, text), probability

    def chance_of(self, given: str) -> float:
        """That a given text is in the right scripts, if it looks right."""
        if self._only_latin and given.isascii():
            return 1
        probability = 1.0
        for word in _LETTERS.findall(given):
            spellings = self._spellings(folded(word), folded(given))
            share = _MIXED**2 if word not in spellings else spellings[word]
            # Nobody types these by accident, whereas a spotter may know only Latin.
            weight = _GIVEN if word.isascii() or word not in spellings else _GIVEN**2 / min(_PRIOR.values())
            probability *= weight * share / (weight * share + 1 - share)
        return probability

    def _spellings(self, letters: str, line: str) -> dict[str, float]:
        """Each way to write a run of letters, with its probability. The rest of its line counts as well as the page."""
        scripts, ways = _scripts(letters), defaultdict[str, float](float)
        if not scripts:
            return {letters: _MIXED}
        beside = [_scripts(other) for other in _LETTERS.findall(line)] if len(scripts) > 1 else []
        weights = {s: _PRIOR[s] + self._votes[s] + _GIVEN * beside.count(frozenset([s])) for s in sorted(scripts)}
        for script, weight in weights.items():
            ways[letters.translate(_TABLES[script])] += weight / sum(weights.values())
        return ways
