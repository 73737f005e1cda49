"""What Tesseract, EasyOCR, RapidOCR and docTR save. They have no label format with text, so PaddleOCR's stands in."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from boxadjuster_client import adapters
from boxadjuster_client.formats.base import Format, LabelFile, Page, parse_json, spotted_regions
from boxadjuster_client.formats.literals import literal
from boxadjuster_client.formats.table import header_of, plain_name, table_rows

EASYOCR_LINE = re.compile(r"""[(\[](array\()?\[\[ *(np\.|[-\d])|\{["']boxes["']: *\[\[""")
EASYOCR_CHATTER = ("Progress: ", "Using CPU", "Downloading ", "Neither CUDA", "CUDA not")


def _page(file: LabelFile, boxes: Iterable[Any], size: adapters.Size | None = None, number: int | None = None) -> Page:
    stem = file.stem.removesuffix("_res")
    return Page(file.stem, spotted_regions(boxes), size, annotated=False, aliases=(stem,), number=number)


class _Spotted(Format):
    file_name = "{stem}.json"
    written_as = "paddleocr"


class TesseractTsv(_Spotted):
    name = "tesseract-tsv"
    file_name = "pages.tsv"

    def read(self, file: LabelFile) -> Iterator[Page]:
        pages = list(adapters.from_tesseract(self._rows(file), file.options.unit))
        return (_page(file, *page) for page in pages or [adapters.SpottedPage([], None, 1)])

    def _rows(self, file: LabelFile) -> Iterator[dict[str, Any]]:
        header, names = header_of(file), list(adapters.TESSERACT_COLUMNS)
        lines: Iterable[tuple[int, str]] = ((n, line) for n, line in file.lines() if line.split() != names)
        if header and next(file.lines())[1].strip().split("\t") != names:  # saved again, by pandas or a spreadsheet
            columns = [header.columns[plain_name(name)] for name in names]
            lines = ((n, "\t".join(cells[at] for at in columns)) for n, cells in table_rows(file, header))
        for number, line in lines:
            with file.reading(f"line {number}"):
                yield adapters.tesseract_row(line)


class DoctrExport(_Spotted):
    name = "doctr-export"
    file_name = "export.json"

    def recognises(self, document: Any) -> bool:
        pages = document.get("pages", [document]) if isinstance(document, dict) else []
        return any("dimensions" in page for page in pages)

    def read(self, file: LabelFile) -> Iterator[Page]:
        return (_page(file, *page) for page in adapters.from_doctr(file.json(), file.options.unit))


class Readings(_Spotted):
    """A list that a user saved as JSON: EasyOCR's, RapidOCR's or PaddleOCR 2's."""

    name = "readings"

    def recognises(self, document: Any) -> bool:
        if not isinstance(document, list):
            return False
        first = adapters.from_list(document[:1])[:1]
        return any(isinstance(item, dict) and not item.keys().isdisjoint({"points", "box", "boxes"}) for item in first)

    def read(self, file: LabelFile) -> Iterator[Page]:
        yield _page(file, adapters.from_list(file.json() or ()))


class EasyOcrLines(_Spotted):
    """What the `easyocr` command prints, with any `--output_format`."""

    name = "easyocr"
    file_name = "{stem}.txt"

    def read(self, file: LabelFile) -> Iterator[Page]:
        page = _page(file, [])
        for number, line in file.lines():
            if not line.startswith(EASYOCR_CHATTER):
                with file.reading(f"line {number}"):
                    item = parse_json(line) if line.startswith('{"') else literal(line)
                    page.regions += spotted_regions(adapters.from_list([item]))
        yield page
