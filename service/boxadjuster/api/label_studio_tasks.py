"""What the ML backend answers for one task: its imported boxes refined, its text found, or a drawn box refined."""

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, TypeAlias

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from boxadjuster.api.label_studio_images import fetch_image
from boxadjuster.api.runtime import Runtime
from boxadjuster.imaging.decoding import displayed_size
from boxadjuster.jobs.doubts import mean_p_label
from boxadjuster.jobs.label_studio.prelabels import is_shown, prelabel
from boxadjuster.jobs.label_studio.project import OURS, Config
from boxadjuster.jobs.label_studio.server import Studio
from boxadjuster_client import InputError, Options, Result
from boxadjuster_client.formats import Page, Region
from boxadjuster_client.formats.label_studio_regions import Controls, has_shape, read_result, write_region

Entries: TypeAlias = list[dict[str, Any]]


class Prediction(BaseModel):
    model_version: str | None = None
    result: Entries = []
    score: float | None = None


class Task(BaseModel):
    id: int | None = None
    data: dict[str, Any]
    predictions: list[Prediction] = []


def _regions(entries: Entries, size: tuple[int, int]) -> list[Region]:
    try:
        return read_result(entries, size)  # percentages hold for the image at any size
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
        raise InputError(f"its regions cannot be read: {str(error)[:200]}") from None


def _as_polygon(box: Region, controls: Controls) -> Region:
    """A refined box is seldom a rectangle, so it moves to the polygon control if there is one of the same kind."""
    twin = controls.shape_type.replace("polygon", "rectangle")
    if twin == controls.shape_type or not any(entry.get("type") == twin for entry in box.raw):
        return box
    moved = {"type": controls.shape_type, "from_name": controls.shape}
    entries = []
    for entry in box.raw:
        value = {key.replace("rectangle", "polygon"): item for key, item in entry["value"].items() if key != "x"}
        entries.append({**entry, **(moved if entry.get("type") == twin else {}), "value": value})
    return replace(box, raw=entries)


def _prediction(regions: list[Region], result: Result, config: Config) -> Prediction | None:
    entries: Entries = []
    taken, size = set[str](), (result.width, result.height)
    for index, box in enumerate(filter(is_shown, result.boxes)):
        source = regions[box.sources[0]] if box.sources else None
        if source and box.points != source.points:
            source = _as_polygon(source, config.controls)
        own_id = str(box.id or f"{OURS}-{index}")
        taken.add(own_id := f"{own_id}-{index}" if own_id in taken else own_id)
        entries += prelabel(box, own_id, size, config, source)
    return Prediction(result=entries, score=mean_p_label(result.boxes)) if entries else None


def just_drawn(context: Entries) -> list[Region]:
    """Label Studio sends every region of the same class, oldest first. These are the ones that wait for an answer.

    Those before the last were drawn while a request was under way, or by hand. They must come back, though unmoved,
    as the editor deletes every smart box when it accepts a reply.
    """

    def by_hand(region: Region) -> bool:
        return all(entry.get("origin", "manual") == "manual" for entry in region.raw)

    newest = _regions(context, (100, 100))[::-1]
    if not newest or not by_hand(newest[0]):
        return []
    return [newest[0], *takewhile(lambda region: by_hand(region) and not region.text, newest[1:])][::-1]


def suggested(entries: Entries) -> Entries:
    """Once accepted, such a region no longer counts as drawn by hand."""
    return [entry | {"origin": "prediction"} for entry in entries]


@dataclass(frozen=True)
class Predictor:
    runtime: Runtime
    studio: Studio
    config: Config

    def _open(self, task: Task, entries: Entries) -> tuple[bytes, Page]:
        link = task.data.get(self.config.field, task.data.get("$undefined$"))
        if not isinstance(link, str):
            raise InputError(f"the task has no image in its field {self.config.field!r}")
        data = fetch_image(self.studio, link, task.id)
        return data, Page("", _regions(entries, displayed_size(data)))

    async def predict(self, task: Task) -> Prediction | None:
        """None rather than no regions: Label Studio would store those, hide the others, and never ask again."""
        newest = [p for p in reversed(task.predictions) if any(has_shape(entry.get("value")) for entry in p.result)]
        imported = next((p for p in newest if not (p.model_version or "").startswith(OURS)), None)
        if not imported and (refined := next((p for p in newest if p.model_version == OURS), None)):
            return refined  # as it is, since annotators are shown one version only
        data, page = await run_in_threadpool(self._open, task, imported.result if imported else [])
        options = Options(unit=self.runtime.settings.label_studio_unit) if imported else Options(find=True, unit="word")
        result = await self.runtime.refine(data, await run_in_threadpool(page.boxes), options)
        return await run_in_threadpool(_prediction, page.regions, result, self.config)

    async def refine_drawn(self, task: Task, entries: Entries) -> Entries:
        """It keeps its shape and class, and is never dropped."""
        data, page = await run_in_threadpool(self._open, task, entries)
        result = await self.runtime.refine(data, page.boxes(), Options(text="trusted", keep_above=0))
        (drawn,), (box,) = page.regions, result.boxes
        if box.outcome in {"passed", "unusable"}:
            return entries
        region = replace(drawn, points=box.points, text=box.text, moved=box.points != drawn.points)
        return write_region(region, str(drawn.id or OURS), (result.width, result.height), self.config.controls)
