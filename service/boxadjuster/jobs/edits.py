"""Finds what people changed in OUT's label files, and turns it into corrections."""

import hashlib
from collections import defaultdict
from typing import Any

from boxadjuster.datasets.guard import Ledger
from boxadjuster.jobs.corrections import Corrected, Corrections, edited
from boxadjuster.jobs.log import Entry
from boxadjuster.jobs.rows import ByImage, Comparison
from boxadjuster.jobs.run import Run
from boxadjuster_client import InputError
from boxadjuster_client.formats import FORMATS, LabelFile, Page, Region
from boxadjuster_client.store import Record


def _fingerprint(row: Region) -> str:
    return hashlib.sha256(ascii((row.points, row.label, row.reliable)).encode()).hexdigest()[:8]


class Edits:
    def __init__(self, ledger: Ledger, run: Run, corrections: Corrections, errors: list[str]) -> None:
        self._run, self._corrections = run, corrections
        self.files: dict[str, dict[str, Page]] = {}  # each edited file that can be read, with its pages by image
        self.seen: dict[str, dict[str, list[str]]] = {}  # the fingerprints of the rows of those pages
        by_output = defaultdict[str, list[Entry]](list)
        for entry in run.places:
            by_output[entry.output].append(entry)
        seen_before: dict[str, Any] = ledger.notes.get("seen", {})
        for name, entries in by_output.items():
            state = ledger.state(name) if name else None
            if state == "changed":
                file = LabelFile(ledger.folder, name, FORMATS[entries[0].format], run.settings.reading)
                try:
                    self._read(file, entries, seen_before.get(name), outdated=name in ledger.outdated)
                except InputError as error:
                    self.seen |= {name: seen_before[name]} if name in seen_before else {}
                    errors += [f"an edited file cannot be read: {error}"] if file.format.readable else []
            elif state == "absent" and name in seen_before and FORMATS[entries[0].format].per_image:
                earlier = corrections.find(entries[0].image, entries[0].file)
                if earlier and earlier.edit_of == name:
                    corrections.forget(earlier)

    def _read(self, file: LabelFile, entries: list[Entry], seen: dict[str, list[str]] | None, outdated: bool) -> None:
        """The log of an `outdated` file has moved on, so only `seen` can tell a person's changes from ours."""
        pages, kind = list(file.pages()), file.format
        if kind.per_image:
            found = dict(zip(entries, pages, strict=False))
        else:
            finder = ByImage[Entry](lambda entry: self._run.record(entry).result)
            for entry in entries:
                finder.add(entry.written_name, entry)
            found = {match[0]: page for page in pages if (match := finder.find(page, kind))}
        self.files[file.name] = {entry.image: page for entry, page in found.items()}
        self.seen[file.name] = prints = {
            entry.image: [_fingerprint(row) for row in page.regions if row.points] for entry, page in found.items()
        }
        for entry in entries:
            if (outdated and seen is None) or (seen is not None and seen.get(entry.image) == prints.get(entry.image)):
                continue
            record, page = self._run.record(entry), found.get(entry)
            comparison = Comparison(page or Page("", []), record.result, kind)
            if page is None and (entry.left_out or not comparison.differences):
                continue
            if kind.per_image or _differs(comparison):
                earlier = {*(seen or {}).get(entry.image, ())}
                record = (
                    edited(record, comparison, [each in earlier for each in prints[entry.image]]) if page else record
                )
                self._corrections.add(
                    Corrected(entry.image, entry.digest, entry.file, record, edit_of=file.name, left_out=not page)
                )

    def holds(self, entry: Entry, record: Record) -> bool:
        """Whether the edited file already has this result."""
        page = self.files[entry.output].get(entry.image)
        if entry.left_out:
            return page is None
        return not Comparison(page or Page("", []), record.result, FORMATS[entry.format]).differences


def _differs(comparison: Comparison) -> bool:
    pairs = zip(comparison.rows, comparison.unchanged, strict=True)
    return bool(comparison.differences) or any(
        box and row.reliable not in (None, box.text_reliable) for row, box in pairs
    )
