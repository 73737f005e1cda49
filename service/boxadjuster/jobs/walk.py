"""Goes through a job's inputs in the order of OUT's files, and learns which earlier images have left them."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from boxadjuster.datasets.destination import Destination
from boxadjuster.jobs.inputs import Contents, Labels
from boxadjuster.jobs.label_files import Outcome
from boxadjuster.jobs.log import Entry, name_of
from boxadjuster.jobs.output import Output
from boxadjuster.jobs.split import split
from boxadjuster.jobs.summary import Summary
from boxadjuster_client.formats import LabelFile, Page


@dataclass(frozen=True)
class Within:
    """The IMAGES that names in OUT are relative to, and what it adds to the names of this run's."""

    images: str
    prefix: str = ""
    whole: bool = True

    @classmethod
    def of(cls, images: Path, notes: dict[str, Any]) -> "Within":
        """Some of the last run's images, refined again, keep their names."""
        images, last = Path(os.path.abspath(images)), notes.get("settings", {}).get("images")
        if last and images != Path(last) and images.is_relative_to(last):
            folder = images if images.is_dir() else images.parent
            prefix = "".join(f"{part}/" for part in folder.relative_to(last).parts)
            inside = prefix if images.is_dir() else prefix + images.name
            if not all(entry["image"].startswith(inside) for entry in notes["entries"]):
                return cls(last, prefix, whole=False)
        return cls(str(images))


@dataclass
class Stop:
    file: LabelFile
    page: Page
    image: str  # in the job's index
    entry: Entry

    @property
    def original(self) -> LabelFile | None:
        return None if self.entry.converted else self.file


class Walk:
    def __init__(self, labels: Labels, where: Destination, within: Within, output: Output, summary: Summary) -> None:
        self._labels, self._where, self._within, self._output, self._summary = labels, where, within, output, summary
        self._images = {within.prefix + name for name in labels.index.names}
        self.files = {file.name for file in labels.files}
        self._sound: set[str] = set()  # the files that have been read, and whose every page has an image
        self._named: set[tuple[str, str]] = set()  # each file with each image that it names
        self._by_file, self._by_page = defaultdict[str, list[Entry]](list), dict[tuple[str, str], Entry]()
        for last in output.earlier.places:
            self._by_file[last.file].append(last)
            self._by_page[last.file or last.name, last.page] = last
        self._parts: dict[str, str] = {}
        self._coming: set[str] = set()
        if (settings := output.settings).val:
            for file in labels.files:
                self._coming.update(within.prefix + name for name in self._read(file, again=True).images)
            earlier = {last.image for last in output.earlier.places if not self.removed(last)}
            self._parts = split(self._coming | earlier, settings.val, settings.seed)

    def removed(self, last: Entry) -> bool:
        """Only a run on the same IMAGES and LABELS can tell, and a misspelt name is no removal."""
        if not self._within.whole or (last.images, last.labels) != (self._within.images, self._output.settings.labels):
            return False
        unnamed = last.file in self._sound and (last.file, last.image) not in self._named
        return last.image not in self._images or last.file not in self.files or unnamed

    def coming(self, last: Entry) -> bool:
        return last.image in self._coming

    def _read(self, file: LabelFile, again: bool) -> Contents:
        contents = self._labels.read(file, again)
        self._named.update((file.name, self._within.prefix + name) for name in contents.images)
        if not contents.errors and not contents.without_image:
            self._sound.add(file.name)
        return contents

    def stops(self) -> Iterator[Stop | Outcome]:
        """A `Stop` is to be refined, and an `Outcome` is carried over."""
        parts, summary = self._output.settings.parts, self._summary
        unlabelled, doubts = dict.fromkeys(self._labels.index.names), set[str]()
        for part in parts:
            for file in self._labels.files:
                contents = self._read(file, again=part != parts[-1])
                if part == parts[0]:
                    summary.errors += contents.errors
                    summary.without_image += contents.without_image
                    for page, _ in contents.pages:
                        if page.doubt and page.doubt not in doubts:
                            doubts.add(page.doubt)
                            summary.warnings.append(f"{file.path}: {page.doubt}")
                if contents.errors and not contents.pages:
                    yield from self._unread(file, part)
                for page, image in contents.pages:
                    if image is None:
                        yield from self._without_image(file, page, part)
                    elif self._parts.get(name := self._within.prefix + image, "") == part:
                        unlabelled.pop(image, None)
                        yield Stop(file, page, image, self._entry(file, page, name, part))
        summary.without_labels = list(unlabelled)

    def _entry(self, file: LabelFile, page: Page, image: str, part: str) -> Entry:
        where = self._where
        return Entry(
            image,
            images=self._within.images,
            labels=self._output.settings.labels,
            file=file.name,
            page=name_of(page),
            part=part,
            name=where.name_for(file, image),
            format=where.format_for(file).name,
            converted=where.converts(file),
        )

    def _unread(self, file: LabelFile, part: str) -> Iterator[Outcome]:
        for last in self._by_file.get(file.name, ()):
            if (last.part, last.name) == (part, self._where.name_for(file, last.image)):
                yield replace(self._output.carried(last), frozen=not last.converted)

    def _without_image(self, file: LabelFile, page: Page, part: str) -> Iterator[Outcome]:
        last = self._by_page.get((file.name, name_of(page)))
        if last and not self.removed(last) and self._parts.get(last.image, "") == part:
            entry = self._entry(file, page, last.image, part)
            yield self._output.carried(last, entry, None if entry.converted else file, page)
        elif not last and self._output.was_unrefined(file, page) and part == self._output.settings.parts[0]:
            entry = self._entry(file, page, page.image, part)
            if not entry.converted:
                yield Outcome(entry, None, file, page)
