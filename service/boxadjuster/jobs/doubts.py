"""Why a person should look at a box, in the words that the report and Label Studio both show."""

from boxadjuster_client import RefinedBox

_SURE_BOX = 0.7  # the p_box under which even a kept box is worth a look


def doubts(box: RefinedBox) -> list[str]:
    """Empty for a label that gives no cause for doubt."""
    if box.outcome in {"passed", "unusable"}:
        return [] if box.verdict == "keep" else [box.reason]
    causes = [] if box.verdict == "keep" else [box.reason]
    settled = box.text_reliable and box.text == box.given_text
    if box.given_text and box.reading and box.given_text != box.reading and not settled:
        causes.append(f"given “{box.given_text}”, read “{box.reading}”")
    if box.verdict == "keep" and not box.text_reliable:
        causes.append(box.text_reason or "the reading is not sure")
    if box.verdict == "keep" and box.text_mode != "trusted" and box.p_box < _SURE_BOX:
        causes.append("the box may not fit its text")
    return list(dict.fromkeys(causes))


def mean_p_label(boxes: list[RefinedBox]) -> float:
    """Of an image's kept and ignored boxes. The image with the lowest is the most doubtful."""
    judged = [box.p_label for box in boxes if box.verdict != "drop" and box.outcome not in {"passed", "unusable"}]
    return round(sum(judged) / len(judged), 3) if judged else 1
