"""Word crops with reliable text, for finetuning a recognizer."""

import io
import json
import os
import string
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from PIL import Image

from boxadjuster.datasets.guard import Files
from boxadjuster.imaging import views
from boxadjuster.imaging.geometry import size
from boxadjuster.imaging.rectified import UnusableBoxError, rectify
from boxadjuster.jobs.crops_lmdb import writing_lmdb
from boxadjuster.jobs.log import Logged
from boxadjuster_client import Box, InputError, RefinedBox

# docTR's trainer raises on any other text. The vocabulary is its default, `french`.
_DOCTR_VOCABULARY = frozenset(
    f"{string.digits}{string.ascii_letters}{string.punctuation}°£€¥¢฿àâéèêëîïôùûüçÀÂÉÈÊËÎÏÔÙÛÜÇ"
)
_DOCTR_LONGEST = 30
LISTS = "rec_gt.txt", "labels.json", "images/labels.csv"


@dataclass(frozen=True)
class CropSettings:
    lmdb: bool = False
    charset: str = ""  # without the space, which trainers have a setting of their own for

    @classmethod
    def checked(cls, lmdb: bool, charset: str | os.PathLike[str] | None) -> Self:
        return cls(lmdb, "" if charset is None else _read_charset(Path(charset)))


def _read_charset(path: Path) -> str:
    try:
        characters = "".join(sorted(set("".join(path.read_text("utf-8-sig").split()))))
    except UnicodeDecodeError:
        raise InputError(f"--charset {path}: the file is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"--charset {path}: {error.strerror}") from None
    if not characters:
        raise InputError(f"--charset {path}: the file has no characters")
    return characters


def _png(logged: Logged, box: RefinedBox) -> bytes | None:
    if not logged.picture:
        return None
    try:
        rectified = rectify(logged.picture, Box(points=box.points, bezier=box.bezier))
    except UnusableBoxError:
        return None
    (width, height), png = (max(round(side), 1) for side in size(rectified.quad)), io.BytesIO()
    Image.fromarray(views.crop(rectified.colour, rectified.quad, height, width)).save(png, "PNG", compress_level=1)
    return png.getvalue()


@contextmanager
def crop_writer(
    files: Files, folder: Path, settings: CropSettings, counts: Counter[str]
) -> Iterator[Callable[[Logged], None]]:
    """Writes images/, with the lists of PaddleOCR and MMOCR, docTR and EasyOCR, and perhaps lmdb/."""
    seen, separator, charset = set[str](), "\n", frozenset(settings.charset)

    def add(logged: Logged) -> None:
        if logged.left_out or logged.record.key in seen:  # a copy of an image has the same key
            return
        seen.add(logged.record.key)
        for index, box in enumerate(logged.record.result.boxes):
            if box.verdict != "keep" or not box.text_reliable or not (text := " ".join(box.text.split())):
                continue
            path, png = folder / "images" / f"{logged.record.key[:16]}_{index}.png", None
            if charset and not charset.issuperset(text.replace(" ", "")):
                counts["crops outside charset"] += 1
            elif files.keep(path) or (png := _png(logged, box)):
                save(path, png, text)

    def save(path: Path, png: bytes | None, text: str) -> None:
        nonlocal separator
        counts["crops"] += 1
        if png:
            files.write(path, png)
        lines.write(f"images/{path.name}\t{text}\n")
        table.write(f"{path.name},{text}\n")  # EasyOCR splits at the first comma, and knows no quoting
        if add_sample:
            add_sample(png or path.read_bytes(), text)
        if len(text) <= _DOCTR_LONGEST and (charset or _DOCTR_VOCABULARY).issuperset(text):
            mapping.write(f"{separator}{json.dumps(path.name)}: {json.dumps(text)}")
            separator = ",\n"
        else:
            counts["crops not for doctr"] += 1

    with ExitStack() as stack:
        lines, mapping, table = (stack.enter_context(files.text(folder / name)) for name in LISTS)
        add_sample = None
        if settings.lmdb:
            add_sample = stack.enter_context(writing_lmdb(stack.enter_context(files.binary(folder / "lmdb/data.mdb"))))
        mapping.write("{")
        table.write("filename,words\n")
        yield add
        mapping.write("\n}\n")
