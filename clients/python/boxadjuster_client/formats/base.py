"""What every format reads into and writes from."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar, TypeVar, cast

from pydantic import ValidationError

from boxadjuster_client import shapes
from boxadjuster_client.adapters import Size, from_columns
from boxadjuster_client.errors import LabelError, invalid
from boxadjuster_client.formats.names import telling_depths
from boxadjuster_client.schemas import IGNORE, Box, Point, Result, TextMode, Unit, as_boxes

MAX_DEPTH = 100
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep, which is the limit"
SURROGATE = re.compile("[\ud800-\udfff]")

_Document = TypeVar("_Document")


@dataclass
class Region:
    points: list[Point]
    text: str = ""
    id: str | int | None = None
    score: float | None = None
    ignore: bool = False
    bezier: bool = False
    reliable: bool | None = None  # known once refined, or from a file that we wrote
    raw: Any = None  # the format's own record, which carries the fields that we do not know
    moved: bool = True  # whether `points` differ from those in `raw`
    position: int | None = None  # among its file's records, where these are not all regions
    text_mode: TextMode | None = None

    @property
    def polygon(self) -> list[Point]:
        return shapes.outline(self.points, self.bezier)

    @property
    def label(self) -> str:
        return IGNORE if self.ignore else self.text

    def record(self, **fields: Any) -> dict[str, Any]:
        """A JSON record: the original one with these fields, and whether its text is safe to train a recognizer on."""
        return {**(self.raw or {}), **fields, **({} if self.reliable is None else {"text_reliable": self.reliable})}


def region(points: Any, text: Any = None, ignore: Any = False, raw: Any = None, **fields: Any) -> Region:
    """A region from values as a file has them, checked."""
    box = Box(points=points, text=str(text) if isinstance(text, int | float) else text, **fields)
    words = box.text or ""
    ignored = bool(ignore) or words == IGNORE
    marked = raw.get("text_reliable") if isinstance(raw, dict) and not ignored else None
    reliable = marked if isinstance(marked, bool) else None
    crossed = len(box.points) > 4 and not box.bezier and not ignored and shapes.crosses_itself(box.points)
    outline = shapes.untangled(box.points) if crossed else box.points
    return Region(outline, words, box.id, box.score, ignored, box.bezier, reliable, raw, crossed, None, box.text_mode)


def spotted_regions(boxes: Iterable[Any]) -> list[Region]:
    """From what an adapter gives."""
    return [region(box.points, box.text, score=box.score) for box in map(Box.model_validate, boxes)]


def predicted_regions(polygons: Any, texts: Any, scores: Any) -> list[Region]:
    return spotted_regions(from_columns(polygons, texts, scores))


def rescaled(old: tuple[float, float], point: Point, new: tuple[float, float]) -> Point:
    return point[0] * new[0] / old[0], point[1] * new[1] / old[1]


@dataclass
class Page:
    """The labels of one image."""

    image: str  # as the label file names it; perhaps without folder or extension
    regions: list[Region]
    size: tuple[int, int] | None = None  # width and height, where the file declares them
    annotated: bool = True  # False for a file that only spotters write
    aliases: tuple[str, ...] = ()  # other names that the image may have
    raw: Any = None
    digest: str = ""  # SHA-256 of the image file, for formats that want it
    passed: list[tuple[int, Any]] = field(default_factory=list)  # the records that are not text, with their positions
    number: int | None = None  # its page in a TIFF or PDF, from 1
    alone: bool = True  # its file has no other page of this image, so an image of one page is it, whatever `number` is
    depth: int = 1  # how many of the last parts of `image` tell it from the others in its file
    uploaded: str = ""  # the image's name after a server took spaces and signs out of it
    to_pixels: Callable[[Point, Size], Point] | None = None  # while the coordinates are not yet the image's pixels
    doubt: str = ""  # what a user should know about how this page was read
    fault: str = ""  # why this page cannot be refined, though the others in its file can

    @property
    def by_a_person(self) -> bool:
        return self.annotated and all(r.score is None for r in self.regions)

    def place(self, size: Size) -> None:
        """Puts coordinates that are fractions, or on a turned page, into the pixels of an image of this size."""
        if to_pixels := self.to_pixels:
            for box in self.regions:
                box.points = [(round(x, 2), round(y, 2)) for x, y in (to_pixels(point, size) for point in box.points)]
            self.to_pixels, self.size = None, size

    def scale_to(self, size: Size) -> None:
        """The same for coordinates on another rendering of the page."""
        if not self.to_pixels and self.size and all(self.size) and self.size != size:
            self.to_pixels = partial(rescaled, self.size)
        self.place(size)

    def records(self) -> Iterator[tuple[Region | None, Any]]:
        """Each region with its record, and each passed record with None, in the file's order. New regions come last."""
        rows = [(math.inf if box.position is None else box.position, box, box.raw) for box in self.regions]
        return (row[1:] for row in sorted([*rows, *((at, None, raw) for at, raw in self.passed)], key=lambda r: r[0]))

    def boxes(self) -> list[Box]:
        """A text that its file marks as unreliable is neither changed nor promoted."""
        if self.fault or self.to_pixels:
            raise LabelError(self.fault or "these coordinates depend on the image's size: call place() with it first")
        doubted = {"text_mode": "check", "text_reliable": False}
        return as_boxes(
            {"points": r.points, "id": r.id, "text": r.label, "score": r.score, "bezier": r.bezier}
            | ({"text_mode": r.text_mode} if r.text_mode else {})
            | (doubted if r.reliable is False and not r.ignore else {})
            for r in self.regions
        )

    def refined(self, result: Result) -> "Page":
        """This page with the result of refining `boxes()`, and perhaps other spotters' boxes after them.

        Dropped boxes go, as do those that no file can hold. A box with no source on this page is a new region.
        """
        regions, ids = [], _Ids(self.regions)
        for box in result.boxes:
            if box.verdict == "drop" or not box.points or not all(abs(x) < 1e9 > abs(y) for x, y in box.points):
                continue
            own = next((index for index in box.sources if index < len(self.regions)), None)
            source = Region([], score=box.score) if own is None else self.regions[own]
            new = Region(**vars(source))  # a fifth of the time of `replace`
            new.points, new.moved, new.id = box.points, source.moved or box.points != source.points, ids.of(own)
            if own is None or box.sources[0] != own:
                new.bezier = box.bezier
            if not source.ignore:
                new.text, new.ignore, new.reliable = box.text, box.verdict == "ignore", box.text_reliable
            regions.append(new)
        return replace(self, regions=regions, size=(result.width, result.height))

    def detached(self, image: str) -> "Page":
        """This page without what only its own format understands, ready for another."""
        regions = [replace(box, raw=None, moved=True, position=None) for box in self.regions]
        return replace(self, image=image, raw=None, regions=regions, passed=[])


class _Ids:
    """A region's first result keeps its id. Further pieces and new regions get unused ids of the same kind."""

    def __init__(self, regions: list[Region]) -> None:
        self._given = [box.id for box in regions]
        self._taken = {str(each) for each in self._given if each is not None}
        numbers = [each for each in self._given if isinstance(each, int)]
        self._numbers = count(max(numbers) + 1) if numbers else None
        self._uses = Counter[int | None]()

    def of(self, index: int | None) -> str | int | None:
        given = "found" if index is None else self._given[index]
        self._uses[index] += 1
        if given is None or not self._taken:
            return None
        if index is not None and self._uses[index] == 1:
            return given
        names = self._numbers or (f"{given}-{n}" for n in count(self._uses[index]))
        new = next(name for name in names if str(name) not in self._taken)
        self._taken.add(str(new))
        return new


@dataclass(frozen=True)
class ReadOptions:
    unit: Unit = "keep"  # `word` reads the words of a file that also has lines
    classes: tuple[str, ...] = ()  # the classes that are text, in a file that also has others
    annotations: Path | None = None  # the COCO file whose image ids a list of results refers to


class Format:
    name: ClassVar[str]
    file_name: ClassVar[str]  # of a converted file; with {stem} where each image has its own
    ignore_mark: ClassVar[str | None]  # None: the format cannot mark a box as one to ignore
    written_as: ClassVar[str | None] = None  # for a spotter's predictions, its toolkit's training format
    streams: ClassVar[bool] = False  # a file for many images that is never held in memory
    only_written_back: ClassVar[bool] = False

    @property
    def per_image(self) -> bool:
        return "{stem}" in self.file_name

    @property
    def readable(self) -> bool:
        return type(self).read is not Format.read

    @property
    def writable(self) -> bool:
        """Whether other formats can be converted to this one."""
        return type(self).write is not Format.write and not self.written_as and not self.only_written_back

    def check_name(self, image: str) -> None:
        """Raises for an image's name that this format cannot hold."""

    def fitted(self, page: Page) -> Page:
        """`page` as this format will write it: a text that it cannot hold makes a box one to ignore."""
        return page

    def recognises(self, document: Any) -> bool:
        """Whether a parsed JSON file is in this format."""
        return False

    def read(self, file: "LabelFile") -> Iterator[Page]:
        raise LabelError(f"{file.path}: {self.name} files are only written, not read")

    def write(self, pages: Iterable[Page], original: "LabelFile | None" = None) -> Iterator[str]:
        """The text of a file, in pieces. `original` is the file in this format that the pages came from."""
        raise LabelError(f"{self.name} files are only read, not written")


@dataclass(slots=True)
class LabelFile:
    root: Path
    name: str  # the path from `root`
    format: Format = field(default_factory=Format)
    options: ReadOptions = field(default_factory=ReadOptions)
    # The document that was parsed last. Files that are found together share it, so only one is held in memory.
    last: dict[tuple[str, object], Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def path(self) -> Path:
        return self.root / self.name

    @property
    def stem(self) -> str:
        """`name` without its extension: what a file for one image says about that image."""
        return str(PurePosixPath(self.name).with_suffix(""))

    def pages(self) -> Iterator[Page]:
        with self.reading():
            if self.format.per_image or self.format.streams:
                yield from self.format.read(self)
                return
            pages = list(self.format.read(self))
            depths, uses = telling_depths(page.image for page in pages), Counter(page.image for page in pages)
        for page in pages:
            page.depth, page.alone = depths.get(page.image, 1), uses[page.image] == 1
            yield page

    def lines(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, with their numbers."""
        with self.reading(), self.path.open(encoding="utf-8-sig") as text:
            yield from ((number, line.rstrip("\n")) for number, line in enumerate(text, 1) if line.strip())

    def json(self) -> Any:
        return self.parsed(parse_json)

    def parsed(self, parse: Callable[[bytes], _Document]) -> _Document:
        """Recognising, reading and writing share one parse, so none of them may change it."""
        if (document := self.last.get(key := (self.name, parse))) is None:
            self.last.clear()
            with self.reading():
                document = self.last[key] = parse(self.path.read_bytes())
        return cast(_Document, document)

    @contextmanager
    def reading(self, place: str = "") -> Iterator[None]:
        """Turns whatever a malformed file causes into an error that names the file and the place."""
        where = f"{self.path}, {place}" if place else str(self.path)
        try:
            yield
        except UnicodeDecodeError:
            line = self.path.read_bytes().decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
            raise LabelError(f"{self.path}, line {line}: the file is not UTF-8 text; save it as UTF-8") from None
        except json.JSONDecodeError as error:
            where = where if place else f"{where}, line {error.lineno}"
            raise LabelError(f"{where}: not valid JSON: {error.msg}") from None
        except ValidationError as error:
            if any(problem["type"] == "string_unicode" for problem in error.errors()):
                raise LabelError(f"{where}: a text or id holds half of a surrogate pair, such as \\ud83d") from None
            raise LabelError(f"{where}: {invalid('box', error)}") from None
        except KeyError as error:
            raise LabelError(f"{where}: the field {error} is missing") from None
        except OSError as error:
            raise LabelError(f"{where}: {error.strerror}") from None
        except (ValueError, SyntaxError) as error:
            raise LabelError(f"{where}: {error}") from None
        except RecursionError:
            raise LabelError(f"{where}: {TOO_DEEP}") from None
        except (TypeError, AttributeError, LookupError, ArithmeticError) as error:
            raise LabelError(f"{where}: not laid out as {self.format.name} is: {error}") from None


def parse_json(text: str | bytes) -> Any:
    level = [[document := json.loads(text)]]
    for _ in range(MAX_DEPTH + 1):
        inner = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
        if not (level := [item for item in inner if type(item) in {dict, list}]):
            return document
    raise ValueError(TOO_DEEP)


def declared_size(width: Any, height: Any) -> tuple[int, int] | None:
    return (round(float(width)), round(float(height))) if width and height else None


def flat(points: Iterable[Point]) -> list[float]:
    return [round(value, 2) for point in points for value in point if math.isfinite(value)]


def dumps(value: Any, indent: int | None = None) -> str:
    """UTF-8 has no way to write a lone surrogate, but JSON has."""
    return SURROGATE.sub(lambda half: f"\\u{ord(half[0]):x}", json.dumps(value, ensure_ascii=False, indent=indent))


def json_array(items: Iterable[Any]) -> Iterator[str]:
    """A JSON array with one item on each line, written as the items come."""
    yield "["
    for index, item in enumerate(items):
        yield (",\n" if index else "\n") + dumps(item)
    yield "\n]"


def json_object(fields: dict[str, Any]) -> Iterator[str]:
    """A JSON object in which each iterator becomes an array."""
    for index, (name, value) in enumerate(fields.items()):
        yield f"{',' if index else '{'}\n{dumps(name)}: "
        yield from json_array(value) if isinstance(value, Iterator) else [dumps(value)]
    yield "\n}\n"
