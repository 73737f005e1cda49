"""Text to draw: words by frequency, made-up names, prices, dates and codes."""

import random
import string
from functools import cache
from itertools import accumulate

import wordfreq

# 9 stands for any digit, and A for any capital.
_PATTERNS = (
    "9 99 99 999 9999 99% 99% $9.99 $99 $99.90 9.99 99.99 999.99 9,999 99/99/2099 99-99-99 99:99 9:99:99 "
    "#99-99 A9 A99 9A 999-9999 99999999 (999) +99 (AA) AA-9999 9x 9am 9pm A&A A.A. No.99 9999999999999 "
    "AA9.99 -9.99 9/9 @9.99 (999999-A) 999g 9.9m A & - : / * = + |"
)


@cache
def _vocabulary(language: str) -> tuple[list[str], list[float]]:
    words = [word for word in wordfreq.top_n_list(language, 40_000) if word.isalpha()]
    return words, list(accumulate((rank + 30) ** -0.85 for rank in range(len(words))))


def _word(rng: random.Random, language: str) -> str:
    words, weights = _vocabulary(language)
    return rng.choices(words, cum_weights=weights)[0]


def _code(rng: random.Random) -> str:
    alphabets = {"9": string.digits, "A": string.ascii_uppercase}
    return "".join(rng.choice(alphabets.get(c, c)) for c in rng.choice(_PATTERNS.split()))


def _token(rng: random.Random, codes: float) -> str:
    if rng.random() < codes:
        return _code(rng)
    kind = rng.random()
    if kind < 0.70:
        word = _word(rng, "en")
    elif kind < 0.84:
        word = _word(rng, rng.choice(("it", "fr", "de", "id", "es")))
    elif kind < 0.92:
        word = _word(rng, "en")[: rng.randint(2, 4)] + _word(rng, "it")[-rng.randint(1, 4) :]
    elif kind < 0.98:
        word = "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 7)))
    else:
        word = "".join(rng.choices(string.printable[:94], k=rng.randint(1, 6)))
    if rng.random() < 0.08:
        word = rng.choice(
            ("{}.", "{}.", "{},", "{},", "{}:", "{}:", "{}!", "{}'s", "({})", "{}?", '"{}"', "{}.com")
        ).format(word)
    elif rng.random() < 0.015:
        word += rng.choice("-/&.@_") + _word(rng, "en")
    return word


def line_of_words(rng: random.Random, count: int, language: str = "en", codes: float = 0.1) -> list[str]:
    """`count` words in one letter case; `codes` is the share of numbers and codes among them."""
    if language == "zh":
        return ["".join(_word(rng, "zh") for _ in range(rng.randint(1, 4))) for _ in range(count)]
    words = [_token(rng, codes) if language == "en" else _word(rng, language) for _ in range(count)]
    case = rng.random()
    if case < 0.52:
        return [word.upper() for word in words]
    return [w[0].upper() + w[1:] if case < 0.8 or rng.random() < 0.15 else w for w in words]


def common_words() -> frozenset[str]:
    return frozenset(_vocabulary("en")[0])
