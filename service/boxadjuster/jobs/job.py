"""Streams a data set through a refiner, into label files and a log."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import TextIO

from boxadjuster.datasets.destination import Destination
from boxadjuster.datasets.images import ImageIndex
from boxadjuster.datasets.inputs import NoLabels, other_boxes
from boxadjuster.jobs.log import logged_name
from boxadjuster.jobs.summary import Summary
from boxadjuster.refinement.verdicts import decide
from boxadjuster_client import Backend, Box, InputError, Options, Result, ServerError
from boxadjuster_client.files import replacing
from boxadjuster_client.flow import run_ahead
from boxadjuster_client.formats import LabelFile, Page, find_label_files
from boxadjuster_client.schemas import TextMode, Thresholds
from boxadjuster_client.store import Record, ResultStore, key_of

_APPLIED_LATER = set(Thresholds.model_fields)
_IMAGES_AHEAD = 32
_BYTES_AHEAD = 64 * 2**20


@dataclass
class Item:
    file: LabelFile
    page: Page
    image: str
    boxes: list[Box]
    options: Options
    key: str
    data: bytes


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
        min_quality: float = 0,
        also: Sequence[Path] = (),
        only_reliable: bool = False,
        overwrite: bool = False,
    ) -> None:
        """Without `text`, a person's annotations are trusted and a spotter's are hints."""
        self.index = ImageIndex(images)
        if labels:
            self.files = find_label_files(labels, source)
        else:
            self.files, to = [LabelFile(images, "", NoLabels(self.index.names))], to or "icdar2015"
        self.destination = Destination(out, self.files, self.index, to, overwrite)
        # Files that go into one converted file must come together.
        self.files.sort(key=lambda f: self.destination.format_for(f).name if self.destination.converts(f) else "")
        self._options, self._text, self._min_quality = options, text, min_quality
        self.summary, self._only_reliable = Summary(), only_reliable
        self._others = other_boxes(self.index, [find_label_files(path) for path in also], self.summary.errors)

    def journal(self) -> ResultStore:
        return ResultStore(self.destination.unfinished, self.destination.log)

    def items(self, version: str, summary: Summary) -> Iterator[Item]:
        unlabelled = dict.fromkeys(self.index.names)
        for file in self.files:
            for page in _pages(file, summary):
                image = None
                try:
                    if (image := self.index.find(page)) is None:
                        summary.without_image.append(file.name if file.format.per_image else page.image)
                        continue
                    unlabelled.pop(image, None)
                    boxes, data = page.boxes() + self._others.get(image, []), self.index.read(image)
                except InputError as error:
                    summary.errors.append(f"{file.path}{f', {image}' if image else ''}: {error}")
                    continue
                options = self._options.model_copy(
                    update={"text": self._text or ("trusted" if page.by_a_person else "hint")}
                )
                page.digest = hashlib.sha256(data).hexdigest()
                yield Item(
                    file,
                    page,
                    image,
                    boxes,
                    options,
                    key_of(page.digest, boxes, options, version, _APPLIED_LATER),
                    data,
                )
        summary.without_labels = list(unlabelled)

    def run(self, backend: Backend, on_image: Callable[[], object] = lambda: None) -> Summary:
        version = backend.model_version()
        with self.journal() as journal, replacing(self.destination.log) as log:
            started = (self._start(item, backend, journal) for item in self.items(version, self.summary))
            ahead = run_ahead(
                started, _IMAGES_AHEAD, lambda pair: max(len(pair[0].data) * _IMAGES_AHEAD // _BYTES_AHEAD, 1)
            )
            self._write(self._finished(ahead, version, journal, log, on_image))
            if not self.summary.counts["images"] and not self.summary.errors:
                raise InputError(self._nothing_matched())
        self.destination.unfinished.unlink()
        return self.summary

    def _start(self, item: Item, backend: Backend, journal: ResultStore) -> tuple[Item, "Future[Result] | Result"]:
        return item, journal.get(item.key) or backend.submit(item.data, item.boxes, item.options)

    def _finished(
        self,
        started: Iterable[tuple[Item, "Future[Result] | Result"]],
        version: str,
        journal: ResultStore,
        log: TextIO,
        on_image: Callable[[], object],
    ) -> Iterator[tuple[Item, Page | None]]:
        """Each item with its refined page, or with None if it is to be left out."""
        for item, work in started:
            try:
                result = decide(work, item.options) if isinstance(work, Result) else work.result()
                _check_size(item.page, result)
            except InputError as error:
                self.summary.errors.append(f"{self.index.root / item.image}: {error}")
                yield item, None
                continue
            finally:
                on_image()
            if result.model_version != version:
                raise ServerError(
                    f"the service's models changed from {version} to {result.model_version}; run the job again"
                )
            for box in result.boxes:
                if self._only_reliable and box.verdict == "keep" and not box.text_reliable:
                    box.verdict, box.reason = "ignore", "its text is not reliable"
            line = Record(
                key=item.key, image=logged_name(item.image), options=item.options, boxes=item.boxes, result=result
            ).line()
            if isinstance(work, Result):
                self.summary.counts["reused"] += 1
            else:
                journal.add(line)
            log.write(line)
            self.summary.add(result, len(item.boxes))
            self.summary.read_as.add(item.file.format.name)
            if result.quality < self._min_quality:
                self.summary.low_quality.append(item.image)
                yield item, None
            else:
                page = item.page.refined(result)
                yield item, page.detached(item.image) if self.destination.converts(item.file) else page

    def _write(self, finished: Iterable[tuple[Item, Page | None]]) -> None:
        where, written = self.destination, set[str]()
        for name, group in groupby(finished, lambda pair: where.name_for(pair[0].file, pair[0].image)):
            pairs = iter(group)
            if name not in written:
                written.add(name)
                self._write_file(where.path_for(name), pairs)
            self.summary.errors += [
                f"{item.file.path}: other labels were already written to {name}" for item, _ in pairs
            ]

    def _write_file(self, path: Path, pairs: Iterator[tuple[Item, Page | None]]) -> None:
        """Takes all of `pairs`, or only the first for a format with a file for each image."""
        item, first = next(pairs)
        kind = self.destination.format_for(item.file)
        self.summary.written_as.add(kind)
        if kind.per_image and first is None:
            path.unlink(missing_ok=True)  # from an earlier run
            return
        pages = chain([first], () if kind.per_image else (page for _, page in pairs))
        with replacing(path) as file:
            file.writelines(
                kind.write(filter(None, pages), None if self.destination.converts(item.file) else item.file)
            )

    def _nothing_matched(self) -> str:
        if all(not page.regions for file in self.files for page in file.pages()):
            return f"{self.files[0].path} holds no boxes, and names no image in {self.index.root}"
        return f"no label names an image in {self.index.root}: the first wants {self.summary.without_image[0]!r}"


def _pages(file: LabelFile, summary: Summary) -> Iterable[Page]:
    """All of a file's pages, or none: a label file with a fault is not written in part."""
    try:
        if file.format.per_image:
            return list(file.pages())
        for _ in file.pages():
            pass
    except InputError as error:
        summary.errors.append(str(error))
        return []
    return file.pages()


def _check_size(page: Page, result: Result) -> None:
    actual = result.width, result.height
    if page.size and page.size != actual:
        cause = "EXIF orientation turns it; see --pixels" if page.size == actual[::-1] else "it may have been resized"
        raise InputError(
            f"the labels are for {page.size[0]} x {page.size[1]} pixels, but it is {actual[0]} x {actual[1]}: {cause}"
        )
