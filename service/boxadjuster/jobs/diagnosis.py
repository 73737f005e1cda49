"""Notices when labels and images do not go together, and names the likely cause."""

from collections import Counter

from boxadjuster.refinement.verdicts import GIVEN_AS_UNRELIABLE, OFF_PATTERN
from boxadjuster_client import InputError, Result
from boxadjuster_client.store import Record

_ENOUGH_BOXES = 10  # to speak of a data set
_LITTLE_READABLE = 0.15
_MANY_FOREIGN = 0.05  # on street photographs in English, 3 % of a spotter's boxes seem foreign


def check_size(declared: tuple[int, int] | None, result: Result) -> None:
    actual = result.width, result.height
    if declared and declared != actual:
        cause = "EXIF orientation turns it; see --pixels" if declared == actual[::-1] else "it may have been resized"
        raise InputError(
            f"the labels are for {declared[0]} x {declared[1]} pixels, but it is {actual[0]} x {actual[1]}: {cause}"
        )


def check_not_resized(last: Record, now: Record) -> None:
    """For labels that declare no size. A change after which as much is kept has mended the image."""
    sizes = [f"{record.result.width} x {record.result.height}" for record in (last, now)]
    kept = [sum(box.verdict == "keep" and not box.contradicted for box in r.result.boxes) for r in (last, now)]
    points = [[box.points for box in record.boxes] for record in (last, now)]
    if sizes[0] != sizes[1] and points[0] and points[0] == points[1] and kept[1] < kept[0]:
        raise InputError(
            f"it has been resized from {sizes[0]} to {sizes[1]}, but its labels have not; if that is right,"
            " give --overwrite"
        )


def _is_number(text: str) -> bool:
    return text.replace(".", "", 1).isdecimal()


class Diagnosis:
    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._reasons = Counter[str]()  # of the unusable boxes
        self._contradicted = Counter[str]()  # by text

    def add(self, record: Record) -> None:
        counts = self._counts
        for box in record.result.boxes:
            found = box.outcome == "found"
            if box.outcome == "passed" or (found and (box.verdict == "drop" or record.options.unit != "word")):
                continue
            counts["found" if found else "boxes"] += 1
            if box.outcome == "unusable":
                self._reasons[box.reason] += 1
                counts["unusable"] += box.verdict != "keep"
                continue
            barred = box.verdict != "drop" and box.text_reason in {OFF_PATTERN, GIVEN_AS_UNRELIABLE}
            counts["barred" if barred else box.verdict] += 1  # no recognizer could make its text reliable
            counts["reliable"] += box.text_reliable
            counts["foreign"] += box.foreign
            if box.text_mode == "trusted" and box.given_text:
                counts["trusted"] += 1
                if box.contradicted:
                    self._contradicted[box.given_text] += 1

    def misread(self) -> str | None:
        """Why the result is worthless, if it is."""
        n = self._counts
        if n["unusable"] <= n["boxes"] / 2:
            return None
        reason = self._reasons.most_common(1)[0][0]
        if "outside" in reason:
            cause = "The labels may be for larger images, or for other ones."
        else:
            cause = "The columns may have been taken for another format's: see --from."
        return f"{n['unusable']:,} of {n['boxes']:,} boxes are unusable, most often because {reason}. {cause}"

    def warnings(self) -> list[str]:
        n, found = self._counts, []
        if (contradicted := self._contradicted.total()) > n["trusted"] / 2:
            found.append(
                f"The texts do not match the images: {contradicted:,} of {n['trusted']:,} trusted ones are"
                f" contradicted. {self._why_contradicted()}"
            )
        on_text = n["keep"] + n["ignore"]
        if n["boxes"] >= _ENOUGH_BOXES and n["drop"] > 0.8 * n["boxes"]:
            found.append(
                f"{n['drop']:,} of {n['boxes']:,} boxes are not on text. The labels may be for other images, for"
                " another size of them, or for their stored pixels (--pixels stored)."
            )
        elif n["foreign"] > (n["boxes"] + n["found"]) * _MANY_FOREIGN:
            found.append(
                f"{n['foreign']:,} boxes are in a script that no installed recognizer reads,"
                " so another recognizer is needed: run `boxadjuster models add pp-ocrv6`."
            )
        elif not found and on_text >= _ENOUGH_BOXES and n["reliable"] < _LITTLE_READABLE * on_text:
            found.append(
                f"Little of this data set is readable: {n['reliable']:,} of {on_text:,} boxes have reliable text. Check"
                " that the boxes lie on the text (--report). If they do, add a recognizer that reads it:"
                " `boxadjuster models add pp-ocrv6`, or your own."
            )
        return found

    def _why_contradicted(self) -> str:
        texts, total = self._contradicted, self._contradicted.total()
        commonest = texts.most_common(3)
        if sum(count for text, count in texts.items() if _is_number(text) and "." in text) > total / 2:
            return f"They look like scores, such as {commonest[0][0]!r}: name the format with --from."
        if sum(count for _, count in commonest if count > 1) > total / 2:
            return f"They look like class names, such as {commonest[0][0]!r}: --text hint reads the images instead."
        return "The labels may be for other images. If they are a spotter's, use --text hint."
