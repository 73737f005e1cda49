"""The list of formats, and finding out which one a file is in."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from boxadjuster_client.errors import InputError, LabelError
from boxadjuster_client.formats.base import Format, LabelFile, Page, ReadOptions
from boxadjuster_client.formats.coco import Abcnet, Coco
from boxadjuster_client.formats.cvat import Cvat
from boxadjuster_client.formats.dialects import row_format
from boxadjuster_client.formats.doctr import Doctr
from boxadjuster_client.formats.icdar2013 import Icdar2013
from boxadjuster_client.formats.icdar2015 import Icdar2015, ScoreFirst, ScoreLast
from boxadjuster_client.formats.label_studio import LabelStudio, LabelStudioMinimal
from boxadjuster_client.formats.labelme import LabelMe
from boxadjuster_client.formats.mlt import Mlt
from boxadjuster_client.formats.mmocr import Mmocr, MmocrPredictions
from boxadjuster_client.formats.paddleocr import START, PaddleOcr, PaddleOcrPredictions
from boxadjuster_client.formats.rects import Rects
from boxadjuster_client.formats.totaltext import TotalText, TotalTextOriginal

LOG_NAME = "boxadjuster-log.jsonl"
CROPS_NAME = "crops"
JOURNAL_NAME = "boxadjuster-unfinished.jsonl"
FORMATS: dict[str, Format] = {
    kind.name: kind()
    for kind in (
        *(Icdar2013, Icdar2015, ScoreFirst, ScoreLast, Mlt, TotalText, TotalTextOriginal),
        *(PaddleOcr, PaddleOcrPredictions, Mmocr, MmocrPredictions, Coco, Abcnet),
        *(Rects, LabelMe, LabelStudio, LabelStudioMinimal, Cvat, Doctr),
    )
}
_SUFFIXES = {".txt", ".csv", ".tsv", ".json", ".xml"}
_NOT_LABELS = {"fileState.txt", "rec_gt.txt", "classes.txt"}  # annotation tools leave these beside their labels


class Unknown(Format):
    """Reading it says what is wrong, so that one odd file does not stop a job."""

    name = "unknown"
    file_name = "{stem}.json"

    def read(self, file: LabelFile) -> Iterator[Page]:
        file.json()
        raise LabelError(f"{file.path}: this JSON is in none of the formats {', '.join(FORMATS)}")


def walk(root: Path, suffixes: Collection[str], skip_results: bool = False) -> Iterator[str]:
    """The relative paths of the files with these suffixes, in order. Hidden files and word crops are left out."""
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        is_output = skip_results and folder != str(root) and (LOG_NAME in names or JOURNAL_NAME in names)
        if (real := os.path.realpath(folder)) in seen or is_output:  # links can loop
            folders.clear()
            continue
        seen.add(real)
        skipped = (".", "__MACOSX", *([CROPS_NAME] if LOG_NAME in names else []))
        folders[:] = sorted(name for name in folders if not name.startswith(skipped))
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        yield from (
            prefix + n for n in sorted(names) if not n.startswith(".") and os.path.splitext(n)[1].lower() in suffixes
        )


def _recognise(file: LabelFile) -> Format | None:
    """None for rows of numbers, whose format depends on the other files too."""
    suffix = file.path.suffix.lower()
    if suffix == ".xml":
        return FORMATS["cvat"]
    if suffix == ".json":
        with suppress(LabelError, TypeError):
            document = file.json()
            return next((kind for kind in FORMATS.values() if kind.recognises(document)), Unknown())
        return Unknown()
    with suppress(LabelError):
        _, line = next(file.lines(), (0, ""))
        if START.match(line) or file.path.name == "Label.txt":
            return FORMATS["paddleocr"]
        if line.lstrip().startswith("x:"):
            return FORMATS["totaltext-original"]
    return None


def find_label_files(
    labels: Path, format_name: str | None = None, options: ReadOptions | None = None
) -> list[LabelFile]:
    """The label files at or under a path, each with its format: the named one, or the one that its content shows."""
    if not labels.exists():
        raise InputError(f"{labels} does not exist")
    if labels.is_dir():
        files = [
            LabelFile(labels, name)
            for name in walk(labels, _SUFFIXES, skip_results=True)
            if name.rpartition("/")[2] not in _NOT_LABELS
        ]
    else:
        files = [LabelFile(labels.parent, labels.name)]
    if not files:
        raise InputError(f"{labels} has no label file ({', '.join(sorted(_SUFFIXES))})")
    rows = []
    for file in files:
        file.options = options or file.options
        if found := FORMATS[format_name] if format_name else _recognise(file):
            file.format = found
        else:
            rows.append(file)
    dialect = FORMATS[row_format(rows)]
    for file in rows:
        file.format = dialect
    return files
