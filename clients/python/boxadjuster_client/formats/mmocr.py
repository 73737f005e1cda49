"""MMOCR 1.x: its annotation file, and the file that its inferencers save for each image."""

from collections.abc import Iterable, Iterator
from typing import Any

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import (
    Format,
    LabelFile,
    Page,
    Region,
    declared_size,
    flat,
    json_object,
    predicted_regions,
    region,
)

_METAINFO = {"dataset_type": "TextSpotDataset", "task_name": "textspotting", "category": [{"id": 0, "name": "text"}]}


def _region(item: Any) -> Region:
    points = item.get("polygon") or shapes.rectangle(*item["bbox"])
    return region(points, item.get("text"), item.get("ignore"), item, score=item.get("score"))


def _instance(box: Region) -> dict[str, Any]:
    fields = (
        {"polygon": flat(box.polygon), "bbox": list(shapes.bounds(box.polygon))} if box.moved or not box.raw else {}
    )
    score = {} if box.score is None else {"score": box.score}
    return {"bbox_label": 0, **box.record(**fields, **score, text=box.text, ignore=box.ignore)}


def _entry(page: Page) -> dict[str, Any]:
    size = dict(zip(("width", "height"), page.size or (), strict=False))
    return {**(page.raw or {}), "img_path": page.image, **size, "instances": [_instance(box) for box in page.regions]}


class Mmocr(Format):
    name = "mmocr"
    file_name = "textspotting_train.json"
    ignore_mark = "ignore: true"

    def recognises(self, document: Any) -> bool:
        return isinstance(document, dict) and "data_list" in document

    def read(self, file: LabelFile) -> Iterator[Page]:
        for index, entry in enumerate(file.json()["data_list"]):
            with file.reading(f"data_list[{index}]"):
                size = declared_size(entry.get("width"), entry.get("height"))
                page = Page(str(entry["img_path"]), [_region(item) for item in entry["instances"]], size, raw=entry)
            yield page

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        head = {**original.json(), "data_list": None} if original else {"metainfo": _METAINFO}
        return json_object({**head, "data_list": map(_entry, pages)})


class MmocrPredictions(Format):
    name = "mmocr-predictions"
    file_name = "{stem}.json"
    written_as = "mmocr"

    def recognises(self, document: Any) -> bool:
        keys = document.keys() if isinstance(document, dict) else set()
        return "det_polygons" in keys or keys >= {"polygons", "scores"}

    def read(self, file: LabelFile) -> Iterator[Page]:
        found = file.json()
        if "det_polygons" in found:
            regions = predicted_regions(found["det_polygons"], found.get("rec_texts"), found.get("det_scores"))
        else:
            regions = predicted_regions(found["polygons"], found.get("texts"), found["scores"])
        yield Page(file.stem, regions, annotated=False)
