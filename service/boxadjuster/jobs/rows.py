"""Tells which rows of a label file are still the logged boxes that they were written from."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np

from boxadjuster.datasets.images import bare
from boxadjuster.jobs.log import name_of
from boxadjuster.jobs.summary import can_be_written, is_written
from boxadjuster_client import RefinedBox, Result, shapes
from boxadjuster_client.formats import Format, Page, Region
from boxadjuster_client.schemas import IGNORE, Point

T = TypeVar("T")
_ROUNDING = 0.75  # in pixels: more than a format's own rounding, and less than a person's smallest move


def rows_of(page: Page) -> list[Region]:
    return [row for row in page.regions if can_be_written(row.points)]


def label_of(box: RefinedBox) -> str:
    return box.text if box.verdict == "keep" else IGNORE


def same_label(row: Region, box: RefinedBox) -> bool:
    return row.label.split() == label_of(box).split()


def _forms(box: RefinedBox) -> Iterator[list[Point]]:
    """The shapes that the formats make of a box."""
    yield box.points
    yield (polygon := shapes.outline(box.points, box.bezier))
    yield shapes.rectangle(*shapes.bounds(polygon))
    yield (quad := shapes.enclosing_quad(polygon))
    yield shapes.enclosing_quad([*quad, quad[-1]])
    yield shapes.polygon_to_bezier(box.points)


def _same_shape(row: Region, box: RefinedBox, size: tuple[int, int]) -> bool:
    if len(row.points) == len(box.points) and all(
        abs(x - u) < _ROUNDING and abs(y - v) < _ROUNDING for (x, y), (u, v) in zip(row.points, box.points, strict=True)
    ):
        return True
    points = np.clip(row.points, 0, size)  # as Label Studio's files are
    for form in _forms(box):
        distances = np.abs(points[:, None] - np.clip(form, 0, size)).max(2)
        if max(distances.min(0).max(), distances.min(1).max()) < _ROUNDING:
            return True
    return False


class Comparison:
    """The rows of a page beside the boxes of a result."""

    def __init__(self, page: Page, result: Result, kind: Format) -> None:
        size = result.width, result.height
        if page.to_pixels or page.size not in (None, size):
            page = replace(page, regions=list(map(copy, page.regions)))
            page.scale_to(size)
        self.rows = rows_of(page)
        self._boxes, self._kind = list(filter(is_written, result.boxes)), kind
        self._bounds = np.array([shapes.bounds(box.points) for box in self._boxes]).reshape(-1, 4)
        self.has_text = any(row.text for row in self.rows)  # some formats hold none
        self.unchanged: list[RefinedBox | None] = []  # for each row
        free, following = set(range(len(self._boxes))), 0
        for row in self.rows:
            candidates = ((index, self._boxes[index]) for index in self._candidates(row, following) if index in free)
            same = (pair for pair in candidates if self._same_text(row, pair[1]) and _same_shape(row, pair[1], size))
            index, box = next(same, (following - 1, None))
            self.unchanged.append(box)
            free.discard(index if box else -1)
            following = index + 1
        rest = [self._boxes[index] for index in sorted(free)]
        self.unseen = [box for box in rest if box.verdict != "keep" and not kind.ignore_mark]  # the format has no row
        self.matched = len(self._boxes) - len(free)
        self.differences = max(len(self.rows) - self.matched, len(rest) - len(self.unseen))

    def _same_text(self, row: Region, box: RefinedBox) -> bool:
        if self.has_text or row.ignore:
            return same_label(row, box)
        return box.verdict == "keep" or not self._kind.ignore_mark

    def _candidates(self, row: Region, following: int) -> Iterator[int]:
        yield following
        yield from self._overlapping(row, 0)

    def _overlapping(self, row: Region, least: float) -> list[int]:
        """Best first, by the IoU of upright bounds."""
        own = np.array(shapes.bounds(row.points))
        sides = np.minimum(self._bounds[:, 2:], own[2:]) - np.maximum(self._bounds[:, :2], own[:2]) + 1
        shared = sides.clip(0).prod(1)
        iou = shared / (
            (self._bounds[:, 2:] - self._bounds[:, :2] + 1).prod(1) + (own[2:] - own[:2] + 1).prod() - shared
        )
        near = np.flatnonzero(iou > least)
        return [int(index) for index in near[np.argsort(-iou[near])]]

    def nearest(self, row: Region) -> RefinedBox | None:
        """The box that a changed row was probably made from."""
        return next((self._boxes[index] for index in self._overlapping(row, 0.3)), None)


def _endings(name: str) -> tuple[str, str]:
    path = bare(name).lower().replace("\\", "/")
    return "/" + path, path.rpartition("/")[2]


class ByImage(Generic[T]):
    """Finds what a page was written from: by the image's name, and among equal names by its rows."""

    def __init__(self, result_of: Callable[[T], Result]) -> None:
        self._result_of, self._items = result_of, defaultdict[str, list[T]](list)

    def add(self, image: str, item: T) -> None:
        for key in _endings(image):
            self._items[key].append(item)

    def find(self, page: Page, kind: Format) -> tuple[T, Comparison] | None:
        keys = (_endings(name)[part] for part in (0, 1) for name in (name_of(page), page.image, *page.aliases))
        items = next((self._items[key] for key in keys if key in self._items), [])
        pairs = ((item, Comparison(page, self._result_of(item), kind)) for item in items)
        return min(pairs, key=lambda pair: pair[1].differences, default=None)
