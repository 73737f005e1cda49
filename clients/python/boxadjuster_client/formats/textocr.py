"""TextOCR and COCO-Text 2: objects of `imgs` and `anns` by id, and `imgToAnns` between them."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import Format, LabelFile, Page, Region, declared_size, dumps, flat, region


def _region(item: Any) -> Region:
    x, y, width, height = map(float, item["bbox"])
    points = item.get("points") or item.get("mask") or shapes.rectangle(x, y, x + width, y + height)
    text = item.get("utf8_string")
    illegible = item["legibility"] == "illegible" if "legibility" in item else text == "."
    return region(points, text, illegible and not item.get("text_reliable"), item, id=item["id"])


def _annotation(box: Region, like: Any, **ids: Any) -> dict[str, Any]:
    if box.raw and box.ignore and box.reliable is None:
        return dict(box.raw)
    fields: dict[str, Any] = {"utf8_string": "." if box.ignore else box.text}
    if "legibility" in like:
        fields = {"utf8_string": box.text, "legibility": "illegible" if box.ignore else "legible"}
    if box.moved or not box.raw:
        left, top, right, bottom = shapes.bounds(box.polygon)
        fields["bbox"] = flat([(left, top), (right - left, bottom - top)])
        fields["area"] = round(abs(shapes.signed_area(box.polygon)), 2)
        fields["mask" if "mask" in like else "points"] = flat(box.polygon)
    return box.record(**ids, **fields)


class TextOcr(Format):
    name = "textocr"
    file_name = "TextOCR.json"
    ignore_mark = "the text ., or legibility: illegible"
    only_written_back = True

    def recognises(self, document: Any) -> bool:
        return isinstance(document, dict) and document.keys() >= {"imgs", "anns", "imgToAnns"}

    def read(self, file: LabelFile) -> Iterator[Page]:
        document = file.json()
        for key, image in document["imgs"].items():
            with file.reading(f"imgs[{key!r}]"):
                regions = [_region(document["anns"][str(own)]) for own in document["imgToAnns"].get(key, ())]
                size = declared_size(image.get("width"), image.get("height"))
                page = Page(str(image["file_name"]), regions, size, raw=key)
            yield page

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        document = original.json() if original else {"imgs": {}, "anns": {}}
        like: Any = next(iter(document["anns"].values()), {})
        taken = document["anns"].keys() | document["imgs"].keys()
        unused = (n if isinstance(like.get("id"), int) else str(n) for n in count(1) if str(n) not in taken)
        images, annotations, links = {}, {}, dict[str, list[Any]]()
        for page in pages:
            size = dict(zip(("width", "height"), page.size or (), strict=False))
            image = document["imgs"].get(page.raw) or {"id": next(unused), "file_name": page.image, **size}
            images[key := page.raw or str(image["id"])], links[key] = image, []
            for box in page.regions:
                own = box.id if box.raw and box.raw["id"] == box.id else next(unused)
                annotations[str(own)] = _annotation(box, box.raw or like, id=own, image_id=image.get("id", key))
                links[key].append(own)
        yield dumps({**document, "imgs": images, "anns": annotations, "imgToAnns": links}) + "\n"
