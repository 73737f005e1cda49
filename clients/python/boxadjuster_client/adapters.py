"""Other OCR systems' results as boxes. None of them is imported: a result is known by its shape.

The readers of their saved files use these too. Where a result has words and lines, `unit` chooses.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Real
from statistics import fmean
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from boxadjuster_client import shapes
from boxadjuster_client.errors import InputError
from boxadjuster_client.schemas import Point, Unit

Size: TypeAlias = tuple[int, int]
Boxes: TypeAlias = list[dict[str, Any]]

TESSERACT_COLUMNS = (
    *("level", "page_num", "block_num", "par_num", "line_num", "word_num"),
    *("left", "top", "width", "height", "conf", "text"),
)


class SpottedPage(NamedTuple):
    boxes: Boxes
    size: Size | None
    number: int


def _box(points: Any, text: Any = None, score: Any = None) -> dict[str, Any]:
    return {"points": points, "text": text, "score": None if score is None else float(score)}


def _line(points: Any, words: Boxes) -> dict[str, Any]:
    scores = [word["score"] for word in words if word["score"] is not None]
    return _box(points, " ".join(word["text"] for word in words), round(fmean(scores), 4) if scores else None)


def from_columns(polygons: Any, texts: Any, scores: Any) -> Boxes:
    texts, scores = ([None] * len(polygons) if column is None else column for column in (texts, scores))
    if not len(polygons) == len(texts) == len(scores):
        raise ValueError(f"{len(polygons)} polygons, but {len(texts)} texts and {len(scores)} scores")
    return list(map(_box, polygons, texts, scores))


def tesseract_row(line: str) -> dict[str, Any]:
    """One line of its TSV, which quotes nothing."""
    cells = line.split("\t", 11)
    if len(cells) < 11:
        raise ValueError(f"expected Tesseract's 12 columns, found {len(cells)}")
    numbers = (float(cell.strip('"').replace(",", ".")) for cell in cells[:11])
    return dict(zip(TESSERACT_COLUMNS, [*numbers, "".join(cells[11:])], strict=True))


def from_tesseract(rows: Iterable[Mapping[str, Any]], unit: Unit) -> Iterator[SpottedPage]:
    """The rows of its TSV. Its blank words are rules and pictures."""
    sizes: dict[int, Size] = {}
    lines: dict[int, dict[Any, Boxes]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        left, top, width, height, score = (float(row[key]) for key in TESSERACT_COLUMNS[6:11])
        page = lines[number := int(row["page_num"])]
        text = "" if row["text"] is None or row["text"] != row["text"] else str(row["text"]).strip()  # pandas has NaN
        if int(row["level"]) == 1:
            sizes[number] = round(width), round(height)
        elif text:
            word = _box(shapes.rectangle(left, top, left + width, top + height), text, round(max(score, 0) / 100, 4))
            page[row["block_num"], row["par_num"], row["line_num"]].append(word)
    for number, page in lines.items():
        boxes = [word for words in page.values() for word in words]
        if unit != "word":
            boxes = [_line(_upright_around(words), words) for words in page.values()]
        yield SpottedPage(boxes, sizes.get(number), number)


def _upright_around(words: Boxes) -> list[Point]:
    return shapes.rectangle(*shapes.bounds([point for word in words for point in word["points"]]))


def from_doctr(export: Mapping[str, Any], unit: Unit) -> Iterator[SpottedPage]:
    """`export()` of a document or a page. Geometry is in fractions: two corners, or four if boxes may be turned."""
    for number, page in enumerate(export.get("pages", [export]), 1):
        height, width = page["dimensions"]
        yield SpottedPage(list(_doctr_boxes(page, (width, height), unit)), (width, height), number)


def _doctr_boxes(page: Mapping[str, Any], size: Size, unit: Unit) -> Iterator[dict[str, Any]]:
    def outline(item: Any) -> list[Point]:
        points = shapes.as_points(np.reshape(item["geometry"], (-1, 2)) * np.array(size, float))
        return shapes.rectangle(*shapes.bounds(points)) if len(points) == 2 else points

    def box(item: Any) -> dict[str, Any]:
        return _box(outline(item), item["value"], item.get("confidence"))

    for line in (line for block in page.get("blocks", ()) for line in block["lines"]):
        words = [box(word) for word in line["words"]]
        if unit == "word" or len(words) < 2:
            yield from words
        elif len(line["words"][0]["geometry"]) == 2:
            yield _line(_upright_around(words), words)
        else:  # its own geometry for a turned line may start at any corner
            tops, bottoms = ([p for word in words for p in word["points"][at : at + 2]] for at in (0, 2))
            yield _line(shapes.enclosing_quad(tops + bottoms[::-1]), words)
    yield from (box(cell) for table in page.get("tables", ()) for cell in table["cells"] if cell["value"])
    yield from (box(item) for items in page.get("predictions", {}).values() for item in items)


def is_paddleocr(result: Any) -> bool:
    return isinstance(result, Mapping) and any(key in result.get("res", result) for key in ("dt_polys", "rec_polys"))


def from_paddleocr(result: Mapping[str, Any]) -> tuple[Boxes, int]:
    """PaddleOCR 3's boxes, and the degrees by which it turned the page to the left before it found them."""
    found = result.get("res", result)
    prepared = found.get("doc_preprocessor_res") or {}
    if prepared.get("model_settings", {}).get("use_doc_unwarping"):
        raise ValueError(
            "PaddleOCR unwarped the page before it found these boxes, so they do not fit the image: "
            "run it with use_doc_unwarping=False"
        )
    if (angle := max(int(prepared.get("angle", 0)), 0)) not in {0, 90, 180, 270}:
        raise ValueError(f"PaddleOCR turns a page by 0, 90, 180 or 270 degrees, not {angle}")
    if "rec_texts" in found:  # rec_polys leaves out the detections whose reading was filtered
        polygons = found.get("rec_polys", found.get("dt_polys"))
        return from_columns(polygons, found["rec_texts"], found.get("rec_scores")), angle
    return from_columns(found["dt_polys"], None, found.get("dt_scores")), angle


def turned_back(degrees: int, point: Point, size: Size) -> Point:
    """Where a point on an image that was turned to the left is on the original, which has `size`."""
    (x, y), (width, height) = point, size
    return {0: (x, y), 90: (width - y, x), 180: (width - x, height - y), 270: (y, height - x)}[degrees]


def from_rapidocr(output: Any, unit: Unit) -> Boxes:
    """It has words only if it ran with `return_word_box`."""
    if output.boxes is None:
        return []
    lines = [line for line in getattr(output, "word_results", None) or () if line and isinstance(line[0], tuple | list)]
    if unit == "word" and lines and len(lines) == len(output.boxes):
        return [_box(points, text, score) for line in lines for text, score, points in line]
    return from_columns(output.boxes, getattr(output, "txts", None), output.scores)


def from_ultralytics(results: Any) -> Boxes:
    found = results.boxes if results.obb is None else results.obb
    polygons = found.xyxy if results.obb is None else found.xyxyxyxy
    return from_columns(polygons.tolist(), None, found.conf.tolist())


def is_reading(item: Any) -> bool:
    """EasyOCR's `(points, text, score)` or `(points, text)`, or PaddleOCR 2's `(points, (text, score))`."""
    if not isinstance(item, list | tuple) or len(item) not in {2, 3} or isinstance(item[0], Real | str):
        return False
    return isinstance(item[1][0] if isinstance(item[1], list | tuple) and item[1] else item[1], str)


def _are_readings(page: Any) -> bool:
    return page is None or (isinstance(page, list) and bool(page) and is_reading(page[0]))


def from_list(items: Iterable[Any]) -> list[Any]:
    """Readings become boxes, as do EasyOCR's JSON strings. PaddleOCR 2 puts each page's in a list of its own."""
    items = list(items)
    pages = list(filter(_are_readings, items))
    if pages and len(pages) == len(items):
        items = _only(pages) or []
    return list(map(_item, items))


def _item(item: Any) -> Any:
    if is_reading(item):
        points, *rest = item
        return _box(points, *(rest if isinstance(rest[0], str) else rest[0]))
    if isinstance(item, str):
        if not item.startswith('{"boxes"'):
            raise ValueError("expected boxes, but these are only texts")
        return json.loads(item)
    return item


def _only(pages: Iterable[Any]) -> Any:
    if len(pages := list(pages)) != 1:
        raise ValueError(f"this is the result of {len(pages)} pages: give each page's with its own image")
    return pages[0]


def _is_page(result: Any) -> bool:
    return is_paddleocr(result) or hasattr(result, "obb") or hasattr(result, "export")


def _adapted(result: Any, unit: Unit, size: Callable[[], Size]) -> list[Any]:
    if (
        isinstance(result, tuple)
        and len(result) == 2
        and _are_readings(result[0])
        and not _are_readings(result[1] or [0])
    ):
        result = result[0]  # RapidOCR 1 also returns its timings
    if result is None:  # what several of them return for an image without text
        return []
    if isinstance(result, list) and result and all(map(_is_page, result)):
        result = _only(result)
    if hasattr(result, "obb"):
        return from_ultralytics(result)
    if hasattr(result, "boxes") and hasattr(result, "scores"):
        return from_rapidocr(result, unit)
    if hasattr(result, "export"):
        result = result.export()
    elif hasattr(result, "columns"):
        result = result.to_dict("list")
    if isinstance(result, str) and result.startswith("level\t"):
        rows = map(tesseract_row, filter(str.strip, result.split("\n")[1:]))
        return list(_only(from_tesseract(rows, unit)).boxes)
    if isinstance(result, str | bytes):
        raise ValueError("expected boxes or an OCR system's result, not a text or a path")
    if not isinstance(result, Mapping):
        return from_list(result)
    if "page_num" in result:
        table = (dict(zip(result, row, strict=True)) for row in zip(*result.values(), strict=True))
        return list(_only(list(from_tesseract(table, unit)) or [SpottedPage([], None, 1)]).boxes)
    if "pages" in result or "dimensions" in result:
        return list(_only(from_doctr(result, unit)).boxes)
    if not is_paddleocr(result):
        raise ValueError("expected a list of boxes or an OCR system's result, not this dictionary")
    boxes, angle = from_paddleocr(result)
    whole = size() if angle else (0, 0)
    return [
        {**box, "points": [turned_back(angle, (float(x), float(y)), whole) for x, y in box["points"]]} for box in boxes
    ]


def adapted(result: Any, unit: Unit, size: Callable[[], Size]) -> list[Any]:
    """What `as_boxes` takes, from one image's result or from a plain list of boxes. `size` gives the image's."""
    try:
        return _adapted(result, unit, size)
    except KeyError as error:
        raise InputError(f"boxes: the field {error} is missing") from None
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        raise InputError(f"boxes: {error}") from None
