"""The log of every box's input and result, which is also what a job resumes from."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from boxadjuster.datasets.images import ImageIndex
from boxadjuster.datasets.pages import page_name
from boxadjuster.imaging.decoding import Picture, decode
from boxadjuster_client import InputError
from boxadjuster_client.formats import Page
from boxadjuster_client.store import Record

Place = tuple[int, int]  # of a line: its offset and its length


def logged_name(image: str) -> str:
    """A file name in an old encoding has bytes that JSON cannot hold."""
    return image.encode(errors="replace").decode()


def name_of(page: Page) -> str:
    """As its file names it, with the number of a later page of a TIFF or PDF."""
    return page_name(page.image, page.number or 1)


def read_log(path: Path) -> Iterator[Record]:
    with path.open("rb") as lines:
        yield from map(Record.model_validate_json, lines)


def lines_of(path: Path) -> Iterator[tuple[Place, bytes]]:
    offset = 0
    with path.open("rb") as file:
        for line in file:
            yield (offset, len(line)), line
            offset += len(line)


def images_in(path: Path) -> Iterator[tuple[str, Place]]:
    """Parses only the start of each line."""
    for place, line in lines_of(path):
        with suppress(ValueError, KeyError):
            yield json.loads(line.partition(b',"options":')[0] + b"}")["image"], place


def record_at(path: Path, place: Place) -> Record:
    with path.open("rb") as file:
        file.seek(place[0])
        return Record.model_validate_json(file.read(place[1]))


@dataclass(eq=False)
class Entry:
    """Where one line of the log came from, and where it went. What a log without a ledger does not say is empty."""

    image: str
    digest: str = ""  # SHA-256 of the image
    images: str = ""  # IMAGES and LABELS of the run that refined it
    labels: str = ""
    file: str = ""  # the label file in LABELS, and its name for the image
    page: str = ""
    part: str = ""  # `train` or `val`, under --val
    name: str = ""  # the label file in that folder of OUT
    shown: str = ""  # the copy of the image that it names, if it does
    format: str = ""
    converted: bool = True
    left_out: bool = False
    corrected: bool = False

    @property
    def output(self) -> str:
        return f"{self.part}/{self.name}" if self.part else self.name

    @property
    def written_name(self) -> str:
        return self.shown or (self.image if self.converted else self.page)


class Logged:
    """An image with its line of the log. However many writers look at it, it is read and decoded once."""

    def __init__(self, entry: Entry, record: Record, index_of: Callable[[str], ImageIndex]) -> None:
        self.record, self.image, self.left_out, self.corrected = record, entry.image, entry.left_out, entry.corrected
        self._entry, self._index_of = entry, index_of

    @cached_property
    def data(self) -> bytes | None:
        """None if the image is gone, or is no longer the one that was refined."""
        try:
            data = self._index_of(self._entry.images).read(self.image)
        except InputError:
            return None
        return data if self._entry.digest in ("", hashlib.sha256(data).hexdigest()) else None

    @property
    def was_missed(self) -> bool:
        """Whether a writer has asked for the image in vain."""
        return vars(self).get("data", b"") is None

    @cached_property
    def picture(self) -> Picture | None:
        try:
            return decode(self.data, self.record.options.pixels == "displayed", in_colour=True) if self.data else None
        except InputError:
            return None


class Indexes:
    """Opens each IMAGES that entries name when it is first needed. `images` serves for those that name none."""

    def __init__(self, images: str) -> None:
        self._images, self._open = images, dict[str, ImageIndex]()

    def know(self, images: str, index: ImageIndex) -> None:
        self._open[images] = index

    def __call__(self, images: str) -> ImageIndex:
        images = images if images and Path(images).exists() else self._images
        if images not in self._open:
            self._open[images] = ImageIndex(Path(images))
        return self._open[images]
