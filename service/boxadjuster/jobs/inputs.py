"""A job's inputs: each page of its labels with its image, and the other spotters' boxes on that image."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from boxadjuster.datasets.images import ImageIndex
from boxadjuster.jobs.flags import Flags
from boxadjuster_client import Box, InputError
from boxadjuster_client.formats import Format, LabelFile, Page, ReadOptions, find_label_files
from boxadjuster_client.schemas import BOXES, as_boxes


@dataclass
class NoLabels(Format):
    """Stands in for the label file of images that have none: an empty page for each."""

    images: list[str]
    name = "images alone"
    file_name = ""

    def read(self, file: LabelFile) -> Iterator[Page]:
        return (Page(image, [], annotated=False) for image in self.images)


@dataclass
class Contents:
    """A label file with a fault has no pages, so that it is not written in part."""

    pages: list[tuple[Page, str | None]] = field(default_factory=list)  # each with its image
    errors: list[str] = field(default_factory=list)
    without_image: list[str] = field(default_factory=list)

    @property
    def images(self) -> list[str]:
        return [image for _, image in self.pages if image]


class Labels:
    def __init__(
        self, index: ImageIndex, path: Path | None, source: str | None = None, options: ReadOptions | None = None
    ) -> None:
        self.path, self.index, self._flags = path, index, Flags(path) if path else None
        self.files = (
            find_label_files(path, source, options) if path else [LabelFile(index.root, "", NoLabels(index.names))]
        )
        self._whole_sets: dict[str, Contents] = {}

    def read(self, file: LabelFile, again: bool = False) -> Contents:
        """With `again`, a file for many images stays in memory for the next call."""
        contents = self._whole_sets.pop(file.name, None) or self._read(file)
        if again and not file.format.per_image:
            self._whole_sets[file.name] = contents
        return contents

    def _read(self, file: LabelFile) -> Contents:
        try:
            pages = list(file.pages())
        except InputError as error:
            return Contents(errors=[str(error)])
        if not self._flags:
            return Contents([(page, page.image) for page in pages])
        self._flags.restore(file, pages)
        contents = Contents()
        for page in pages:
            try:
                if (image := self.index.find(page)) is None:
                    contents.without_image.append(file.name if file.format.per_image else page.image)
            except InputError as error:
                image = None
                contents.errors.append(f"{file.path}: {error}")
            contents.pages.append((page, image))
        return contents

    def nothing_matched(self, wanted: list[str]) -> InputError:
        root = self.index.root
        if not wanted or all(not page.regions for file in self.files for page, _ in self.read(file).pages):
            return InputError(f"{self.files[0].path} holds no boxes, and names no image in {root}")
        return InputError(f"no label names an image in {root}: the first wants {wanted[0]!r}")


class OtherSpotters:
    """The boxes of `--also`. They are hints, whoever drew them, and an ignored one is a box without text."""

    def __init__(self, spotters: Sequence[Labels]) -> None:
        self.errors: list[str] = []
        self.sizes = defaultdict[str, set[tuple[int, int]]](set)  # as the files declare them
        self._boxes = defaultdict[str, list[bytes]](list)  # as JSON, which takes a tenth of the memory
        for number, labels in enumerate(spotters, 1):
            wanted, errors, matched = list[str](), list[str](), False
            for file in labels.files:
                contents = labels.read(file)
                wanted, errors = wanted or contents.without_image, errors + contents.errors
                for page, image in contents.pages:
                    if image:
                        self._add(image, page, number)
                        matched = True
            if not matched:
                raise InputError(f"--also {labels.path}: {errors[0] if errors else labels.nothing_matched(wanted)}")
            self.errors += errors

    def _add(self, image: str, page: Page, spotter: int) -> None:
        fields = (
            {"points": row.points, "text": None if row.ignore else row.text, "score": row.score, "bezier": row.bezier}
            | {"spotter": spotter, "text_mode": "hint"}
            for row in page.regions
        )
        try:
            self._boxes[image].append(BOXES.dump_json(as_boxes(fields), exclude_none=True))
        except InputError as error:
            self.errors.append(f"--also, {image}: {error}")
        if page.size:
            self.sizes[image].add(page.size)

    def after(self, boxes: list[Box], image: str) -> list[Box]:
        others = [box for data in self._boxes.get(image, ()) for box in BOXES.validate_json(data)]
        return as_boxes(boxes + others) if others else boxes
