"""From scores to verdicts, labels and quality. It needs no model, so it also runs on a stored log."""

from boxadjuster.models.alphabet import FOREIGN
from boxadjuster.models.recognizer import plain
from boxadjuster_client import RefinedBox, Result
from boxadjuster_client.schemas import Thresholds

_KEPT = {
    "unchanged": "no better box was found",
    "moved": "moved to fit the text",
    "split": "split from a box over several words",
    "joined": "joined from several boxes on one word",
}


def decide(result: Result, thresholds: Thresholds) -> Result:
    """Sets `verdict`, `reason`, `text`, `text_reliable` and `quality` in place."""
    good, on_text = 0.5, 1.0  # an image without boxes may be empty, or wholly missed
    for box in result.boxes:
        if box.outcome in _KEPT:
            _label(box, thresholds)
            _judge(box, thresholds)
            trusted = _is_trusted(box)
            box.p_label = round(box.p_box * box.p_reading, 3)
            good, on_text = good + max(box.p_box, trusted), on_text + max(box.p_text, box.p_box, trusted)
    result.quality = round(good / on_text, 3)
    return result


def _is_trusted(box: RefinedBox) -> bool:
    return box.text_mode == "trusted" and bool(box.given_text)


def _label(box: RefinedBox, thresholds: Thresholds) -> None:
    reliable = bool(box.reading) and box.p_reading >= thresholds.reliable_above and box.p_box >= thresholds.keep_above
    if _is_trusted(box):
        box.text, box.text_reliable = box.given_text, True
    elif box.given_text and (not reliable or plain(box.given_text) == plain(box.reading)):
        box.text, box.text_reliable = box.given_text, reliable
    else:
        box.text, box.text_reliable = "" if FOREIGN in box.reading else box.reading, reliable


def _judge(box: RefinedBox, thresholds: Thresholds) -> None:
    if _is_trusted(box) or (box.text and box.p_box >= thresholds.keep_above):
        box.verdict, box.reason = "keep", _KEPT[box.outcome]
    elif box.foreign:
        box.verdict, box.reason = "ignore", "its script needs another recognizer"
    elif box.p_text < thresholds.drop_below and box.text_mode != "trusted":
        box.verdict, box.reason = "drop", "not on text"
    elif box.p_text < 0.5:
        box.verdict, box.reason = "ignore", "perhaps not text"
    else:
        box.verdict, box.reason = "ignore", "unreadable" if box.p_reading < 0.5 else "the box may not fit its text"
