"""A job's inputs: each page of its labels with its image, and the other spotters' boxes on that image."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from boxadjuster.datasets.images import ImageIndex
from boxadjuster_client import Box, InputError
from boxadjuster_client.formats import Format, LabelFile, Page


@dataclass
class NoLabels(Format):
    """Stands in for the label file of images that have none: an empty page for each."""

    images: list[str]
    name = "images alone"
    file_name = ""

    def read(self, file: LabelFile) -> Iterator[Page]:
        return (Page(image, [], annotated=False) for image in self.images)


def other_boxes(index: ImageIndex, spotters: Sequence[list[LabelFile]], errors: list[str]) -> dict[str, list[Box]]:
    """By image. They are always hints, whoever drew them."""
    boxes = defaultdict[str, list[Box]](list)
    for spotter, files in enumerate(spotters, 1):
        for file in files:
            try:
                for page in list(file.pages()):
                    if image := index.find(page):
                        marks = {"spotter": spotter, "text_mode": "hint", "id": None}
                        boxes[image] += [box.model_copy(update=marks) for box in page.boxes()]
            except InputError as error:
                errors.append(str(error))
    return boxes
