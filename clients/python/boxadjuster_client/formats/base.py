"""What every format reads into and writes from."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

from pydantic import ValidationError

from boxadjuster_client import shapes
from boxadjuster_client.errors import LabelError, invalid
from boxadjuster_client.schemas import IGNORE, Box, Point, Result, Unit, as_boxes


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
    return Region(box.points, words, box.id, box.score, ignored, box.bezier, reliable, raw, False)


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

    @property
    def by_a_person(self) -> bool:
        return self.annotated and all(r.score is None for r in self.regions)

    def boxes(self) -> list[Box]:
        """A text that its file marks as unreliable is neither changed nor promoted."""
        doubted = {"text_mode": "check", "text_reliable": False}
        return as_boxes(
            {"points": r.points, "id": r.id, "text": r.label, "score": r.score, "bezier": r.bezier}
            | (doubted if r.reliable is False and not r.ignore else {})
            for r in self.regions
        )

    def refined(self, result: Result) -> "Page":
        """This page with the result of refining `boxes()`, and perhaps other spotters' boxes after them.

        Dropped boxes go, as do those that no file can hold. A box with no source on this page is a new region.
        """
        regions, ids = [], _Ids(self.regions)
        for box in result.boxes:
            if box.verdict == "drop" or not box.points or not all(abs(v) < 1e9 for point in box.points for v in point):
                continue
            own = next((index for index in box.sources if index < len(self.regions)), None)
            source = Region([], score=box.score) if own is None else self.regions[own]
            new = replace(source, points=box.points, moved=box.points != source.points, id=ids.of(own))
            if own is None or box.sources[0] != own:
                new.bezier = box.bezier
            if not source.ignore:
                new.text, new.ignore, new.reliable = box.text, box.verdict == "ignore", box.text_reliable
            regions.append(new)
        return replace(self, regions=regions, size=(result.width, result.height))

    def detached(self, image: str) -> "Page":
        """This page without what only its own format understands, ready for another."""
        return replace(self, image=image, raw=None, regions=[replace(r, raw=None, moved=True) for r in self.regions])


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

    @property
    def per_image(self) -> bool:
        return "{stem}" in self.file_name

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

    @property
    def path(self) -> Path:
        return self.root / self.name

    @property
    def stem(self) -> str:
        """`name` without its extension: what a file for one image says about that image."""
        return str(PurePosixPath(self.name).with_suffix(""))

    def pages(self) -> Iterator[Page]:
        with self.reading():
            yield from self.format.read(self)

    def lines(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, with their numbers."""
        with self.reading(), self.path.open(encoding="utf-8-sig") as text:
            yield from ((number, line.rstrip("\n")) for number, line in enumerate(text, 1) if line.strip())

    def json(self) -> Any:
        with self.reading():
            return json.loads(self.path.read_bytes())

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
            raise LabelError(f"{where}: {invalid('box', error)}") from None
        except KeyError as error:
            raise LabelError(f"{where}: the field {error} is missing") from None
        except OSError as error:
            raise LabelError(f"{where}: {error.strerror}") from None
        except (ValueError, SyntaxError) as error:
            raise LabelError(f"{where}: {error}") from None
        except (TypeError, AttributeError, LookupError, OverflowError, RecursionError) as error:
            raise LabelError(f"{where}: not laid out as {self.format.name} is: {error}") from None


def declared_size(width: Any, height: Any) -> tuple[int, int] | None:
    return (round(float(width)), round(float(height))) if width and height else None


def flat(points: Iterable[Point]) -> list[float]:
    return [round(value, 2) for point in points for value in point if math.isfinite(value)]


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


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
