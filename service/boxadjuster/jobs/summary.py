"""What a job did, in counts and in words."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from boxadjuster_client import Result
from boxadjuster_client.formats import Format

_NAMES_SHOWN = 8
_OUTCOMES = {
    "moved": "moved",
    "split": "from splits",
    "joined": "from joins",
    "unchanged": "unchanged",
    "passed": "given as ###",
    "unusable": "unusable",
}


def printable(text: str) -> str:
    """A file name or a transcription must not steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@dataclass
class Summary:
    counts: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    without_image: list[str] = field(default_factory=list)
    without_labels: list[str] = field(default_factory=list)
    low_quality: list[str] = field(default_factory=list)
    read_as: set[str] = field(default_factory=set)
    written_as: set[Format] = field(default_factory=set)
    gain: float = 0
    out: Path | None = None
    log: Path | None = None
    crops: Path | None = None
    report: Path | None = None

    def __str__(self) -> str:
        lines = [*self.lines(), f"Labels are in {self.out}, and every box's details in {self.log}."]
        lines += [f"{self.counts['crops']:,} word crops are in {self.crops}."] if self.crops else []
        lines += [f"Open {self.report} to see each box before and after."] if self.report else []
        return "\n".join(map(printable, lines))

    def add(self, result: Result, inputs: int) -> None:
        self.counts.update(images=1, inputs=inputs)
        for box in result.boxes:
            changed = bool(box.given_text) and box.verdict == "keep" and box.text != box.given_text
            self.counts.update(
                [box.verdict, box.outcome, *[f"{box.text_mode} changed"] * changed, *["foreign"] * box.foreign]
            )
            self.counts.update(["reliable"] * (box.text_reliable and box.verdict == "keep"))
            self.counts.update([box.text_mode] * (bool(box.given_text) and box.outcome != "passed"))
            self.gain += box.confidence - box.confidence_before

    def lines(self) -> list[str]:
        n = self.counts
        boxes = n["keep"] + n["ignore"] + n["drop"]
        read, written = (" and ".join(sorted(names)) for names in (self.read_as, {f.name for f in self.written_as}))
        lines = [
            f"{n['images']:,} images with {n['inputs']:,} boxes, read as {read}, written as {written}.",
            f"Verdicts: {n['keep']:,} keep ({n['reliable']:,} with reliable text), {n['ignore']:,} ignore,"
            f" {n['drop']:,} drop.",
            f"Boxes: {', '.join(f'{n[key]:,} {words}' for key, words in _OUTCOMES.items() if n[key]) or 'none'}."
            f" Mean confidence {self.gain / max(boxes, 1):+.3f}.",
        ]
        for mode, whose, other in (("trusted", "a spotter's", "hint"), ("hint", "a person's", "trusted")):
            if n[mode]:
                changed = f"{n[mode + ' changed']:,} of {n[mode]:,} texts changed"
                lines.append(f"Text mode {mode}: {changed}. If they are {whose}, use --text {other}.")
        if n["reused"]:
            lines.append(f"{n['reused']:,} images were already done, and were taken from the log.")
        if n["foreign"] > boxes / 50:
            lines.append(
                f"{n['foreign']:,} boxes are in a script that no installed recognizer reads,"
                " so another recognizer is needed: run `boxadjuster models add pp-ocrv6`."
            )
        for name in sorted(kind.name for kind in self.written_as if not kind.ignore_mark and n["ignore"]):
            lines.append(f"{name} cannot mark boxes to ignore: {n['ignore']:,} are left out, and count as background.")
        for what, names in (
            ("Labels with no image, left out", self.without_image),
            ("Images with no labels", self.without_labels),
            ("Images under --min-quality, left out", self.low_quality),
        ):
            if names:
                more = ", ..." if len(names) > _NAMES_SHOWN else ""
                lines.append(f"{what}: {len(names):,} ({', '.join(names[:_NAMES_SHOWN])}{more})")
        return lines
