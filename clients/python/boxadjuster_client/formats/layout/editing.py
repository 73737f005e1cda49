"""Puts a page's refined regions into its tree, and keeps the lines and blocks around them true."""

import copy
from bisect import bisect_left, insort
from collections import defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate, count
from xml.etree.ElementTree import Element

from boxadjuster_client import shapes
from boxadjuster_client.formats.base import Region
from boxadjuster_client.formats.layout.schema import IGNORED, UNRELIABLE, Schema
from boxadjuster_client.formats.markup import writable
from boxadjuster_client.schemas import Point, Unit

_WIDEST_GAP = 2  # between a found word and the line that it joins, in heights


class Names:
    """Ids that a document does not use."""

    def __init__(self, root: Element, attribute: str) -> None:
        self._attribute, taken = attribute, {element.get(attribute) for element in root.iter()}
        self._unused = (name for number in count(1) if (name := f"boxadjuster_{number}") not in taken)

    def give(self, element: Element) -> None:
        element.set(self._attribute, next(self._unused))


@dataclass
class _Span:
    """A line that found words may join."""

    middle: float
    height: float
    left: float
    right: float
    line: Element


class Editor:
    def __init__(self, schema: Schema, sheet: Element, names: Names, unit: Unit) -> None:
        self._schema, self._sheet, self._names, self._unit = schema, sheet, names, unit
        self._parents = {child: parent for parent in sheet.iter() for child in parent}
        self._replacements: dict[Element, list[Element]] = {}
        self._new = set[Element]()
        self._reworded = set[Element]()  # the lines whose text changed
        self._regrouped = set[Element]()  # of those, the ones that go if they are left without words
        self._lines: dict[Element, bool] = {}  # those that changed, and whether their outline follows their words

    def apply(self, regions: list[Region]) -> None:
        """A region's `position` is its element's place among the page's units."""
        results = defaultdict(list)
        for box in regions:
            results[box.position].append(box)
        for position, element in enumerate(list(self._schema.units(self._sheet, self._unit))):
            edit = self._edit_word if self._schema.kind(element) == "word" else self._edit_line
            edit(element, results[position])
        self._replace()
        self._add_found(results[None])
        self._settle()

    def _edit_word(self, word: Element, results: list[Region]) -> None:
        before, pieces = self._schema.text(word), [word, *(self._copy(word) for _ in results[1:])][: len(results)]
        for piece, box in zip(pieces, results, strict=True):
            self._fill(piece, box)
        if len(pieces) != 1:
            self._replacements[word] = pieces
        reworded = len(pieces) != 1 or self._schema.text(word) != before
        if reworded or results[0].moved:
            line = next((outer for outer in self._around(word) if self._schema.kind(outer) == "line"), None)
            self._lines |= {word: False} if line is None else {line: True}
            if reworded and line is not None:
                self._reworded.add(line)
                self._regrouped.add(line)

    def _edit_line(self, line: Element, results: list[Region]) -> None:
        schema, words = self._schema, self._schema.words(line)
        if len(results) != 1:
            self._replacements |= {word: [] for word in words}
            if not words:
                schema.set_text(line, "")
                schema.set_mark(line, None)
            for box in results:
                self._fill(self._add_word(line), box)
            self._lines[line] = False
            self._reworded.add(line)
            self._regrouped.add(line)
            return
        box = results[0]
        if box.moved:
            schema.set_outline(line, box.polygon)
            self._clip(words, box.polygon)
        if reworded := box.text != (schema.text(line) or " ".join(map(schema.text, words))):
            self._reworded.add(line)
            if words:
                words = self._reword(line, words, box)
            else:
                schema.set_text(line, writable(box.text))
        if reworded or box.moved:
            self._lines[line] = False
        for element in words or [line]:
            self._judge(element, box)

    def _fill(self, word: Element, box: Region) -> None:
        if box.moved:
            self._schema.set_outline(word, box.polygon)
        if word in self._new or box.text != self._schema.text(word):
            self._schema.set_text(word, writable(box.text))
        self._judge(word, box)

    def _judge(self, element: Element, box: Region) -> None:
        if box.reliable is None and element not in self._new:  # it was passed through
            return
        self._schema.set_mark(element, IGNORED if box.ignore else UNRELIABLE if box.reliable is False else None)
        if box.ignore and self._schema.score(element) is not None:  # the only mark that other programs know
            self._schema.set_score(element, 0)

    def _clip(self, words: list[Element], line: list[Point]) -> None:
        left, top, right, bottom = shapes.bounds(line)
        for word in words:
            old = self._schema.outline(word) or []
            new = [(min(max(x, left), right), min(max(y, top), bottom)) for x, y in old]
            if new != old and abs(shapes.signed_area(new)) >= 1:
                self._schema.set_outline(word, new)

    def _reword(self, line: Element, words: list[Element], box: Region) -> list[Element]:
        """Gives a line's words its new text. Where their number changes, the room is shared by length of text."""
        schema, texts, result = self._schema, writable(box.text).split() or [""], []
        backwards = self._runs_backwards(words)
        for old, new in _aligned(words, list(map(schema.text, words)), texts):
            pieces = (old + [self._copy(old[-1]) for _ in new[len(old) :]])[: len(new)]
            if len(old) != len(new):
                room = [point for word in old for point in schema.outline(word) or ()]
                self._replacements |= {word: [] for word in old} | {old[0]: pieces}
                for piece, outline in zip(pieces, _shared(room, new, backwards) if room else (), strict=False):
                    schema.set_outline(piece, outline)
            for piece, text in zip(pieces, new, strict=True):
                if text != schema.text(piece) or piece in self._new:
                    schema.set_text(piece, text)
            result += pieces
        return result

    def _runs_backwards(self, words: list[Element]) -> bool:
        lefts = [shapes.bounds(outline)[0] for word in words if (outline := self._schema.outline(word))]
        return bool(lefts) and lefts[0] > lefts[-1]

    def _add_found(self, found: list[Region]) -> None:
        """Each joins the line that it continues, or else gets a line and a block of its own."""
        schema, joined = self._schema, defaultdict[Element, list[Region]](list)
        lines = (e for e in self._sheet.iter() if found and self._unit == "word" and schema.kind(e) == "line")
        outlines = ((line, [p for w in schema.words(line) for p in schema.outline(w) or ()]) for line in lines)
        spans = sorted((_span(points, line) for line, points in outlines if points), key=_middle)
        for box in sorted(found, key=lambda box: shapes.bounds(box.polygon)):
            own = _span(box.polygon, self._sheet)
            start, stop = (bisect_left(spans, own.middle + way * own.height / 2, key=_middle) for way in (-1, 1))
            near = [span for span in spans[start:stop] if span.height < 2.5 * own.height]
            best = min(near, key=lambda span: _gap(span, own), default=None)
            if not best or _gap(best, own) > _WIDEST_GAP * own.height:
                best, own.line = own, self._add_line()
                if self._unit == "word":
                    insort(spans, own, key=_middle)
            best.left, best.right = min(best.left, own.left), max(best.right, own.right)
            joined[best.line].append(box)
        for line, boxes in joined.items():
            self._join(line, boxes)
        self._replace()

    def _join(self, line: Element, boxes: list[Region]) -> None:
        words = [word for word in self._schema.words(line) if self._schema.outline(word)]
        way = -1 if self._runs_backwards(words) else 1
        starts = list(accumulate((way * shapes.bounds(self._schema.outline(w) or [])[0] for w in words), max))
        for box in boxes[::way]:
            self._fill(word := self._add_word(line), box)
            if (after := bisect_left(starts, way * shapes.bounds(box.polygon)[0])) < len(words):
                self._replacements[word] = []
                self._replacements.setdefault(words[after], [words[after]]).insert(-1, word)
        self._lines[line] = True
        self._reworded.add(line)

    def _settle(self) -> None:
        schema, blocks = self._schema, dict[Element, None]()
        for line, follows in self._lines.items():
            words, outline = schema.words(line), schema.outline(line)
            if line in self._regrouped and not words:
                self._replacements[line] = []
            elif inner := [point for word in words for point in schema.outline(word) or ()]:
                if follows and (not outline or outline == shapes.rectangle(*shapes.bounds(outline))):
                    schema.set_outline(line, shapes.rectangle(*shapes.bounds(inner)))
                elif follows or line in self._reworded:
                    self._cover(line, inner)
            if words and schema.kind(line) == "line":
                schema.tidy(line, self._new, line in self._reworded)
            for outer in self._around(line):
                self._cover(outer, schema.outline(line) or [])
                blocks |= {outer: None} if line in self._reworded else {}
        self._replace()
        for block in blocks:
            schema.tidy(block, self._new, True)

    def _cover(self, element: Element, points: list[Point]) -> None:
        """Grows its outline only if the points stick out of its bounds, since a polygon may have been drawn by hand."""
        old = self._schema.outline(element)
        if old and shapes.bounds(old + points) != shapes.bounds(old):
            upright = old == shapes.rectangle(*shapes.bounds(old))
            grown = shapes.rectangle(*shapes.bounds(old + points)) if upright else shapes.hull(old + points)
            self._schema.set_outline(element, grown)
        elif not old and points and element in self._new:
            self._schema.set_outline(element, points)

    def _around(self, element: Element) -> list[Element]:
        outer = self._parents[element]
        return [] if outer is self._sheet else [outer, *self._around(outer)]

    def _added(self, element: Element, parent: Element) -> Element:
        self._names.give(element)
        self._new.add(element)
        self._parents[element] = parent
        return element

    def _copy(self, word: Element) -> Element:
        return self._added(copy.deepcopy(word), self._parents[word])

    def _add_word(self, line: Element) -> Element:
        return self._added(self._schema.add_word(line), line)

    def _add_line(self) -> Element:
        parent, *elements = self._schema.add_block(self._sheet)
        self._parents.setdefault(parent, self._sheet)
        for element in elements:
            parent = self._added(element, parent)
        return parent

    def _replace(self) -> None:
        """Rebuilds each parent once, so that the time is linear however many of its children change."""
        for parent in {self._parents[element] for element in self._replacements}:
            kept = [new for old in parent for new in self._replacements.get(old, [old])]
            indent = parent.text if parent.text and parent.text.isspace() else " "
            last = parent[-1].tail
            for element in kept:
                if not (element.tail or "").strip() and (
                    element.tail or element in self._replacements or element in self._new
                ):
                    element.tail = indent
            if kept and not (kept[-1].tail or "").strip() and not (last or "").strip():
                kept[-1].tail = last
            parent[:] = kept
        self._replacements.clear()


def _span(points: list[Point], line: Element) -> _Span:
    left, top, right, bottom = shapes.bounds(points)
    return _Span((top + bottom) / 2, bottom - top, left, right, line)


def _middle(span: _Span) -> float:
    return span.middle


def _gap(a: _Span, b: _Span) -> float:
    return max(a.left - b.right, b.left - a.right)


def _aligned(words: list[Element], old: list[str], new: list[str]) -> list[tuple[list[Element], list[str]]]:
    """Runs of words, each with the texts that it is to hold. An added text goes with the word beside it."""
    runs, waiting = list[tuple[list[Element], list[str]]](), list[str]()
    for _, start, stop, first, last in SequenceMatcher(None, old, new).get_opcodes():
        if start == stop:
            (runs[-1][1] if runs else waiting).extend(new[first:last])
        elif stop - start == last - first:
            runs += [([word], [text]) for word, text in zip(words[start:stop], new[first:last], strict=True)]
        else:
            runs.append((words[start:stop], new[first:last]))
    runs[0][1][:0] = waiting
    return runs


def _shared(room: list[Point], texts: list[str], backwards: bool) -> list[list[Point]]:
    left, top, right, bottom = shapes.bounds(room)
    stops = list(accumulate(len(text) + 1 for text in texts))
    origin, step = (right, left - right) if backwards else (left, right - left)
    spans = ((stop - len(text) - 1, stop - 1) for stop, text in zip(stops, texts, strict=True))
    edges = (sorted(origin + step * at / max(stops[-1] - 1, 1) for at in span) for span in spans)
    return [shapes.rectangle(start, top, stop, bottom) for start, stop in edges]
