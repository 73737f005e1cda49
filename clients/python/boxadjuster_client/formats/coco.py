"""COCO with polygons in `segmentation`, CVAT's `attributes`, or AdelaiDet's `bezier_pts`, `polys` and `rec`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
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
    parse_json,
    region,
)
from boxadjuster_client.formats.classes import TEXT_ATTRIBUTES, sort_into, text_classes
from boxadjuster_client.formats.rec import LINE_LENGTH, Vocabulary

_TEXT_KEYS = ("text", "transcription", "utf8_string")


def _attributes(item: Any) -> dict[str, Any]:
    return item["attributes"] if isinstance(item.get("attributes"), dict) else {}


def _text_attribute(item: Any) -> str | None:
    return next((name for name in _attributes(item) if name.lower() in TEXT_ATTRIBUTES), None)


def _text(item: Any, vocabulary: Vocabulary | None) -> Any:
    """None where the annotation has no place for one."""
    if key := next((key for key in _TEXT_KEYS if key in item), None):
        return "" if item[key] is None else item[key]
    if name := _text_attribute(item):
        return _attributes(item)[name]
    codes = item.get("rec")
    return codes if codes is None or isinstance(codes, str) else (vocabulary or Vocabulary()).decode(codes)


def _region(item: Any, vocabulary: Vocabulary | None) -> Region:
    outlines = item.get("segmentation")
    if item.get("bezier_pts") or item.get("polys"):
        points = item.get("bezier_pts") or item["polys"]
    elif isinstance(outlines, list) and len(outlines) == 1:
        points = outlines[0]
    else:
        x, y, width, height = map(float, item["bbox"])
        points = shapes.turned_about_centre(x, y, x + width, y + height, float(_attributes(item).get("rotation") or 0))
    fields = {"id": item.get("id"), "score": item.get("score"), "bezier": bool(item.get("bezier_pts"))}
    return region(points, _text(item, vocabulary), item.get("iscrowd") or item.get("ignore"), item, **fields)


def _pages(file: LabelFile, images: Any, items: Any, place: str, style: "_Style") -> Iterator[Page]:
    indices: dict[Any, list[int]] = {image["id"]: [] for image in images}
    for index, item in enumerate(items):
        with file.reading(f"{place}[{index}]"):
            if item["image_id"] not in indices:
                raise ValueError(f"no image has the id {item['image_id']!r}")
            indices[item["image_id"]].append(index)

    def read(item: Any) -> Region | None:
        return _region(item, style.vocabulary) if item.get("category_id") in style.categories else None

    def page_of(image: Any, own: list[int]) -> Page:
        name, size = str(image["file_name"]), declared_size(image.get("width"), image.get("height"))
        subset = file.path.stem.removeprefix("instances_")  # the folder of its images, in an export of CVAT's
        page = Page(name, [], size, aliases=(f"{subset}/{name}",), raw=image)
        sort_into(page, (items[index] for index in own), read, lambda at: file.reading(f"{place}[{own[at]}]"))
        return page

    return (page_of(image, indices[image["id"]]) for image in images)


@dataclass(frozen=True)
class _Style:
    """How a file holds text, so that new annotations look like its own."""

    categories: list[Any]
    like: dict[str, Any]
    vocabulary: Vocabulary | None = None

    @classmethod
    def of(cls, file: LabelFile, items: Any, categories: Any) -> "_Style":
        vocabulary = Vocabulary.of(item["rec"] for item in items if isinstance(item.get("rec"), list))
        names = {category["id"]: str(category.get("name")) for category in categories}
        has_text: dict[Any, bool] = defaultdict(bool)
        for item in items:
            category = item.get("category_id")
            has_text[category] = has_text[category] or _text(item, vocabulary) is not None
        names = {category: str(category) for category in has_text} | names
        wanted = tuple(names[key] for key in names if {str(key), names[key]} & set(file.options.classes))
        options = replace(file.options, classes=wanted or file.options.classes)
        chosen = text_classes(((names[key], has) for key, has in has_text.items()), options, names.values())
        ids = [key for key in names if names[key] in chosen] or list(names)[:1] or [1]
        like = next((item for item in items if item.get("category_id") in ids), None)
        return cls(ids, like or {"category_id": ids[0], "segmentation": []}, vocabulary)


def _geometry(box: Region, like: dict[str, Any]) -> dict[str, Any]:
    left, top, right, bottom = shapes.bounds(box.polygon)
    fields: dict[str, Any] = {"bbox": flat([(left, top), (right - left, bottom - top)])}
    fields["area"] = round(abs(shapes.signed_area(box.polygon)), 2)
    curved = box.bezier or like.get("bezier_pts")
    if "segmentation" in like or not (curved or like.get("polys")):
        fields["segmentation"] = [flat(box.polygon)]
    if curved:
        fields["bezier_pts"] = flat(box.points if box.bezier else shapes.polygon_to_bezier(box.points))
    if polys := like.get("polys"):  # its trainers want the same number of points in each
        pairs = isinstance(polys[0], list)
        points = shapes.resampled(box.polygon, len(polys) if pairs else len(polys) // 2)
        fields["polys"] = points if pairs else flat(points)
    return fields


def _annotation(box: Region, style: _Style, **ids: Any) -> dict[str, Any]:
    like, attributes = box.raw or style.like, dict(_attributes(box.raw or {}))
    fields: dict[str, Any] = {**ids, "iscrowd": int(box.ignore)}
    if box.moved or not box.raw:
        fields |= _geometry(box, like)
        attributes |= {"rotation": 0.0} if attributes.get("rotation") else {}
    if not box.raw or box.text != (_text(box.raw, style.vocabulary) or ""):
        if "rec" in like:
            coded = isinstance(like["rec"], list)
            fields["rec"] = (style.vocabulary or Vocabulary()).encode(box.text) if coded else box.text
        key, name = next((key for key in _TEXT_KEYS if key in like), None), _text_attribute(like)
        attributes |= {name: box.text} if name else {}
        fields |= {key or "text": box.text} if key or not name else {}
    fields |= {"attributes": attributes} if attributes else {}
    score = {} if box.score is None else {"score": box.score}
    return {"category_id": style.like.get("category_id", 1), **score, **box.record(**fields)}


def _unused_ids(items: Iterable[Any]) -> Iterator[int]:
    return count(max((item["id"] for item in items if isinstance(item.get("id"), int)), default=0) + 1)


def _within(page: Page, vocabulary: Vocabulary | None) -> Page:
    """All of a file's `rec` have one length, and a text that is cut to it would be a wrong label."""

    def too_long(box: Region) -> bool:
        given = box.raw and box.text == _text(box.raw, vocabulary)
        return vocabulary is not None and len(box.text) > vocabulary.length and not given

    return replace(page, regions=[replace(r, ignore=True, reliable=False) if too_long(r) else r for r in page.regions])


class Coco(Format):
    name = "coco"
    file_name = "instances.json"
    ignore_mark = "iscrowd: 1"
    new_style = _Style([1], {"segmentation": []})

    def recognises(self, document: Any) -> bool:
        return isinstance(document, dict) and document.keys() >= {"images", "annotations"}

    def fitted(self, page: Page) -> Page:
        return page if page.raw else _within(page, self.new_style.vocabulary)

    def read(self, file: LabelFile) -> Iterator[Page]:
        document = file.json()
        style = _Style.of(file, document["annotations"], document.get("categories") or ())
        return _pages(file, document["images"], document["annotations"], "annotations", style)

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        head: Any = original.json() if original else {"categories": [{"id": 1, "name": "text"}]}
        style = _Style.of(original, head["annotations"], head.get("categories") or ()) if original else self.new_style
        new_ids, new_image_ids = (_unused_ids(head.get(key, ())) for key in ("annotations", "images"))
        images: list[Any] = []

        def annotations() -> Iterator[dict[str, Any]]:
            for page in pages:
                size = dict(zip(("width", "height"), page.size or (), strict=False))
                images.append(page.raw or {"id": next(new_image_ids), "file_name": page.image, **size})
                for box, raw in _within(page, style.vocabulary).records():
                    if box:
                        own = raw and box.id is not None and raw.get("id") == box.id
                        raw = _annotation(box, style, id=box.id if own else next(new_ids), image_id=images[-1]["id"])
                    yield raw

        head = {key: value for key, value in head.items() if key not in {"annotations", "images"}}
        return json_object({**head, "annotations": annotations(), "images": iter(images)})


class Abcnet(Coco):
    """COCO to which curves are fitted, whatever shape the boxes had."""

    name = "abcnet"
    file_name = "train.json"
    new_style = _Style([1], {"segmentation": [], "bezier_pts": True, "rec": []}, Vocabulary())


class AbcnetLines(Abcnet):
    name = "abcnet-lines"
    new_style = replace(Abcnet.new_style, vocabulary=Vocabulary(length=LINE_LENGTH))


class CocoResults(Format):
    """A bare list of annotations, as COCO's evaluators and AdelaiDet save them."""

    name = "coco-results"
    file_name = "text_results.json"
    written_as = "coco"

    def recognises(self, document: Any) -> bool:
        return isinstance(document, list) and any(
            isinstance(item, dict) and "image_id" in item for item in document[:1]
        )

    def read(self, file: LabelFile) -> Iterator[Page]:
        if not (path := file.options.annotations):
            raise ValueError("these results name images only by id: give the file that lists them with --annotations")
        with LabelFile(path.parent, path.name, Coco()).reading():
            listed = parse_json(path.read_bytes())
            images, categories = listed["images"], listed.get("categories") or ()
        for page in _pages(file, images, file.json(), "", _Style.of(file, file.json(), categories)):
            yield replace(page, annotated=False)
