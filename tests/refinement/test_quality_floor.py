"""Floors under the quality on real images, some points below what is measured on the same ones."""

from collections import Counter
from dataclasses import replace
from itertools import islice

import pytest

from boxadjuster.datasets.images import ImageIndex
from boxadjuster.evaluation.accuracy import figures, labelled, tally
from boxadjuster_client.formats import Page


@pytest.mark.parametrize(
    ("folder", "labels", "count", "find", "exact_f", "covered", "most_wrong"),
    [
        ("icdar2015/dev", "spotter", 100, False, 47, 27, 10),
        ("icdar2015/dev", "spotter", 40, True, 54, 27, 10),
        ("funsd/dev", "tesseract", 6, False, 68, 55, 10),
        ("exact", "slips", 38, False, 88, 84, 1),
    ],
)
def test_the_labels_stay_good(data, refiner, folder, labels, count, find, exact_f, covered, most_wrong):
    index, total = ImageIndex(data / folder / "images"), Counter()
    truth = dict(labelled(index, data / folder / "gt"))
    for name, regions in islice(labelled(index, data / folder / labels), count):
        page = Page(name, regions)
        result = refiner.refine(index.read(name), page.boxes(), unit="word", find=find)
        true = [
            replace(region, ignore=region.ignore or not any(map(str.isalnum, region.text))) for region in truth[name]
        ]
        found = page.refined(result).regions
        total.update(tally(true, found, [""] * len(found), [False] * len(true)))
    scores = figures(total)
    assert scores["exact F"] > exact_f and scores["reliable and right"] > covered, scores
    assert scores["wrong of reliable"] < most_wrong, scores
