"""COCO with polygons in `segmentation`, or with ABCNet's `bezier_pts` and `rec`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import Format, LabelFile, Page, Region, declared_size, flat, json_object, region

_UNKNOWN, _PADDING = 95, 96  # in `rec`, after the printable ASCII characters
_TEXT_KEYS = ("text", "transcription", "utf8_string")


def _text(item: Any) -> Any:
    for key in _TEXT_KEYS:
        if key in item:
            return item[key]
    codes = item.get("rec") or []
    padding = max(_PADDING, codes[-1]) if codes else _PADDING  # ABCNet's Chinese vocabulary pads with its own size
    return "".join(chr(code + 32) if code < _UNKNOWN else "\ufffd" for code in codes if code != padding)


def _region(item: Any) -> Region:
    outlines = item.get("segmentation")
    if item.get("bezier_pts"):
        points = item["bezier_pts"]
    elif isinstance(outlines, list) and len(outlines) == 1:
        points = outlines[0]
    else:
        x, y, width, height = item["bbox"]
        points = shapes.rectangle(x, y, x + width, y + height)
    fields = {"id": item.get("id"), "score": item.get("score"), "bezier": bool(item.get("bezier_pts"))}
    return region(points, _text(item), item.get("iscrowd") or item.get("ignore"), item, **fields)


class Coco(Format):
    name = "coco"
    file_name = "instances.json"
    ignore_mark = "iscrowd: 1"
    adds_curves = False

    def recognises(self, document: Any) -> bool:
        return isinstance(document, dict) and document.keys() >= {"images", "annotations"}

    def read(self, file: LabelFile) -> Iterator[Page]:
        document, regions = file.json(), defaultdict(list)
        known = {image["id"] for image in document["images"]}
        for index, item in enumerate(document["annotations"]):
            with file.reading(f"annotations[{index}]"):
                if item["image_id"] not in known:
                    raise ValueError(f"no image has the id {item['image_id']!r}")
                regions[item["image_id"]].append(_region(item))
        for image in document["images"]:
            size = declared_size(image.get("width"), image.get("height"))
            yield Page(str(image["file_name"]), regions[image["id"]], size, raw=image)

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        head: Any = original.json() if original else {"categories": [{"id": 1, "name": "text"}]}
        taken = [item["id"] for item in head.get("annotations", ()) if isinstance(item.get("id"), int)]
        new_ids, images = count(max(taken, default=0) + 1), list[Any]()

        def annotations() -> Iterator[dict[str, Any]]:
            for page in pages:
                size = dict(zip(("width", "height"), page.size or (), strict=False))
                images.append(page.raw or {"id": len(images) + 1, "file_name": page.image, **size})
                for box in page.regions:
                    own = box.raw and box.id is not None and box.raw.get("id") == box.id
                    yield self._annotation(box, box.id if own else next(new_ids), images[-1]["id"])

        head = {key: value for key, value in head.items() if key not in {"annotations", "images"}}
        return json_object({**head, "annotations": annotations(), "images": iter(images)})

    def _annotation(self, box: Region, own_id: Any, image_id: Any) -> dict[str, Any]:
        raw = box.raw or {}
        curved = box.bezier or self.adds_curves
        fields: dict[str, Any] = {"id": own_id, "image_id": image_id, "iscrowd": int(box.ignore)}
        if box.moved or not raw:
            left, top, right, bottom = shapes.bounds(box.polygon)
            fields["bbox"] = flat([(left, top), (right - left, bottom - top)])
            fields["area"] = round(abs(shapes.signed_area(box.polygon)), 2)
            if not raw or "segmentation" in raw or not curved:
                fields["segmentation"] = [flat(box.polygon)]
            if curved:
                fields["bezier_pts"] = flat(box.points if box.bezier else shapes.polygon_to_bezier(box.points))
        if not raw or box.text != _text(raw):
            if "rec" in raw or (curved and not raw):
                codes = [ord(c) - 32 if " " <= c <= "~" else _UNKNOWN for c in box.text]
                fields["rec"] = codes + [_PADDING] * ((len(raw.get("rec", ())) or 100) - len(codes))
            fields[next((key for key in _TEXT_KEYS if key in raw), "text")] = box.text
        return {"category_id": 1, **({} if box.score is None else {"score": box.score}), **box.record(**fields)}


class Abcnet(Coco):
    """COCO to which curves are fitted, whatever shape the boxes had."""

    name = "abcnet"
    file_name = "train.json"
    adds_curves = True
