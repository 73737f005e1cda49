"""What each of the layout formats has to say about its elements, and the walk over them that they share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import ClassVar, Literal, NamedTuple, TypeAlias
from xml.etree.ElementTree import Element

from boxadjuster_client.formats.markup import local_name
from boxadjuster_client.schemas import Point, Unit

Kind: TypeAlias = Literal["word", "line"]
_MOST_LEADING = 16
MARKS = IGNORED, UNRELIABLE = "ignore", "unreliable"


class Sheet(NamedTuple):
    """One page of a document."""

    element: Element
    image: str
    size: tuple[float, float] | None
    number: int | None = None
    in_pixels: bool = True
    by_a_person: bool = False


class Schema(ABC):
    id_attribute: ClassVar[str] = "id"

    @abstractmethod
    def sheets(self, root: Element) -> Iterator[Sheet]: ...

    @abstractmethod
    def kind(self, element: Element) -> Kind | None: ...

    @abstractmethod
    def outline(self, element: Element) -> list[Point] | None: ...

    @abstractmethod
    def set_outline(self, element: Element, points: list[Point]) -> None: ...

    @abstractmethod
    def text(self, element: Element) -> str:
        """A word's, or a line's own, if it has one apart from its words."""

    @abstractmethod
    def set_text(self, element: Element, text: str) -> None:
        """Also removes what described the old text's characters."""

    @abstractmethod
    def score(self, element: Element) -> float | None: ...

    @abstractmethod
    def set_score(self, element: Element, score: float) -> None: ...

    @abstractmethod
    def mark(self, element: Element) -> str | None:
        """One of `MARKS`. No schema has these, so each puts them where it allows additions."""

    @abstractmethod
    def set_mark(self, element: Element, mark: str | None) -> None: ...

    @abstractmethod
    def add_word(self, line: Element) -> Element:
        """An empty word at the line's end."""

    @abstractmethod
    def add_block(self, sheet: Element) -> list[Element]:
        """Adds an empty line at the page's end. Gives the element that was added to, then the new ones down to it."""

    def tidy(self, element: Element, new: set[Element], reworded: bool) -> None:  # noqa: B027
        """Brings a line or block up to date with the words or lines in it, of which `new` were added."""

    def finish(self, root: Element) -> None:  # noqa: B027
        """Once, after all changes."""

    def words(self, line: Element) -> list[Element]:
        """Without the blank ones that Tesseract puts on rules and pictures."""
        words = (element for element in line.iter() if self.kind(element) == "word")
        return [word for word in words if self.text(word) or self.score(word) is None or self.mark(word)]

    def units(self, element: Element, unit: Unit) -> Iterator[Element]:
        """The words or the lines. Where one of the two is missing or has no outline, the other stands in."""
        for child in element:
            kind = self.kind(child)
            if kind == "word":
                yield from filter(self.outline, self.words(child))
            elif kind != "line" or any(self.kind(inner) == "line" for inner in child.iterfind(".//*")):
                yield from self.units(child, unit)
            elif (words := self.words(child)) and (
                not self.outline(child) or (unit == "word" and all(map(self.outline, words)))
            ):
                yield from filter(self.outline, words)
            elif self.outline(child) and (words or not any(self.kind(inner) for inner in child.iterfind(".//*"))):
                yield child


def children(element: Element, name: str) -> list[Element]:
    return [child for child in element if local_name(child) == name]


def leading(element: Element, name: str) -> Element | None:
    """A child that the schema puts before the lines or words, which may be too many to look through each time."""
    return next((child for child in element[:_MOST_LEADING] if local_name(child) == name), None)


def descendants(element: Element, name: str) -> list[Element]:
    return [inner for inner in element.iter() if local_name(inner) == name]


def add_child(parent: Element, name: str, before: Collection[str] = ()) -> Element:
    """With the parent's prefix, and in front of the children that the schema puts later."""
    child, place = Element(parent.tag.removesuffix(local_name(parent)) + name), len(parent)
    while before and place and local_name(parent[place - 1]) in {"", *before}:
        place -= 1
    parent.insert(place, child)
    return child


def remove_children(element: Element, name: str) -> None:
    element[:] = [child for child in element if local_name(child) != name]


def points_in(text: str) -> list[Point]:
    values = [float(value) for value in text.replace(",", " ").split()]
    if len(values) % 2:
        raise ValueError(f"an odd number of coordinates in {text[:40]!r}")
    return list(zip(values[::2], values[1::2], strict=True))
