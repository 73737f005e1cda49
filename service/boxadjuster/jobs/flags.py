"""Gives the rows of our own label files their `text_reliable` back, where the format has no place for it."""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from boxadjuster.datasets.destination import Layout
from boxadjuster.datasets.ledger import Ledger
from boxadjuster.jobs.log import Place, images_in, record_at
from boxadjuster.jobs.rows import ByImage, Comparison, rows_of
from boxadjuster_client.formats import LabelFile, Page


class _Source:
    """An OUT that is now an input."""

    def __init__(self, layout: Layout) -> None:
        self.ledger = Ledger(layout.folder, layout.home)
        self.records = ByImage[Place](lambda place: record_at(layout.log, place).result)
        for image, place in images_in(layout.log):
            self.records.add(image, place)


class Flags:
    """For the label files at or under `labels`, which may be an OUT, a folder in one, or a file in one."""

    def __init__(self, labels: Path) -> None:
        self._sources: list[_Source] = []
        labels = labels.absolute()
        nearest = (labels, labels.parent) if labels.is_file() else (labels,)
        for layout in map(Layout, (labels, *labels.parents)):
            # Without a ledger to say otherwise, a log further up may be that of a run on these very files.
            if layout.log.is_file() and (layout.home.exists() or layout.out in nearest):
                self._sources.append(_Source(layout))

    def restore(self, file: LabelFile, pages: list[Page]) -> None:
        for source in self._sources:
            name = source.ledger.name_of(file.path)
            if source.ledger.written and name not in source.ledger.written:
                continue
            untouched = source.ledger.state(name) == "ours"
            for page in pages:
                if any(row.reliable is None and row.text and not row.ignore for row in page.regions):
                    with suppress(ValidationError):
                        found = source.records.find(page, file.format)
                        _restore(page, found and found[1], untouched)
            return


def _restore(page: Page, comparison: Comparison | None, untouched: bool) -> None:
    """A row that is not in the log is a person's, unless the whole file is an earlier run's."""
    rows = rows_of(page)
    for row, box in zip(rows, comparison.unchanged if comparison else [None] * len(rows), strict=True):
        if row.reliable is None and row.text and not row.ignore and (box or untouched):
            row.reliable = bool(box and box.text_reliable)
