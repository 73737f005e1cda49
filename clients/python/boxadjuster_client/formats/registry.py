"""The list of formats, and finding out which one a file is in."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from boxadjuster_client.errors import InputError, LabelError
from boxadjuster_client.formats.base import Format, LabelFile, Page, ReadOptions
from boxadjuster_client.formats.boxes import Boxes
from boxadjuster_client.formats.coco import Abcnet, AbcnetLines, Coco, CocoResults
from boxadjuster_client.formats.cvat import Cvat
from boxadjuster_client.formats.detections import Dota, Yolo, YoloObb
from boxadjuster_client.formats.dialects import Dialect
from boxadjuster_client.formats.doctr import Doctr
from boxadjuster_client.formats.icdar2013 import Icdar2013
from boxadjuster_client.formats.icdar2015 import Icdar2015
from boxadjuster_client.formats.label_studio import LabelStudio, LabelStudioMinimal
from boxadjuster_client.formats.labelme import LabelMe
from boxadjuster_client.formats.layout import Alto, Hocr, PageXml
from boxadjuster_client.formats.mlt import Mlt
from boxadjuster_client.formats.mmocr import Mmocr, MmocrPredictions
from boxadjuster_client.formats.paddleocr import RESULT_FILES, START, PaddleOcr, PaddleOcrPredictions, PaddleOcrResults
from boxadjuster_client.formats.rects import Rects
from boxadjuster_client.formats.rows import Row
from boxadjuster_client.formats.scored import SCORED
from boxadjuster_client.formats.spotted import (
    EASYOCR_CHATTER,
    EASYOCR_LINE,
    DoctrExport,
    EasyOcrLines,
    Readings,
    TesseractTsv,
)
from boxadjuster_client.formats.table import Table, header_of
from boxadjuster_client.formats.textocr import TextOcr
from boxadjuster_client.formats.totaltext import TotalText, TotalTextOriginal

LOG_NAME = "boxadjuster-log.jsonl"
CROPS_NAME = "crops"
JOURNAL_NAME = "boxadjuster-unfinished.jsonl"
_KINDS: list[type[Format]] = [
    *(Icdar2013, Icdar2015, Mlt, TotalText, TotalTextOriginal, Table, Yolo, YoloObb, Dota),
    *SCORED,
    *(PaddleOcr, PaddleOcrResults, PaddleOcrPredictions, Mmocr, MmocrPredictions),
    *(Coco, Abcnet, AbcnetLines, CocoResults, TextOcr, Rects, LabelMe, LabelStudio, LabelStudioMinimal, Cvat),
    *(Boxes, Readings, EasyOcrLines, TesseractTsv, DoctrExport, Doctr, Hocr, Alto, PageXml),
]
FORMATS = {kind.name: kind() for kind in _KINDS}
_MARKUP = {".xml", ".hocr", ".html", ".xhtml", ".alto"}
_SUFFIXES = {".txt", ".csv", ".tsv", ".json", *_MARKUP}
# Annotation tools leave these beside their labels.
_NOT_LABELS = {"fileState.txt", "rec_gt.txt", "classes.txt", "mets.xml", "metadata.xml"}
_NOTES = re.compile(r"(read.?me.*|licen[cs]e|copying|changelog|notes?)\.\w+|(train|val|valid|test)\.txt", re.I)
_MAY_BE_BLANK = {"boxes", "readings", "easyocr", "totaltext-original"}
_ROOTS = {b"annotations": "cvat", b"alto": "alto", b"PcGts": "page-xml", b"html": "hocr"}
_ROOT = re.compile(rb"<(?:[\w.-]{1,40}:)?(annotations|alto|PcGts|html)[\s>]")


class Refused(Format):
    """Reading it says what is wrong, so that one odd file does not stop a job."""

    name = "unknown"
    file_name = "{stem}.json"

    def __init__(self, message: str) -> None:
        self.message = message

    def read(self, file: LabelFile) -> Iterator[Page]:
        raise LabelError(self.message)


class _Rows(Format):
    """Rows of numbers, whose format depends on the other files too."""


class _Blank(Format):
    """An image without boxes, in the format of the files beside it."""


class _Prose(Format):
    """No row of it starts with a box."""


def walk(root: Path, suffixes: Collection[str], skip_results: bool = False) -> Iterator[str]:
    """The relative paths of the files with these suffixes, in order.

    Hidden files are left out, as are the crops and the copies of images in a run's output. `skip_results` leaves out
    all of that output. At the root it is what was asked for, so only its crops go.
    """
    seen, outputs = set(), set[str]()
    for folder, folders, names in os.walk(root, followlinks=True):
        is_output, is_inside = LOG_NAME in names or JOURNAL_NAME in names, folder != str(root)
        if (real := os.path.realpath(folder)) in seen or (skip_results and is_output and is_inside):  # links can loop
            folders.clear()
            continue
        seen.add(real)
        if is_output:
            made = (CROPS_NAME, "images") if is_inside else (CROPS_NAME,)
            outputs |= {os.path.join(folder, part, name) for part in ("", "train", "val") for name in made}
        shown = (name for name in folders if not name.startswith((".", "__MACOSX")))
        folders[:] = sorted(name for name in shown if os.path.join(folder, name) not in outputs)
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        yield from (
            prefix + n for n in sorted(names) if not n.startswith(".") and os.path.splitext(n)[1].lower() in suffixes
        )


def _markup_format(file: LabelFile) -> Format:
    with file.reading(), file.path.open("rb") as stream:
        head = stream.read(2**16).replace(b"\0", b"")  # XML may be UTF-16
    name = _ROOTS[root[1]] if (root := _ROOT.search(head)) else None
    if name == "hocr" and b"ocr_page" not in head and file.path.suffix != ".hocr":
        name = None
    if name:
        return FORMATS[name]
    if file.path.suffix.lower() in {".html", ".xhtml"}:
        return _Prose()
    return Refused(f"{file.path}: this is none of the XML formats that are read: CVAT for images, ALTO, PAGE, hOCR")


def _json_format(file: LabelFile) -> Format:
    with file.reading(), file.path.open("rb") as stream:
        if re.match(rb'\{"boxes": ?\[\[', head := stream.read(20)):
            return FORMATS["easyocr"]
    if not head or (document := file.json()) in (None, []):
        return _Blank()
    for kind in FORMATS.values():
        with suppress(TypeError, ValueError):
            if kind.recognises(document):
                return kind
    if _NOTES.fullmatch(file.path.name):
        return _Prose()
    return Refused(f"{file.path}: this JSON is in none of the formats that docs/formats.md lists")


def _text_format(file: LabelFile) -> Format:
    lines = (line for _, line in file.lines() if not line.startswith(EASYOCR_CHATTER))
    line = next(lines, "")
    if START.match(line) or file.path.name == "Label.txt":
        return FORMATS["paddleocr-results" if RESULT_FILES.fullmatch(file.path.name) else "paddleocr"]
    if not line:
        return _Blank()
    if len(Row.parse(line).numbers) >= 4:
        return _Rows()
    if line.lstrip().startswith("x:"):
        return FORMATS["totaltext-original"]
    if EASYOCR_LINE.match(line):
        return FORMATS["easyocr"]
    if header := header_of(file):
        return FORMATS["tesseract-tsv" if header.columns.keys() >= {"level", "wordnum"} else "table"]
    return _Rows() if any(len(Row.parse(line).numbers) >= 4 for line in lines) else _Prose()


def _recognise(file: LabelFile) -> Format:
    suffix = file.path.suffix.lower()
    try:
        return (_markup_format if suffix in _MARKUP else _json_format if suffix == ".json" else _text_format)(file)
    except LabelError as error:
        return _Prose() if file.path.name.lower().startswith("readme") else Refused(str(error))


def _without_prose(files: list[LabelFile], root: Path) -> list[LabelFile]:
    """Leaves out notes, web pages, and the plain text that Tesseract saves beside an image's other results."""
    stems = {file.stem for file in files if not isinstance(file.format, _Prose | _Blank | _Rows)}

    def is_prose(file: LabelFile) -> bool:
        beside = file.stem in stems or file.path.suffix.lower() in _MARKUP
        if isinstance(file.format, _Blank):
            return beside
        if not isinstance(file.format, _Prose | _Rows) or not (beside or _NOTES.fullmatch(file.path.name)):
            return False
        return isinstance(file.format, _Prose) or len(Row.parse(next(file.lines())[1]).numbers) < 4

    if not (kept := [file for file in files if not is_prose(file)]):
        raise InputError(f"{root} has no label file ({', '.join(sorted(_SUFFIXES))})")
    return kept


def _settle(files: list[LabelFile]) -> None:
    """Gives a format to the files whose own content does not show one."""
    dialect = Dialect([file for file in files if isinstance(file.format, _Rows)])
    for file in files:
        if odd := dialect.odd_rows.get(file.name):
            file.format = Refused(f"{file.path}, {odd}")
        elif isinstance(file.format, _Rows | _Prose):
            file.format = FORMATS[dialect.name]
    known = Counter((file.path.suffix, file.format) for file in files if file.format in FORMATS.values())
    usual = {
        suffix: kind
        for (suffix, kind), _ in reversed(known.most_common())
        if kind.name in _MAY_BE_BLANK or kind.name == dialect.name
    }
    for file in files:
        if isinstance(file.format, _Blank):
            file.format = (
                usual.get(file.path.suffix) or FORMATS["boxes" if file.path.suffix == ".json" else dialect.name]
            )
        if file.format.name == dialect.name:
            file.options = dialect.options or file.options


def find_label_files(
    labels: Path, format_name: str | None = None, options: ReadOptions | None = None
) -> list[LabelFile]:
    """The label files at or under a path, each with its format: the named one, or the one that its content shows."""
    if not labels.exists():
        raise InputError(f"{labels} does not exist")
    options = options or ReadOptions()
    first = LabelFile(labels.parent, labels.name, options=options)
    files = [first]
    if labels.is_dir():
        names = (name for name in walk(labels, _SUFFIXES, True) if name.rpartition("/")[2] not in _NOT_LABELS)
        files = [LabelFile(labels, name, options=options, last=first.last) for name in names]
    if listing := options.annotations:
        files = [file for file in files if file is first or file.path.resolve() != listing.resolve()]
    for file in files:
        file.format = _recognise(file)
    if labels.is_dir():
        files = _without_prose(files, labels)
    if format_name:
        for file in files:
            file.format = FORMATS[format_name]
    else:
        _settle(files)
    return files
