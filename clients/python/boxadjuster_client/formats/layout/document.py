"""Reading and writing a layout document, whatever its schema."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from statistics import fmean
from xml.etree.ElementTree import Element

from boxadjuster_client.adapters import Size
from boxadjuster_client.formats.base import Format, LabelFile, Page, Region, declared_size, region, rescaled
from boxadjuster_client.formats.layout.editing import Editor, Names
from boxadjuster_client.formats.layout.schema import IGNORED, Schema, Sheet
from boxadjuster_client.formats.markup import Document, as_xml, parse_xml
from boxadjuster_client.formats.names import name_parts


class Layout(Format, Schema):
    """A file may hold several pages, so none of these counts as a file for each image."""

    only_written_back = True
    parse: Callable[[bytes], Document] = staticmethod(parse_xml)
    serialise: Callable[[Document], str] = staticmethod(as_xml)

    def read(self, file: LabelFile) -> Iterator[Page]:
        sheets = list(self.sheets(file.parsed(self.parse).root))
        if not sheets:
            raise ValueError(f"it has no page, as {self.name} would")
        uses, seen = Counter(sheet.image for sheet in sheets), Counter[str]()
        numbered = len({(sheet.image, sheet.number) for sheet in sheets if sheet.number}) == len(sheets)
        for index, sheet in enumerate(sheets):
            seen[sheet.image] += 1
            image = sheet.image or file.stem
            beside = str(PurePosixPath(file.name).parent / name_parts(image)[-1])
            page = Page(image, [], annotated=sheet.by_a_person, raw=index)
            page.aliases = (beside, file.stem) if len(uses) == 1 else (beside,)
            # In a list of images, Tesseract counts its pages through all of them.
            page.number = sheet.number if numbered and len(uses) == 1 else seen[sheet.image]
            if sheet.in_pixels:
                page.size = declared_size(*sheet.size or (0, 0))
            elif sheet.size:
                page.to_pixels = partial(rescaled, sheet.size)
            else:
                raise ValueError("its coordinates are not pixels, and the page has no size to scale them by")
            self._check_outlines(file, sheet)
            for position, element in enumerate(self.units(sheet.element, file.options.unit)):
                with file.reading(f"page {index + 1}, {element.get(self.id_attribute) or f'box {position + 1}'}"):
                    page.regions.append(replace(self._region(element), position=position))
            yield page

    def _check_outlines(self, file: LabelFile, sheet: Sheet) -> None:
        """Of the elements that are not read too, since writing changes them."""
        element = sheet.element
        try:
            for element in sheet.element.iter():
                if not all(abs(value) < 1e9 for point in self.outline(element) or () for value in point):
                    raise ValueError("a coordinate is not a finite number")
        except (ValueError, KeyError):
            with file.reading(element.get(self.id_attribute) or f"<{element.tag}>"):
                raise

    def _region(self, element: Element) -> Region:
        parts = self.words(element) or [element]
        scores = [score for part in parts if (score := self.score(part)) is not None]
        score = round(fmean(scores), 4) if scores else self.score(element)
        marks = {self.mark(part) for part in parts}
        text = self.text(element) or " ".join(map(self.text, parts)).strip()
        box = region(self.outline(element), text, marks == {IGNORED}, score=score)
        box.reliable = False if any(marks) and not box.ignore else None
        return box

    def write(self, pages: Iterable[Page], original: LabelFile | None = None) -> Iterator[str]:
        """The whole of `original`. Its pages that are not given stay as they are."""
        if not original:
            yield from super().write(pages)
            return
        document = copy.deepcopy(original.parsed(self.parse))
        sheets, names = list(self.sheets(document.root)), Names(document.root, self.id_attribute)
        for page in pages:
            index = min((page.number or 1), len(sheets)) - 1 if page.raw is None else page.raw
            regions = [_in_own_units(box, page.size, sheets[index]) for box in page.regions]
            Editor(self, sheets[index].element, names, original.options.unit).apply(regions)
        self.finish(document.root)
        yield self.serialise(document)


def _in_own_units(box: Region, size: Size | None, sheet: Sheet) -> Region:
    if not size or not sheet.size or size == sheet.size:
        return box
    return replace(box, points=[rescaled(size, point, sheet.size) for point in box.points])
