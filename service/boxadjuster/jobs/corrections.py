"""People's corrections. They are saved in OUT, and each later run writes them in place of the models' result."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from boxadjuster.jobs.rows import Comparison, same_label
from boxadjuster_client import Box, InputError, RefinedBox
from boxadjuster_client.schemas import IGNORE
from boxadjuster_client.store import Record


@dataclass(frozen=True)
class Correction:
    """All the boxes of one image, as a person left them. A box may name its logged box's `sources` in that field."""

    image: str  # as in the log
    digest: str  # SHA-256 of the image that the person saw
    boxes: list[Box]
    began_from: str = ""  # the key of the record that the person saw


@dataclass(frozen=True)
class Corrected:
    image: str
    digest: str
    file: str  # the label file in LABELS
    record: Record
    review: str = ""  # the digest of a reviewer's boxes, or else
    edit_of: str = ""  # the file in OUT that the person edited
    left_out: bool = False  # the person took the image out of that file


def _persons(box: Box, sources: list[int], record: Record) -> RefinedBox:
    text = box.text or ""
    sources = [i for i in sources if 0 <= i < len(record.boxes) and record.boxes[i].text != IGNORE]
    return RefinedBox(
        id=box.id,
        sources=sources,
        points=box.points,
        bezier=box.bezier,
        score=record.boxes[sources[0]].score if sources else None,
        given_text=text,
        text_mode="trusted",
        text=text,
        text_reliable=text.strip() not in {"", IGNORE} and box.text_reliable is not False,
        verdict="ignore" if text == IGNORE else "keep",
        reason="corrected by a person",
        p_text=1,
        p_box=1,
        p_given=1,
        p_label=1,
    )


def _with_boxes(record: Record, boxes: list[RefinedBox]) -> Record:
    result = record.result.model_copy(update={"boxes": boxes, "quality": 1.0})
    key = hashlib.sha256(f"{record.key}{result.model_dump_json()}".encode()).hexdigest()[: len(record.key)]
    return record.model_copy(update={"key": key, "result": result})


def reviewed(record: Record, boxes: list[Box]) -> Record:
    """A person has seen every box."""
    return _with_boxes(record, [_persons(box, (box.model_extra or {}).get("sources") or [], record) for box in boxes])


def edited(record: Record, comparison: Comparison, seen_before: list[bool]) -> Record:
    """Only the rows that changed are the person's, and of a moved row only its box."""
    boxes = []
    for row, box, seen in zip(comparison.rows, comparison.unchanged, seen_before, strict=True):
        if box:
            flag = {} if seen or row.reliable in (None, box.text_reliable) else {"text_reliable": row.reliable}
            boxes.append(box.model_copy(update=flag))
            continue
        near, given = comparison.nearest(row), Box(points=row.points, id=row.id, text=row.label, bezier=row.bezier)
        if near and near.verdict == "keep" and not row.ignore and (same_label(row, near) or not comparison.has_text):
            given.text, given.text_reliable = near.text, near.text_reliable
        boxes.append(box := _persons(given, near.sources if near else [], record))
        if seen:  # the file has missed a run, so the log no longer has this row
            box.text_reliable, box.reason = bool(row.reliable), "kept from an earlier run"
    return _with_boxes(record, boxes + comparison.unseen)


class Corrections:
    """A line of JSON for each. People may delete lines, or the file."""

    def __init__(self, path: Path) -> None:
        data = path.read_bytes() if path.exists() else b""
        self.digest, self.changed = hashlib.sha256(data).hexdigest(), False
        self._saved = defaultdict[str, list[Corrected]](list)  # by image, oldest first
        self.new: dict[tuple[str, str], Corrected] = {}  # by image and file
        for number, line in enumerate(data.splitlines(), 1):
            try:
                if line.strip():
                    fields = json.loads(line)
                    corrected = Corrected(**fields | {"record": Record.model_validate(fields["record"])})
                    self._saved[corrected.image].append(corrected)
            except (ValueError, KeyError, TypeError):
                raise InputError(f"{path}, line {number}: not a saved correction; restore or delete the line") from None

    def add(self, new: Corrected) -> None:
        """An edit lies over a review, which is still there when the edit is forgotten."""
        saved = self._saved[new.image]
        saved[:] = [*(old for old in saved if old.file != new.file or (new.edit_of and not old.edit_of)), new]
        self.new[new.image, new.file], self.changed = new, True

    def find(self, image: str, file: str, files: Collection[str] = ()) -> Corrected | None:
        """Where two of the `files` name one image, each has its own. One that has been renamed keeps its."""
        return next((c for c in reversed(self._saved.get(image, ())) if c.file == file or c.file not in files), None)

    def has_review(self, image: str, file: str, review: str) -> bool:
        return any((saved.file, saved.review) == (file, review) for saved in self._saved.get(image, ()))

    def forget(self, corrected: Corrected) -> None:
        self._saved[corrected.image].remove(corrected)
        self.changed = True

    def lines(self) -> Iterator[str]:
        for corrected in (each for saved in self._saved.values() for each in saved):
            yield json.dumps(vars(corrected) | {"record": json.loads(corrected.record.line())}) + "\n"
