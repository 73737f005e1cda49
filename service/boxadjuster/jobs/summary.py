"""What a job did, in counts and in words."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from boxadjuster.jobs.crop_notes import crop_notes
from boxadjuster_client import RefinedBox
from boxadjuster_client.formats import FORMATS, Format
from boxadjuster_client.schemas import Point

if TYPE_CHECKING:
    from boxadjuster.jobs.log import Entry
    from boxadjuster_client.store import Record

_NAMES_SHOWN = 8
_PAINTED = {"doctr", "abcnet", "abcnet-lines"}
_OUTCOMES = {
    "moved": "moved",
    "split": "from splits",
    "joined": "from joins",
    "found": "found",
    "unchanged": "unchanged",
    "passed": "given as ###",
    "unusable": "unusable",
}


def printable(text: str) -> str:
    """A file name or a transcription must not steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _images(count: int) -> str:
    return f"{count:,} image{'s' * (count != 1)}"


def can_be_written(points: list[Point]) -> bool:
    return bool(points) and all(abs(x) < 1e9 > abs(y) for x, y in points)


def is_written(box: RefinedBox) -> bool:
    return box.verdict != "drop" and can_be_written(box.points)


@dataclass
class Summary:
    """`counts` describes the label files in OUT, with what they hold from earlier runs."""

    counts: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # about the data set as a whole
    without_image: list[str] = field(default_factory=list)
    without_labels: list[str] = field(default_factory=list)
    low_quality: list[str] = field(default_factory=list)
    taken_out: list[str] = field(default_factory=list)  # images that a person deleted from a label file
    carried: list[str] = field(default_factory=list)  # images whose results are an earlier run's
    removed: list[str] = field(default_factory=list)  # images that have left the inputs, and so OUT
    unseen: list[str] = field(default_factory=list)  # images that the crops or the report needed, and lacked
    edited: list[str] = field(default_factory=list)  # files in OUT that somebody changed
    left_over: list[str] = field(default_factory=list)  # files in OUT that are out of date
    read_as: set[str] = field(default_factory=set)
    written_as: set[Format] = field(default_factory=set)
    gain: float = 0
    find: bool = True
    out: Path | None = None
    log: Path | None = None
    crops: Path | None = None
    report: Path | None = None

    def __str__(self) -> str:
        lines = [*self.lines(), f"Labels are in {self.out}, and every box's details in {self.log}."]
        if self.crops:
            lines += [f"{self.counts['crops']:,} word crops are in {self.crops}.", *crop_notes(self.counts)]
        lines += [f"Open {self.report} to see each box before and after."] if self.report else []
        return "\n".join(map(printable, lines))

    def add(self, entry: "Entry", record: "Record") -> None:
        n = self.counts
        n.update(images=1, inputs=len(record.boxes), corrected=int(entry.corrected))
        if entry.left_out:
            (self.taken_out if entry.corrected else self.low_quality).append(entry.image)
            return
        self.written_as.add(FORMATS[entry.format])
        n.update([entry.part] if entry.part else [])
        keys: list[str] = []
        for box in record.result.boxes:
            keys.append(box.verdict if box.verdict == "drop" or can_be_written(box.points) else "unwritten")
            if box.verdict != "drop" or box.outcome != "found":
                keys.append(box.outcome)
            if box.verdict == "keep" and box.text_reliable:
                keys.append("reliable")
            if box.foreign:
                keys.append("foreign")
            if box.given_text and box.outcome != "passed" and not entry.corrected:
                keys.append(box.text_mode)
                if box.verdict == "keep" and box.text != box.given_text:
                    keys.append(f"{box.text_mode} changed")
                if box.contradicted:
                    keys.append(f"{box.text_mode} contradicted")
            self.gain += box.confidence - box.confidence_before
        n.update(keys)

    def lines(self) -> list[str]:
        return [*self._results(), *self._texts(), *self.warnings, *self._background(), *self._names()]

    def _results(self) -> Iterator[str]:
        n = self.counts
        read, written = (" and ".join(sorted(names)) for names in (self.read_as, {f.name for f in self.written_as}))
        formats = (f", read as {read}" if read else "") + (f", written as {written}" if written else "")
        yield f"{_images(n['images'])} with {n['inputs']:,} boxes{formats}."
        yield (
            f"Verdicts: {n['keep']:,} keep ({n['reliable']:,} with reliable text), {n['ignore']:,} ignore,"
            f" {n['drop']:,} drop."
        )
        outcomes = ", ".join(f"{n[key]:,} {words}" for key, words in _OUTCOMES.items() if n[key]) or "none"
        yield f"Boxes: {outcomes}. Mean confidence {self.gain / max(n['keep'] + n['ignore'] + n['drop'], 1):+.3f}."
        if n["unwritten"]:
            yield f"{n['unwritten']:,} boxes have coordinates that no file can hold, and are only in the log."
        if n["train"] or n["val"]:
            yield f"Split: {_images(n['train'])} in train, and {n['val']:,} in val."
        if n["reused"]:
            verb = "was" if n["reused"] == 1 else "were"
            yield f"{_images(n['reused'])} {verb} already done, and taken from the log."
        if n["corrected"]:
            yield f"Corrected by a person: {_images(n['corrected'])}."

    def _texts(self) -> Iterator[str]:
        n = self.counts
        for mode, advice in (
            ("trusted", " If they are a spotter's, use --text hint."),
            ("check", ""),
            ("hint", " If they are a person's, use --text trusted."),
        ):
            if n[mode]:
                doubted = f"; {n[mode + ' contradicted']:,} are contradicted by the image, and not reliable"
                changed = f"{n[mode + ' changed']:,} of {n[mode]:,} texts changed"
                yield f"Text mode {mode}: {changed}{doubted if mode != 'hint' else ''}.{advice}"

    def _background(self) -> Iterator[str]:
        n = self.counts
        if not self.find:
            yield "Text that LABELS misses will be learnt as background: --find looks for it."
        if n["unfit"]:
            yield f"{n['unfit']:,} boxes are ignored because the format cannot hold their text."
        for kind in sorted(self.written_as, key=lambda kind: kind.name) if n["ignore"] else ():
            if kind.name in _PAINTED:
                yield f"{kind.name}'s trainer cannot ignore boxes: {n['ignore']:,} are painted out in OUT/images."
            elif not kind.ignore_mark:
                yield (
                    f"{kind.name} cannot mark boxes to ignore: {n['ignore']:,} are left out, and count as background,"
                    " unless a person drew them."
                )

    def _names(self) -> Iterator[str]:
        for what, names in (
            ("Labels with no image, not refined", self.without_image),
            ("Images with no labels", self.without_labels),
            ("Images under --min-quality, left out", self.low_quality),
            ("Images that a person took out of the labels, left out", self.taken_out),
            ("Images that keep an earlier run's labels", self.carried),
            ("Images no longer in the inputs, whose labels are removed", self.removed),
            ("Images that are gone or changed, and so lack crops or a picture", self.unseen),
            ("Files that somebody changed, left as they are (see --overwrite)", self.edited),
            ("Left from earlier runs, and not brought up to date", self.left_over),
        ):
            if names:
                more = ", ..." if len(names) > _NAMES_SHOWN else ""
                yield f"{what}: {len(names):,} ({', '.join(names[:_NAMES_SHOWN])}{more})"
