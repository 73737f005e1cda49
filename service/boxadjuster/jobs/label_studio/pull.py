"""Takes the annotations that people have submitted on pushed tasks back into OUT."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Any

from boxadjuster.jobs.corrections import Correction
from boxadjuster.jobs.label_studio.origins import RegionOrigin, TaskOrigin, origin_of, pushed_prediction
from boxadjuster.jobs.label_studio.project import OURS, default_title, find_project
from boxadjuster.jobs.label_studio.server import ANNOTATED, Studio
from boxadjuster.jobs.pulled import store_corrections
from boxadjuster.jobs.run import Run
from boxadjuster_client import Box, InputError, shapes
from boxadjuster_client.formats import Region
from boxadjuster_client.formats.label_studio_regions import read_result
from boxadjuster_client.schemas import IGNORE

_SAME_PLACE = 0.05  # pixels: the editor's arithmetic moves a point that nobody touched


@dataclass
class Pulled:
    out: Path
    counts: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        n = self.counts
        lines = ["No task has been submitted yet, so nothing has changed."]
        if n["images"]:
            boxes = ", ".join(f"{n[key]:,} {key}" for key in ("accepted", "changed", "drawn", "deleted"))
            lines = [f"Annotated images: {n['images']:,}. Boxes: {boxes}.", f"Labels are in {self.out}."]
        notes = {
            "no text": "Boxes with no text, kept without one",
            "several": "Tasks with several annotations, of which the ground truth or else the latest was taken",
            "not pushed": "Annotated tasks that did not come from `push`, left out",
        }
        return lines + [f"{words}: {n[key]:,}" for key, words in notes.items() if n[key]]


def _same_place(a: Region, b: Region) -> bool:
    pairs = zip(a.points, b.points, strict=False)
    return len(a.points) == len(b.points) and all(
        max(abs(p[0] - q[0]), abs(p[1] - q[1])) < _SAME_PLACE for p, q in pairs
    )


def _label(region: Region, pushed: Region | None) -> str:
    """Someone who retypes the guess on an ignored box has read it, though they may not think to change its class."""
    text = " ".join(region.text.splitlines()).strip()
    retyped = pushed and pushed.ignore and text and text != pushed.text.strip()
    return IGNORE if region.ignore and not retyped else text


def corrected_boxes(
    annotation: list[Any], prediction: list[Any], size: tuple[int, int], tally: Counter[str]
) -> list[Box]:
    pushed, boxes = {region.id: region for region in read_result(prediction, size)}, []
    for region in read_result(annotation, size):
        before, points = pushed.pop(region.id, None), region.points
        if shapes.signed_area(points) < 0:  # drawn anticlockwise
            points = points[:1] + points[:0:-1]
        origin = RegionOrigin.model_validate((before and before.raw[0].get(OURS)) or {"points": points})
        unmoved, text = before is not None and _same_place(region, before), _label(region, before)
        fields = origin.model_dump(exclude={"row"}) | ({} if unmoved else {"points": points, "bezier": False})
        boxes.append((math.inf if origin.row is None else origin.row, Box(**fields, text=text)))
        tally["drawn" if not before else "accepted" if unmoved and text == _label(before, None) else "changed"] += 1
        tally["no text"] += not text
    tally["deleted"] += len(pushed)
    return [box for _, box in sorted(boxes, key=itemgetter(0))]


def _correction(task: dict[str, Any], origin: TaskOrigin, tally: Counter[str]) -> Correction:
    submitted = [annotation for annotation in task["annotations"] if not annotation["was_cancelled"]]
    chosen = max(submitted, key=lambda annotation: (annotation["ground_truth"], annotation["updated_at"]))
    prediction = pushed_prediction(task) or {"result": []}
    boxes = corrected_boxes(chosen["result"], prediction["result"], origin.size, tally)
    tally.update(images=1, several=len(submitted) > 1)
    return Correction(image=origin.image, digest=origin.sha256, boxes=boxes, began_from=origin.key)


def _corrections(studio: Studio, project: int, pulled: Pulled) -> Iterator[Correction]:
    of_annotations = "result", "was_cancelled", "ground_truth", "updated_at"
    for task in studio.tasks(project, "id", "meta", "predictions", "annotations", *of_annotations, only=ANNOTATED):
        if not (origin := origin_of(task)):
            pulled.counts["not pushed"] += 1
            continue
        try:
            yield _correction(task, origin, pulled.counts)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            pulled.errors.append(f"task {task['id']}, {origin.image}: its regions cannot be read: {str(error)[:200]}")


def pull(studio: Studio, out: Path, name: str | None = None, overwrite: bool = False) -> Pulled:
    """An annotation stands for its whole image. `name` is a project's title or number."""
    Run.open(out)  # a mistyped OUT is not to be taken for a missing project
    name, pulled = name or default_title(out), Pulled(out)
    if not (project := find_project(studio, name)):
        raise InputError(f"Label Studio has no project called {name!r}: give its title or number with --project")
    if corrections := list(_corrections(studio, project["id"], pulled)):
        pulled.errors += store_corrections(out, corrections, overwrite=overwrite).errors
    return pulled
