"""Streams a data set through a refiner, into label files and a log."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from boxadjuster.datasets.destination import Destination
from boxadjuster.datasets.images import ImageIndex
from boxadjuster.datasets.ledger import Ledger
from boxadjuster.jobs.diagnosis import Diagnosis, check_not_resized, check_size
from boxadjuster.jobs.inputs import Labels, OtherSpotters
from boxadjuster.jobs.label_files import OVERRULED, Outcome, ignore_unreliable
from boxadjuster.jobs.log import logged_name
from boxadjuster.jobs.output import Output, Scope, open_output
from boxadjuster.jobs.run import Settings
from boxadjuster.jobs.summary import Summary
from boxadjuster.jobs.walk import Stop, Walk, Within
from boxadjuster.refinement.refiner import Refiner
from boxadjuster.refinement.verdicts import decide
from boxadjuster_client import Backend, Box, InputError, Options, Result, ServerError
from boxadjuster_client.flow import run_ahead
from boxadjuster_client.formats import FORMATS
from boxadjuster_client.schemas import TextMode, Thresholds
from boxadjuster_client.store import Record, ResultStore, key_of

_APPLIED_LATER = set(Thresholds.model_fields)
_IMAGES_AHEAD = 64
_BYTES_FOR_AN_IMAGE = 2 * 2**20  # a larger one counts as several
_NAMES_IN_UTF8 = {"paddleocr", "label-studio"}


@dataclass
class Item:
    """A request to the models."""

    stop: Stop
    boxes: list[Box]
    options: Options
    key: str
    data: bytes
    work: "Future[Result] | Result | None" = None


Prefill: TypeAlias = Callable[[Iterable[Item], ResultStore, str], None]


def _reusable(result: Result | None) -> Result | None:
    """`decide` takes back what a job did to a verdict, except on a box that the models could not look at."""
    overruled = result and any(box.outcome == "unusable" and box.reason in OVERRULED for box in result.boxes)
    return None if overruled else result


class Job:
    def __init__(
        self,
        images: Path,
        labels: Path | None,
        out: Path,
        options: Options,
        *,
        text: TextMode | None = None,
        source: str | None = None,
        to: str | None = None,
        also: Sequence[Path] = (),
        overwrite: bool = False,
        **settings: Any,
    ) -> None:
        """Without `text`, a person's annotations are trusted and a spotter's are hints. The rest are `Settings`."""
        self._settings = Settings(
            os.path.abspath(images), os.path.abspath(labels) if labels else "", options.unit, **settings
        )
        self.index = ImageIndex(images, options.pixels)
        self._labels = Labels(self.index, labels, source, self._settings.reading)
        self._also = [Labels(self.index, path, None, self._settings.reading) for path in also]
        self.files = self._labels.files
        self.destination = where = Destination(out, to or (None if labels else "icdar2015"))
        # Files that go into one converted file must come together.
        self.files.sort(key=lambda file: where.format_for(file).name if where.converts(file) else "")
        self._options, self._text, self._overwrite = options, text, overwrite
        self.summary = Summary(out=out, log=where.log, find=options.find)
        self._diagnosis, self._done = Diagnosis(), 0

    def run(
        self, backend: Backend, on_image: Callable[[], object] = lambda: None, prefill: Prefill | None = None
    ) -> Summary:
        """`prefill` may first put results into the journal by other means."""
        where, summary, self._version = self.destination, self.summary, backend.model_version()
        ledger, report = Ledger(where.folder, where.home), self._settings.report
        within = Within.of(Path(self._settings.images), ledger.notes)
        settings = replace(self._settings, images=within.images, report=report and ledger.name_of(Path(report)))
        names = [within.prefix + name for name in self.index.names]
        planned = where.plan(self.files, names, self._settings.parts, [f.path for s in self._also for f in s.files])
        self._others = OtherSpotters(self._also)
        summary.errors += self._others.errors
        with open_output(where, summary, self._overwrite, settings, planned) as out:
            out.indexes.know(self._settings.images, self.index)
            if prefill:
                with ResultStore(where.unfinished, where.log) as journal:
                    items = self._items(Walk(self._labels, where, within, out, Summary()), out, Summary())
                    prefill((i for i in items if isinstance(i, Item) and i.key not in journal), journal, self._version)
            walk = Walk(self._labels, where, within, out, summary)
            with ResultStore(where.unfinished, where.log) as journal:
                outcomes = self._outcomes(self._items(walk, out, summary), backend, journal, out, on_image)
                out.write(outcomes, Scope(walk.removed, walk.coming))
            self._conclude(out)
        return summary

    def _conclude(self, output: Output) -> None:
        summary = self.summary
        if not self._done and not summary.errors:
            raise self._labels.nothing_matched(summary.without_image)
        summary.warnings += self._diagnosis.warnings()
        misread = self._diagnosis.misread()
        spared = bool(misread and output.earlier.places and not self._overwrite)
        if misread:
            summary.errors.append(misread + (" OUT is left as it was." if spared else ""))
        if self._done and not spared:
            output.commit()
        else:
            summary.counts.clear()

    def _items(self, walk: Walk, output: Output, summary: Summary) -> Iterator[Item | Outcome]:
        for stop in walk.stops():
            try:
                yield stop if isinstance(stop, Outcome) else self._item(stop, walk, output)
            except InputError as error:
                assert isinstance(stop, Stop)
                yield from self._failed(stop, f"{stop.file.path}, {stop.image}: {error}", output, summary)

    def _item(self, stop: Stop, walk: Walk, output: Output) -> Item | Outcome:
        entry, kind = stop.entry, FORMATS[stop.entry.format]
        if entry.converted:
            kind.check_name(entry.image)
            if kind.name in _NAMES_IN_UTF8 and entry.image != logged_name(entry.image):
                raise InputError(f"{kind.name} cannot hold a name that is not UTF-8: rename the image")
        data = self.index.read(stop.image)
        entry.digest = hashlib.sha256(data).hexdigest()
        text = self._text or ("trusted" if stop.page.by_a_person else "hint")
        options = self._options.model_copy(update={"text": text})
        if outcome := output.corrected_for(entry, options, walk.files, stop.original, stop.page):
            return replace(outcome, data=data)
        boxes = self._others.after(stop.page.boxes(), stop.image)
        key = key_of(entry.digest, boxes, options, self._version, _APPLIED_LATER)
        if self._settings.report:  # which shows the agent's steps if it has them, but is no reason to redo an image
            options = options.model_copy(update={"details": True})
        return Item(stop, boxes, options, key, data)

    def _failed(self, stop: Stop, error: str, output: Output, summary: Summary) -> Iterator[Outcome]:
        entry, whole_set = stop.entry, not FORMATS[stop.entry.format].per_image
        if last := output.last_of(entry.image, entry.file):
            summary.errors.append(f"{error} (its last result stays)")
            yield output.carried(last, entry, stop.original, stop.page)
        elif whole_set and not entry.converted:
            summary.errors.append(f"{error} (its labels are copied to {entry.output} unrefined)")
            yield Outcome(entry, None, stop.original, stop.page)
        else:
            summary.errors.append(error + (f" (it is left out of {entry.output})" if whole_set else ""))

    def _outcomes(
        self,
        items: Iterable[Item | Outcome],
        backend: Backend,
        journal: ResultStore,
        output: Output,
        on_image: Callable[[], object],
    ) -> Iterator[Outcome]:
        def start(item: Item | Outcome) -> Item | Outcome:
            if isinstance(item, Item):
                item.work = _reusable(journal.get(item.key)) or backend.submit(item.data, item.boxes, item.options)
            return item

        ahead = backend.images_ahead if isinstance(backend, Refiner) else _IMAGES_AHEAD
        for item in run_ahead(map(start, items), ahead, lambda item: max(len(item.data) // _BYTES_FOR_AN_IMAGE, 1)):
            if isinstance(item, Item):
                try:
                    item = self._finish(item, journal, output)
                except InputError as error:
                    assert isinstance(item, Item)
                    path = self.index.root / item.stop.image
                    yield from self._failed(item.stop, f"{path}: {error}", output, self.summary)
                    on_image()
                    continue
            if item.data:
                self._done += 1
                on_image()
            yield item

    def _finish(self, item: Item, journal: ResultStore, output: Output) -> Outcome:
        stop, entry, work = item.stop, item.stop.entry, item.work
        assert work
        result = decide(work, item.options) if isinstance(work, Result) else work.result()
        if result.model_version != self._version:
            raise ServerError(
                f"the service's models changed from {self._version} to {result.model_version}; run the job again"
            )
        for size in (stop.page.size, *self._others.sizes.get(stop.image, ())):
            check_size(size, result)
        record = Record(
            key=item.key, image=logged_name(entry.image), options=item.options, boxes=item.boxes, result=result
        )
        last = output.last_of(entry.image, entry.file)
        if last and last.digest != entry.digest and not self._overwrite:
            check_not_resized(output.earlier.record(last), record)
        self._diagnosis.add(record)
        if self._settings.only_reliable:
            ignore_unreliable(result)
        line = record.line()
        if isinstance(work, Result):
            self.summary.counts["reused"] += 1
        else:
            journal.add(line)
        self.summary.read_as.add(stop.file.format.name)
        entry.left_out = result.quality < self._settings.min_quality
        return Outcome(entry, record, stop.original, stop.page, line=line, data=item.data)
