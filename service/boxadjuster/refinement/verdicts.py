"""From scores to verdicts and quality. It needs no model, so it also runs on a stored log."""

from boxadjuster_client import RefinedBox, Result
from boxadjuster_client.schemas import Thresholds

_KEPT = {
    "unchanged": "no better box was found",
    "moved": "moved to fit the text",
    "split": "split from a box over several words",
    "joined": "joined from several boxes on one word",
    "found": "found where no box was given",
}
_DROP_FOUND_BELOW = 0.47  # nobody's work is lost, but missed text does more harm than ignored clutter
_MISMATCHED = "most of the texts given for this image are not what it shows"
# Reasons that hold whatever the thresholds are
OFF_PATTERN = "it does not match the pattern"
GIVEN_AS_UNRELIABLE = "it was given as not reliable"
OTHER_UNIT = "found, but your boxes may be of another unit than words"


def decide(result: Result, thresholds: Thresholds) -> Result:
    """Sets `verdict`, `reason`, `text_reliable`, `text_reason` and `quality` in place."""
    good, on_text = 0.5, 1.0  # an image without boxes may be empty, or wholly missed
    checked = [box.contradicted for box in result.boxes if box.outcome in _KEPT and _is_trusted(box)]
    mismatched = sum(checked) > max(len(checked) / 2, 2)
    for box in result.boxes:
        if box.outcome in _KEPT:
            trusted = _is_trusted(box)
            box.text_reason = _doubt(box, trusted, thresholds) or (_MISMATCHED if trusted and mismatched else "")
            box.text_reliable = not box.text_reason
            _judge(box, trusted, thresholds)
            good, on_text = good + max(box.p_box, trusted), on_text + max(box.p_text, box.p_box, trusted)
    result.quality = round(good / on_text, 3)
    return result


def _is_trusted(box: RefinedBox) -> bool:
    return box.text_mode == "trusted" and bool(box.given_text)


def _doubt(box: RefinedBox, trusted: bool, thresholds: Thresholds) -> str:
    if box.text_reason in {OFF_PATTERN, GIVEN_AS_UNRELIABLE}:
        return box.text_reason
    is_given = bool(box.given_text) and box.text == box.given_text
    if is_given and box.contradicted:
        return "the image shows another text"
    if trusted:
        return ""
    if not box.text or (box.p_given if is_given else box.p_reading) < thresholds.reliable_above:
        if box.foreign:
            return "no installed recognizer knows its characters"
        differs = box.given_text and box.reading and box.given_text != box.reading
        return "the given text and the reading differ" if differs else "the reading is not sure"
    return "" if box.p_box >= thresholds.keep_above else "the box may not fit its text"


def _judge(box: RefinedBox, trusted: bool, thresholds: Thresholds) -> None:
    if box.sources:
        droppable = box.p_text < thresholds.drop_below and box.text_mode != "trusted" and not box.foreign
    else:
        droppable = box.p_text < _DROP_FOUND_BELOW
    if box.reason == OTHER_UNIT:
        box.verdict, box.text_reliable = "drop" if droppable else "ignore", False
    elif trusted or (box.text and box.p_box >= thresholds.keep_above and not (box.foreign and box.contradicted)):
        box.verdict, box.reason = "keep", _KEPT[box.outcome]
    elif droppable:
        box.verdict, box.reason = "drop", "not on text"
    elif box.foreign:
        box.verdict, box.reason = "ignore", "its script needs another recognizer"
    elif box.p_text < 0.5:
        box.verdict, box.reason = "ignore", "perhaps not text"
    else:
        box.verdict, box.reason = "ignore", "unreadable" if box.p_reading < 0.5 else "the box may not fit its text"
