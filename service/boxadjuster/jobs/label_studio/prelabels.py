"""Refined boxes as the regions that a person is shown: each with its best guess, and any cause for doubt."""

from dataclasses import replace
from typing import Any

from boxadjuster.jobs.doubts import doubts
from boxadjuster.jobs.label_studio.project import Config
from boxadjuster.jobs.summary import is_written
from boxadjuster_client import RefinedBox
from boxadjuster_client.formats import Region
from boxadjuster_client.formats.label_studio_regions import IGNORE_CLASS, write_region

CHECK_CLASS = "Check"


def is_shown(box: RefinedBox) -> bool:
    return is_written(box) and len(box.points) > 2


def prelabel(
    box: RefinedBox, own_id: str, size: tuple[int, int], config: Config, source: Region | None = None
) -> list[dict[str, Any]]:
    """`source` is the region of Label Studio's that the box came from. It keeps a class that says something."""
    source = source or Region([])
    region = replace(source, points=box.points, bezier=box.bezier, text=box.text, moved=box.points != source.points)
    region.ignore = False
    causes = doubts(box)
    mark = IGNORE_CLASS if box.verdict == "ignore" else CHECK_CLASS if causes else None
    entries = write_region(region, own_id, size, config.controls)
    for entry in entries:
        entry["score"] = box.p_label
        if causes:
            entry["meta"] = {"text": ["; ".join(causes)]}
        kind = entry.get("type", "")
        if mark in config.classes and kind.endswith("labels") and entry["value"].get(kind) == [config.controls.label]:
            entry["value"][kind] = [mark]
    return entries
