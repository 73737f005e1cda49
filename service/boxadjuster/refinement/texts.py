"""Weighs what the recognizers read and what was given against each other, and says which text is the label."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from boxadjuster.imaging.geometry import end_moves
from boxadjuster.models.alphabet import FOREIGN, folded
from boxadjuster.models.ctc import log_likelihoods
from boxadjuster.models.readings import Reading
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.refinement.merging import by_page
from boxadjuster.refinement.scoring import p_whole, score_readings
from boxadjuster.refinement.scripts import PageScripts
from boxadjuster.refinement.state import BoxState
from boxadjuster.refinement.toolkit import Toolkit
from boxadjuster.refinement.tuning import Tuning

# Some typefaces draw these alike, so a crop can never rule out one for the other.
_SMALL_CAPITALS = "cosuvwxzвгджзиклмнптцчшщъыьэюя"
_AMBIGUOUS = str.maketrans(f"01l|p{_SMALL_CAPITALS}", f"OIIIP{folded(_SMALL_CAPITALS.upper())}")
# Nor can it alone settle the case of a word that has only such letters, or an O against a 0 in a code.
_UNDECIDABLE = re.compile(rf"^(?=.*[^ -~])([{_SMALL_CAPITALS}]+|[{folded(_SMALL_CAPITALS.upper())}]+)$|[A-Z]0|O\d|\dO")
_UNDECIDED = 0.8
_AMBIGUOUS_AT_LEAST = 0.03
_SURELY_FOREIGN = 0.6
_MEANINGFUL = f"%$€£{FOREIGN}"
_ANOTHER_SCRIPT = 0.95
_CREDIBLE = 0.25  # the probability of a reading that others must be able to spell


class Opinion(NamedTuple):
    recognizer: Recognizer
    reading: Reading
    probability: float


class Texts(NamedTuple):
    reading: Reading
    spelled: str  # its text, in the page's scripts
    p_reading: float
    given: str
    p_given: float
    mended: bool  # the reading is the better label
    contradicted: bool
    foreign: bool


def weigh_texts(kit: Toolkit, boxes: Sequence[BoxState], pages: Sequence[float]) -> list[Texts]:
    """`pages` is the legibility in each box's `Context`."""
    readers = [_competent(kit.recognizer, box) for box in boxes]
    listed = [(box, reading, page) for box, own, page in zip(boxes, readers, pages, strict=True) for _, reading in own]
    chances = iter(score_readings(kit.tuning, listed))
    opinions = [[Opinion(*pair, next(chances)) for pair in own] for own in readers]
    rivals = [_rivals(box, own) for box, own in zip(boxes, opinions, strict=True)]

    # Where texts differ, each recognizer is asked how likely it finds each of them.
    asked = [
        (o.reading.frames, t)
        for own, texts in zip(opinions, rivals, strict=True)
        if len(texts) > 1
        for o in own
        for t in texts
        if o.reading.frames
    ]
    answers = iter(log_likelihoods([frames for frames, _ in asked], [text for _, text in asked]).tolist())
    scripts = {group[0].page: PageScripts(box.best.reading for box in group) for group in by_page(boxes)}

    weighed = []
    for box, own, texts, page in zip(boxes, opinions, rivals, pages, strict=True):
        beliefs = [
            _belief(
                kit.tuning,
                o,
                dict(zip(texts, islice(answers, len(texts)), strict=True))
                if len(texts) > 1 and o.reading.frames
                else {},
            )
            for o in own
        ]
        weighed.append(
            _conclude(kit.tuning, box, own, _posterior(kit.tuning, box, own, texts, beliefs), scripts[box.page], page)
        )
    return weighed


def _competent(shipped: Recognizer, box: BoxState) -> list[tuple[Recognizer, Reading]]:
    """A recognizer reads a look-alike for a character that it lacks, so it has no say where another sees one."""
    own = box.best.reading
    if not box.second_readings:
        return [(shipped, own)]
    beyond = [(r, s) for r, s in box.second_readings if s.probability > 0.5 and not shipped.can_spell(s.text)]
    if beyond and (FOREIGN in own.text or own.probability < 0.5):
        return beyond
    if own.is_foreign(_SURELY_FOREIGN):  # or only blurred, if another reads a whole word there
        legible = [(r, s) for r, s in box.second_readings if s.probability > 0.8 and len(s.text) > len(own.text) + 2]
        return legible if legible and own.confidence() < _ANOTHER_SCRIPT else [(shipped, own)]
    texts = [*filter(shipped.can_spell, box.claim.texts), *[own.text] * (own.probability > _CREDIBLE)]
    able = [(added, second) for added, second in box.second_readings if all(map(added.can_spell, texts))]
    return [(shipped, own), *able]


def _rivals(box: BoxState, opinions: list[Opinion]) -> list[str]:
    return list(dict.fromkeys([*(opinion.reading.text for opinion in opinions), *map(folded, box.claim.texts)]))


def _belief(tuning: Tuning, opinion: Opinion, likelihoods: dict[str, float]) -> dict[str, float]:
    """One recognizer's probability of each text: its own, and the others' shares of what that leaves."""
    own, right = opinion.reading.text, opinion.probability
    belief = {own: right}
    for text, likelihood in likelihoods.items():
        if text != own:
            share = min(math.exp(likelihood) / max(1 - math.exp(likelihoods[own]), 1e-6), 1) ** tuning.temper
            ratio = math.exp(min(tuning.temper * (likelihood - likelihoods[own]), 0))
            belief[text] = min((1 - right) * share, max(right, 0.3) * ratio)
            if text.translate(_AMBIGUOUS) == own.translate(_AMBIGUOUS):
                belief[text] = max(belief[text], _AMBIGUOUS_AT_LEAST)
    return belief


def _posterior(
    tuning: Tuning, box: BoxState, opinions: list[Opinion], texts: list[str], beliefs: list[dict[str, float]]
) -> dict[str, float]:
    """Each text's probability, after every recognizer and spotter has spoken. The rest is for any other text."""
    odds = tuning.second_reader_odds
    weights = {text: math.prod(odds * belief.get(text, 0) for belief in beliefs) / odds for text in texts}
    for given in map(folded, box.claim.texts):
        read = any(given == opinion.reading.text for opinion in opinions)
        weights[given] *= (
            tuning.trusted_odds if box.claim.trusted else tuning.hint_odds_if_read if read else tuning.hint_odds
        )
    total = sum(weights.values()) + math.prod(max(1 - sum(belief.values()), 1e-4) for belief in beliefs)
    return {text: weight / total for text, weight in weights.items()}


def _without_faint_marks(reading: Reading, faint: float) -> str:
    """An unsure accent, or an unsure mark at an end of a word, is more often an arrow, a reflection or a speck."""
    letters = [(c, p < faint) for c, p in zip(reading.text, reading.confidences, strict=True)]
    for end in (0, -1):
        while (
            len(letters) > 2
            and letters[end][1]
            and not letters[end][0].isalnum()
            and letters[end][0] not in _MEANINGFUL
        ):
            letters.pop(end)
    bases = ((unicodedata.normalize("NFD", c)[0], c, unsure) for c, unsure in letters)
    return "".join(base if unsure and base.isascii() else c for base, c, unsure in bases).strip()


def _conclude(
    tuning: Tuning,
    box: BoxState,
    opinions: list[Opinion],
    posterior: dict[str, float],
    scripts: PageScripts,
    page: float,
) -> Texts:
    reading = max((opinion.reading for opinion in opinions), key=lambda reading: posterior[reading.text])
    (spelled, in_script), whole = scripts.spell(reading.text), p_whole(tuning, box)
    p_reading, foreign = posterior[reading.text] * in_script, reading.is_foreign(_SURELY_FOREIGN)
    if p_reading < tuning.sure and reading.text not in map(folded, box.claim.texts):
        faint = tuning.faint_mark + tuning.faint_mark_by_page * page
        if (plainer := _without_faint_marks(reading, faint)) != reading.text:
            spelled, p_reading = scripts.spell(plainer)[0], min(p_reading, 0.5)
    if _UNDECIDABLE.search(reading.text) and reading.text not in map(folded, box.claim.texts):
        p_reading *= _UNDECIDED
    if not box.claim.texts:
        return Texts(reading, spelled, p_reading * whole, "", 0, True, False, foreign)
    given = max(box.claim.texts, key=lambda text: posterior[folded(text)])
    readers = *(opinion.recognizer for opinion in opinions), *(added for added, _ in box.second_readings)
    if not any(reader.can_spell(re.sub(r"[\W_]", "", folded(given))) for reader in readers):
        return Texts(reading, spelled, 0, given, 0, False, False, True)
    if (
        set(reading.text) <= {FOREIGN, " "}
        and reading.confidence() > _ANOTHER_SCRIPT
        and posterior[folded(given)] < 0.01
    ):
        return Texts(reading, spelled, 0, given, 0, False, True, True)  # a spotter's attempt at a script that it lacks
    same, known = folded(given) == reading.text, any(opinion.recognizer.can_spell(given) for opinion in opinions)
    p_given = posterior[folded(given)] * (1 if box.claim.trusted and not given.isascii() else scripts.chance_of(given))
    if same:
        p_reading = p_given if spelled == given else min(p_reading, posterior[reading.text] - p_given)
    outweighed = known and spelled != given and p_reading > tuning.mend_odds * p_given
    contradicted = outweighed and (box.claim.trusted or p_reading > 0.5)
    # A text that was given for a part of the box is no label for it, even if the whole is hard to read.
    grew = max(end_moves(box.origin.quad, box.best.quad)) > tuning.far_end and len(spelled) > len(given)
    mended = contradicted or (outweighed and grew)
    return Texts(
        reading,
        spelled,
        p_reading * whole * known,
        given,
        p_given * whole,
        mended,
        contradicted,
        foreign and not same and p_given < 0.1,
    )
