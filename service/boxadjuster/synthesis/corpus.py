"""Text to draw: words of many languages, made-up names, amounts, dates and codes."""

import random
import re
import string
import unicodedata
from collections import defaultdict
from functools import cache
from itertools import accumulate, pairwise

import wordfreq

from boxadjuster.models.alphabet import LETTERS

READ = {"en": 58, "vi": 4, "ru": 4, "el": 4, "uk": 1.2, "bg": 0.4, "mk": 0.6}
READ |= dict.fromkeys(("de", "fr", "es", "pl", "cs", "tr", "pt"), 1.5)
READ |= dict.fromkeys(("it", "hu", "ro", "sv", "da", "fi", "is", "lt", "lv", "sk", "sh", "nl", "ca", "id"), 0.45)
# Scripts that the recognizer must know that it cannot read: languages, and ranges of letters.
_RANGES = {
    "thai": (0xE01, 0xE2E),
    "lao": (0xE94, 0xEA3),
    "georgian": (0x10D0, 0x10F0),
    "armenian": (0x561, 0x586),
    "ethiopic": (0x1200, 0x1346),
    "telugu": (0xC15, 0xC39),
    "kannada": (0xC95, 0xCB9),
    "malayalam": (0xD15, 0xD39),
    "gujarati": (0xA95, 0xAB9),
    "khmer": (0x1780, 0x17A2),
    "myanmar": (0x1000, 0x1021),
    "arabic digits": (0x660, 0x669),
}
UNREAD = {"zh": 3, "ja": 0.7, "ko": 0.6, "ar": 0.8, "fa": 0.2, "he": 0.6, "hi": 0.5, "bn": 0.2, "ta": 0.2}
UNREAD |= dict.fromkeys(_RANGES, 0.1) | {"thai": 0.4}
UNKNOWN_MARKS = "əƏŋŊħĦĉĝŝŭŵŷǎǒɛɔғқңәөүұҳҒҚҢӘӨҮ★♥✓∑√∞¶†‰₿₡₦₪⁴₂≈≠∫"
_LANGUAGES, _SHARES = list(READ | UNREAD), list(accumulate((READ | UNREAD).values()))

# 9 stands for any digit, A and a for any letter, and N for an amount.
_PATTERNS = (
    "9 9 9 9 99 99 99 999 999 9999 1999 2099 99999 99% 99.9% N% N N N N N N -N -N +N (N) (N) N- ±N ~N <N "
    ">N =N *N N* .99 99/99/2099 9/99/99 99-99-99 99.99.2099 2099-99-99 99:99 9:99 99:99:99 #99-99 #999 A9 "
    "A99 9A 999-9999 999-999-9999 +99-999-9999 (999) +99 (AA) (a) (9) 9. 9) a) A. AA-9999 9x 9am 9pm A&A "
    "A.A. A.A.A. No.99 №99 9999999999999 99999999 AAN 9/9 @N (999999-A) 999g 9.9m 99kg 99mm 9µm A A A a "
    "A/A & - - : / * = + | % # 99°C N° 99°F 99m² 9cm³ 99×99 999×999 Ø99 §99 §999 ©1999 9½ 9¼ ¾ 9÷9 ≤N ≥N "
    "99¢ [99] {99} 9'9\" 99–99 9th 9st \\9 ^9 a_9 "
).split()
_AROUND = (
    '{}. {}. {}. {}, {}, {}, {}: {}: {}: {}; {}! {}! {}? {}\'s {}’s ({}) ({}) ({} {}) {}), {}). "{}" "{} '
    "{}\" “{}” '{}' «{}» „{}“ [{}] {}.com www.{}.com {}® {}™ *{} {}* #{} @{} -{} {}- {}... ¿{}? ¡{}! •{} "
    "{}/ <{}> {}(s) `{}` "
).split()
_CURRENCIES = "$$$$$€€€£££¥¥₹₹₽₩₫₴₺฿₱₪"


@cache
def _vocabulary(language: str) -> tuple[list[str], list[float], list[list[str]]]:
    """The words, their cumulative weights, and for each letter beyond ASCII the words that have it."""
    words = [
        word for word in wordfreq.top_n_list(language, 60_000 if language == "en" else 25_000) if word[0].isalpha()
    ]
    if language in READ:
        known = frozenset(LETTERS)
        words = [re.sub("σ$", "ς", word) for word in words if word.isalpha() and known.issuperset(word + word.upper())]
    if language == "de":  # the list is case-folded
        words = [re.sub("(?<=ei|au|ie|ra|ro|ma|rö|rü|fu)ss", "ß", word) for word in words]
    if language == "mk":  # and has no Serbian or Belarusian
        words += [w.replace("ќ", "ћ").replace("ѓ", "ђ").replace("в", "ў") for w in words if {"ќ", "ѓ"} & set(w)]
    having = defaultdict(list)
    for word in words:
        for letter in sorted(set(word) - set(string.ascii_letters)):
            having[letter].append(word)
    weights = list(accumulate((rank + 30) ** -0.9 for rank in range(len(words))))
    return words, weights, [group for group in having.values() if len(group) > 7]


def _word(rng: random.Random, language: str) -> str:
    words, weights, by_letter = _vocabulary(language)
    if language != "en" and by_letter and rng.random() < 0.35:
        return rng.choice(rng.choice(by_letter))
    return rng.choices(words, cum_weights=weights)[0]


def _amount(rng: random.Random) -> str:
    whole = int(10 ** rng.uniform(-0.3, rng.choice((2, 3, 5, 7))))
    text = f"{whole:,}" if rng.random() < 0.7 else str(whole)
    text += rng.choice(
        ("", "", f".{rng.randrange(100):02}", f".{rng.randrange(100):02}", ".00", f".{rng.randrange(10)}")
    )
    return text.translate({44: 46, 46: 44}) if rng.random() < 0.25 else text


def code(rng: random.Random) -> str:
    kind = rng.random()
    if kind < 0.17:
        return rng.choice(("{1}{0}", "{1}{0}", "{1}{0}", "{0}{1}", "-{1}{0}")).format(
            _amount(rng), rng.choice(_CURRENCIES)
        )
    if kind < 0.27:  # runs of one digit
        return "".join(rng.choice("00001" + string.digits) * rng.choice((1, 1, 2, 3, 4, 5, 7)) for _ in range(3))[:14]
    if kind < 0.37:  # serial numbers, in which only its shape tells O from 0
        return "".join(rng.choices(string.ascii_uppercase + string.digits * 3 + "0O1I-", k=rng.randint(3, 11)))
    alphabets = {"9": string.digits, "A": string.ascii_uppercase, "a": string.ascii_lowercase}
    pattern = rng.choice(_PATTERNS)
    return "".join(
        _amount(rng) if c == "N" and "No" not in pattern else rng.choice(alphabets.get(c, c)) for c in pattern
    )


def display_number(rng: random.Random) -> str:
    pattern = rng.choice(("9999", "99.99", "9.99", "999.9", "-99.9", "99:99", "99999", "99", "9.999", "999999.9", "-9"))
    return "".join(rng.choice(string.digits + "018") if c == "9" else c for c in pattern)


def _spelled(rng: random.Random, language: str) -> str:
    kind = rng.random()
    if language != "en" or kind < 0.84:
        return _word(rng, language)
    if kind < 0.94:  # a name
        other = _word(rng, rng.choice(("it", "id", "en", "es")))
        return _word(rng, "en")[: rng.randint(2, 5)] + other[-rng.randint(1, 5) :]
    letters = string.ascii_lowercase if kind < 0.99 else string.printable[:94]
    return "".join(rng.choices(letters, k=rng.randint(2, 7)))


def _cased(rng: random.Random, word: str, language: str, case: float) -> str:
    upper = (word.replace("i", "İ") if language == "tr" else word).upper()
    if case < 0.5:
        bare = language == "el" and case < 0.3  # Greek capitals mostly lose their accent
        return (
            unicodedata.normalize("NFC", unicodedata.normalize("NFD", upper).replace("\u0301", "")) if bare else upper
        )
    return upper[0] + word[1:] if case < 0.78 or rng.random() < 0.15 else word


def _token(rng: random.Random, language: str, case: float, marks: float) -> str:
    word, kind = _cased(rng, _spelled(rng, language), language, case), rng.random()
    if kind < 0.035:
        word += rng.choice(("-", "-", "-", "/", "/", "&", ".", "@", "_", "'", "", "+", "—"))
        word += _cased(rng, _word(rng, language), language, rng.choice((case, case, rng.random())))
    elif kind < 0.045:
        at = rng.randrange(len(word) + 1)
        word = word[:at] + rng.choice(rng.choice((UNKNOWN_MARKS, UNKNOWN_MARKS, LETTERS[95:]))) + word[at:]
    elif kind < 0.05:
        word += str(rng.randrange(100))
    word = word.replace("fi", "ﬁ") if rng.random() < 0.2 else word
    return rng.choice(_AROUND).format(word) if rng.random() < marks else word


@cache
def _unread_words(language: str) -> list[str]:
    """Few enough that each font can keep them drawn."""
    rng = random.Random(language)
    if language in _RANGES:
        letters = [c for c in map(chr, range(_RANGES[language][0], _RANGES[language][1] + 1)) if c.isalnum()]
        marks = "ัิีืุ่้" if language == "thai" else ""
        return [
            "".join(
                rng.choice(letters) + rng.choice(["", *marks][: rng.choice((1, 9))]) for _ in range(rng.randint(2, 7))
            )
            for _ in range(400)
        ]
    words = _vocabulary(language)[0][:1500]
    return [word for word in words if not re.search("[a-z0-9]", word)]


def pick_language(rng: random.Random) -> str:
    return rng.choices(_LANGUAGES, cum_weights=_SHARES)[0]


def line_of_words(rng: random.Random, count: int, language: str, codes: float, marks: float) -> list[str]:
    """`count` words in one letter case. `codes` is the share of numbers, and `marks` of words with punctuation."""
    if language in UNREAD:
        joined = 3 if language in {"zh", "ja"} else 1
        return ["".join(rng.choices(_unread_words(language), k=rng.randint(1, joined))) for _ in range(count)]
    case = rng.random() ** (1 if codes < 0.15 else 0.65)
    return [code(rng) if rng.random() < codes else _token(rng, language, case, marks) for _ in range(count)]


def english_words() -> dict[str, float]:
    """Each with its share of the words that are drawn."""
    words, weights, _ = _vocabulary("en")
    return {
        word: (stop - start) / weights[-1] for word, (start, stop) in zip(words, pairwise([0, *weights]), strict=True)
    }


def load_vocabularies() -> None:
    """Ahead of a fork, so that the workers share them."""
    for language in READ:
        _vocabulary(language)
    for language in UNREAD:
        _unread_words(language)
