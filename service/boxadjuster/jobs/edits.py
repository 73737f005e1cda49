"""Finds what people changed in OUT's label files, and turns it into corrections."""

import hashlib
from collections import defaultdict
from typing import Any

from boxadjuster.datasets.ledger import Ledger
from boxadjuster.jobs.corrections import Corrected, Corrections, edited
from boxadjuster.jobs.log import Entry, name_of
from boxadjuster.jobs.rows import ByImage, Comparison, rows_of
from boxadjuster.jobs.run import Run
from boxadjuster_client import InputError
from boxadjuster_client.formats import FORMATS, LabelFile, Page
from boxadjuster_client.store import Record


def _fingerprints(page: Page) -> list[str]:
    rows = (ascii((row.points, row.label, row.reliable)) for row in rows_of(page))
    return [hashlib.sha256(row.encode()).hexdigest()[:8] for row in rows]


class Edits:
    def __init__(self, ledger: Ledger, run: Run, corrections: Corrections, errors: list[str]) -> None:
        self._run, self._corrections = run, corrections
        self._formats: dict[str, str] = {}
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
            elif state == "absent" and name in seen_before:
                self._forget(entries)

    def _forget(self, entries: list[Entry]) -> None:
        """An edited file that is deleted is to be made afresh. The rows typed into one for many images are kept."""
        for entry in entries:
            saved = self._corrections.find(entry.image, entry.file)
            if saved and saved.edit_of == entry.output and (saved.left_out or FORMATS[entry.format].per_image):
                self._corrections.forget(saved)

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
        self._formats[file.name] = kind.name
        self.files[file.name] = {entry.image: page for entry, page in found.items()}
        # By its own name too, since a page may have no entry now and one later.
        named = [*((name_of(page), page) for page in pages), *self.files[file.name].items()]
        self.seen[file.name] = {name: _fingerprints(page) for name, page in named}
        if outdated and seen is None:
            return
        for entry in entries:
            page = found.get(entry)
            before = seen and seen.get(entry.image, seen.get(name_of(page)) if page else None)
            if seen is None or before != (page and _fingerprints(page)):
                self._take_up(entry, page, {*(before or ())})

    def _take_up(self, entry: Entry, page: Page | None, seen: set[str]) -> None:
        record, kind = self._run.record(entry), FORMATS[entry.format]
        comparison = Comparison(page or Page("", []), record.result, kind)
        if page and (kind.per_image or _differs(comparison)):
            record = edited(record, comparison, [each in seen for each in _fingerprints(page)])
        elif page or entry.left_out or not comparison.differences:
            return
        corrected = Corrected(entry.image, entry.digest, entry.file, record, edit_of=entry.output, left_out=not page)
        self._corrections.add(corrected)

    def holds(self, entry: Entry, record: Record) -> bool:
        """Whether the edited file already has this result."""
        if entry.format != self._formats[entry.output]:
            return False
        page = self.files[entry.output].get(entry.image)
        if entry.left_out:
            return page is None
        return not Comparison(page or Page("", []), record.result, FORMATS[entry.format]).differences


def _differs(comparison: Comparison) -> bool:
    pairs = zip(comparison.rows, comparison.unchanged, strict=True)
    return bool(comparison.differences) or any(
        box and row.reliable not in (None, box.text_reliable) for row, box in pairs
    )
