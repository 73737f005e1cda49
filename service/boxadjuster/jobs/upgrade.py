"""Recognises the files of an OUT that has a log but no ledger, as version 0.1 left them, by what they hold."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from boxadjuster.datasets.destination import Layout
from boxadjuster.datasets.guard import Guard
from boxadjuster.jobs.log import Entry, Place, lines_of, name_of, record_at
from boxadjuster.jobs.rows import ByImage
from boxadjuster_client import InputError, Result
from boxadjuster_client.formats import FORMATS, Format, LabelFile, Page, ReadOptions, Region, find_label_files
from boxadjuster_client.store import Record


def _pages(file: LabelFile) -> list[Page]:
    if file.format is FORMATS["doctr"]:  # which has no reader
        with file.reading():
            return [Page(name, list(map(Region, item["polygons"]))) for name, item in file.json().items()]
    return list(file.pages())


class Recognition:
    """`planned` are label files to try in a given format, besides those whose format shows."""

    def __init__(self, layout: Layout, planned: dict[str, Format], reading: ReadOptions | None = None) -> None:
        self._layout, self._planned, self._sources = layout, planned, dict[Entry, tuple[Path, Place]]()
        self._records = ByImage(self._result)
        self._crops: dict[str, str] = {}  # each one's text, by name
        self.places: dict[Entry, Place] = {}
        self.changed: dict[str, bool] = {}  # for each label file that came from the log
        for path in filter(Path.is_file, (layout.log, layout.unfinished)):
            for place, line in lines_of(path):
                with suppress(ValidationError):
                    self._add(Record.model_validate_json(line), path, place)
        if self._sources:
            for file in self._files(planned):
                with suppress(InputError):
                    self._try(replace(file, options=reading or file.options))

    def _add(self, record: Record, path: Path, place: Place) -> None:
        entry = Entry(record.image, left_out=True)
        self._sources[entry] = path, place
        self._records.add(record.image, entry)
        if path == self._layout.log:
            self.places[entry] = place
            for index, box in enumerate(record.result.boxes):
                self._crops[f"{record.key[:16]}_{index}.png"] = " ".join(box.text.split())

    def _result(self, entry: Entry) -> Result:
        return record_at(*self._sources[entry]).result

    def _files(self, planned: dict[str, Format]) -> Iterator[LabelFile]:
        folder = self._layout.folder
        yield from (LabelFile(folder, name, kind) for name, kind in planned.items() if (folder / name).is_file())
        with suppress(InputError):
            yield from find_label_files(self._layout.out)
        yield LabelFile(folder, self._layout.single or FORMATS["doctr"].file_name, FORMATS["doctr"])

    def _try(self, file: LabelFile) -> None:
        """A file is ours if half of its rows are logged boxes, and unchanged if all are and none is missing."""
        if file.name in self.changed or file.format.written_as:
            return
        pages = _pages(file)
        pairs = [(page, *found) for page in pages if (found := self._records.find(page, file.format))]
        same = len(pairs) == len(pages) and not any(comparison.differences for *_, comparison in pairs)
        if not pairs or 2 * sum(comparison.matched for *_, comparison in pairs) < sum(len(p.regions) for p in pages):
            return
        self.changed[file.name] = not same
        for page, entry, _ in pairs:
            if not entry.output or not (same or self.changed[entry.output]):  # so that an edit is taken up
                entry.name, entry.format, entry.page = file.name, file.format.name, name_of(page)
                entry.converted = entry.left_out = False

    def hand_to(self, guard: Guard, report: str) -> None:
        layout, crops = self._layout, self._layout.crops_of()
        for name, changed in self.changed.items():
            guard.adopt(name, "labels", changed)
        for name in (*self._planned, layout.log.name) if layout.unfinished.exists() else ():
            path = layout.folder / name  # which a killed run may have been writing
            path.with_name(f".{path.name[-200:]}.partial").unlink(missing_ok=True)
        if not self.places:
            return
        guard.adopt(layout.log.name, "log")
        if report and (path := layout.folder / report).is_file():
            with path.open("rb") as page:
                if b"<title>boxadjuster report</title>" in page.read(1000):
                    guard.adopt(report, f"report {report}")
        with suppress(OSError, ValueError, AttributeError):
            listed = json.loads((crops / "labels.json").read_bytes())
            lines = (crops / "rec_gt.txt").read_text("utf-8").splitlines()
            rows = {name.removeprefix("images/"): text for name, _, text in (line.partition("\t") for line in lines)}
            if listed.keys() & self._crops.keys() or not (listed or rows):
                for name, texts in (("labels.json", listed), ("rec_gt.txt", rows)):
                    changed = not texts.items() <= self._crops.items() or listed.keys() != rows.keys()
                    guard.adopt(guard.name_of(crops / name), "crops", changed)
                for path in crops.glob(f"images/{'[0-9a-f]' * 16}_*.png"):
                    guard.adopt(guard.name_of(path), "crops")
