"""Scores labels against ground truth: exact text, ICDAR 2015's matching, IoU, and word accuracy."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import shapely

from boxadjuster.datasets.images import ImageIndex
from boxadjuster.imaging.arrays import Array
from boxadjuster.imaging.decoding import Picture
from boxadjuster.imaging.rectified import UnusableBoxError, rectify
from boxadjuster.models.recognizer import Recognizer, plain
from boxadjuster_client import Box, InputError
from boxadjuster_client.formats import ReadOptions, Region, find_label_files

_OVERLAPS = 0.3  # the IoU from which a box counts as an attempt at a word


def _shapes(regions: list[Region]) -> Array:
    usable = (r.polygon if len(r.points) > 2 and np.isfinite(r.points).all() else None for r in regions)
    return np.array([shapely.make_valid(shapely.Polygon(points)) for points in usable], object)


def overlaps(truth: list[Region], found: list[Region]) -> tuple[Array, Array]:
    """[truth, found] IoUs, and the share of each found box that each true one covers."""
    a, b = _shapes(truth), _shapes(found)
    shared = np.zeros((len(a), len(b)))
    rows, columns = shapely.STRtree(b).query(a)
    shared[rows, columns] = shapely.area(shapely.intersection(a[rows], b[columns]))
    area_a, area_b = shapely.area(a)[:, None], shapely.area(b)
    return shared / np.maximum(area_a + area_b - shared, 1e-9), shared / np.maximum(area_b, 1e-9)


def match(truth: list[Region], found: list[Region]) -> tuple[list[tuple[int, int]], int]:
    """The (true, found) pairs with IoU above 0.5, and how many found boxes count: not `###`, nor mostly on it."""
    ious, covered = overlaps(truth, found)
    ignored = np.array([region.ignore for region in truth], bool)
    free = ~(covered[ignored] > 0.5).any(0) & ~np.array([region.ignore for region in found], bool)
    counted, pairs = int(free.sum()), []
    for row in np.flatnonzero(~ignored):
        for column in np.flatnonzero(free & (ious[row] > 0.5))[:1]:
            free[column] = False
            pairs.append((int(row), int(column)))
    return pairs, counted


def _exactly(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def _readings(recognizer: Recognizer, picture: Picture, regions: list[Region]) -> list[str]:
    boxes = {}
    for index, region in enumerate(regions):
        with suppress(UnusableBoxError):
            rectified = rectify(picture, Box(points=region.points, bezier=region.bezier))
            boxes[index] = recognizer.plane_of(rectified), rectified.quad
    texts = {index: reading.text for index, reading in zip(boxes, recognizer.read(list(boxes.values())), strict=True)}
    return [texts.get(index, "") for index in range(len(regions))]


def tally(truth: list[Region], found: list[Region], readings: list[str], attempted: Array) -> Counter[str]:
    """`attempted` marks the true words on which IoU and word accuracy are measured."""
    pairs, counted = match(truth, found)
    counts: Counter[str] = Counter(legible=sum(not r.ignore for r in truth), boxes=counted, matched=len(pairs))
    exact = [_exactly(found[j].text or readings[j]) == _exactly(truth[i].text) for i, j in pairs]
    reliable = [right for (_, j), right in zip(pairs, exact, strict=True) if found[j].reliable]
    counts.update(exact=sum(exact), reliable=len(reliable), reliable_right=sum(reliable))
    counts["spotted"] = sum(plain(found[j].text or readings[j]) == plain(truth[i].text) for i, j in pairs)
    ious = overlaps(truth, found)[0]
    for row in np.flatnonzero(attempted):
        best = ious[row].max(initial=0)
        counts.update(words=1, iou=best)
        counts["read"] += best > _OVERLAPS and plain(readings[ious[row].argmax()]) == plain(truth[row].text)
    return counts


def figures(n: Counter[str]) -> dict[str, float]:
    ratios = {
        "exact F": (2 * n["exact"], n["boxes"] + n["legible"]),
        "precision": (n["matched"], n["boxes"]),
        "recall": (n["matched"], n["legible"]),
        "detection F": (2 * n["matched"], n["boxes"] + n["legible"]),
        "end-to-end F": (2 * n["spotted"], n["boxes"] + n["legible"]),
        "mean IoU": (n["iou"], n["words"]),
        "word accuracy": (n["read"], n["words"]),
        "reliable and right": (n["reliable_right"], n["legible"]),
        "wrong of reliable": (n["reliable"] - n["reliable_right"], n["reliable"]),
    }
    return {name: round(100 * float(part) / max(whole, 1), 1) for name, (part, whole) in ratios.items()}


def labelled(index: ImageIndex, labels: Path) -> Iterator[tuple[str, list[Region]]]:
    for file in find_label_files(labels, None, ReadOptions(unit="word")):
        yield from ((image, page.regions) for page in file.pages() if (image := index.find(page)))


def evaluate(recognizer: Recognizer, images: Path, truth: Path, labels: list[Path]) -> list[dict[str, float]]:
    """The figures of each label set, over the images that have ground truth. A set without one missed its words."""
    index = ImageIndex(images)
    sets = [dict(labelled(index, path)) for path in (truth, *labels)]
    for path, found in zip((truth, *labels), sets, strict=True):
        if not found.keys() & sets[0].keys():
            raise InputError(f"no label in {path} is for an image in {images} that has ground truth")
    totals = [Counter[str]() for _ in labels]
    for image, true in sets[0].items():
        picture = index.picture(image)
        legible = np.array([not region.ignore for region in true], bool)
        attempted = legible & (overlaps(true, sets[1].get(image, []))[0].max(1, initial=0) > _OVERLAPS)
        for total, found in zip(totals, sets[1:], strict=True):
            regions = found.get(image, [])
            total.update(tally(true, regions, _readings(recognizer, picture, regions), attempted))
    return [figures(total) for total in totals]
