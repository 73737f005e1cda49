"""What every format reads into and writes from."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

from pydantic import ValidationError

from boxadjuster_client import shapes
from boxadjuster_client.errors import LabelError, invalid
from boxadjuster_client.schemas import IGNORE, Box, Point, Result, as_boxes


@dataclass
class Region:
    points: list[Point]
    text: str = ""
    id: str | int | None = None
    score: float | None = None
    ignore: bool = False
    bezier: bool = False
    reliable: bool | None = None  # known once refined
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
    return Region(box.points, words, box.id, box.score, bool(ignore) or words == IGNORE, box.bezier, None, raw, False)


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
        fields = (
            {"points": r.points, "id": r.id, "text": r.label, "score": r.score, "bezier": r.bezier}
            for r in self.regions
        )
        return as_boxes(fields)

    def refined(self, result: Result) -> "Page":
        """This page with the result of refining `boxes()`. Dropped boxes go, as do those that no file can hold."""
        regions = []
        for box in result.boxes:
            source = self.regions[box.sources[0]]
            if box.verdict == "drop" or not box.points or not all(abs(v) < 1e9 for point in box.points for v in point):
                continue
            changes: dict[str, Any] = {"points": box.points, "moved": box.points != source.points}
            if not source.ignore:
                changes |= {
                    "id": box.id,
                    "text": box.text,
                    "ignore": box.verdict == "ignore",
                    "reliable": box.text_reliable,
                }
            regions.append(replace(source, **changes))
        return replace(self, regions=regions, size=(result.width, result.height))

    def detached(self, image: str) -> "Page":
        """This page without what only its own format understands, ready for another."""
        return replace(self, image=image, raw=None, regions=[replace(r, raw=None, moved=True) for r in self.regions])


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
