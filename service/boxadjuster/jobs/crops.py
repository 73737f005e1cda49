"""Word crops with reliable text, for finetuning a recognizer."""

import importlib.util
import io
import json
import os
import string
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from PIL import Image

from boxadjuster.imaging import views
from boxadjuster.imaging.decoding import Picture, decode
from boxadjuster.imaging.geometry import size
from boxadjuster.imaging.rectified import UnusableBoxError, rectify
from boxadjuster.jobs.log import read_log
from boxadjuster_client import Box, InputError
from boxadjuster_client.files import staged
from boxadjuster_client.store import Record

Create = Callable[[Path], AbstractContextManager[BinaryIO]]

# docTR's trainer raises on any other text. The vocabulary is its default, `french`.
_DOCTR_VOCABULARY = frozenset(
    f"{string.digits}{string.ascii_letters}{string.punctuation}°£€¥¢฿àâéèêëîïôùûüçÀÂÉÈÊËÎÏÔÙÛÜÇ"
)
_DOCTR_LONGEST = 30


@dataclass(frozen=True)
class CropSettings:
    lmdb: bool = False
    charset: frozenset[str] | None = None  # without the space, which trainers have a setting of their own for

    @classmethod
    def checked(cls, lmdb: bool, charset: str | os.PathLike[str] | None) -> Self:
        if lmdb and not importlib.util.find_spec("lmdb"):
            raise InputError("--lmdb needs the lmdb package: pip install lmdb")
        return cls(lmdb, None if charset is None else _read_charset(Path(charset)))


def _read_charset(path: Path) -> frozenset[str]:
    try:
        characters = frozenset("".join(path.read_text("utf-8-sig").split()))
    except UnicodeDecodeError:
        raise InputError(f"--charset {path}: the file is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"--charset {path}: {error.strerror}") from None
    if not characters:
        raise InputError(f"--charset {path}: the file has no characters")
    return characters


class Crop(NamedTuple):
    name: str
    text: str
    png: bytes


def logged_pictures(log: Path, images: Path) -> Iterator[tuple[Record, Picture]]:
    for record in read_log(log):
        if record.result.boxes and (images / record.image).exists():
            yield record, decode((images / record.image).read_bytes(), record.options.pixels == "displayed")


def _crops(record: Record, picture: Picture) -> Iterator[Crop]:
    for index, box in enumerate(record.result.boxes):
        if box.verdict != "keep" or not box.text_reliable or not (text := " ".join(box.text.split())):
            continue
        try:
            rectified = rectify(picture, Box(points=box.points, bezier=box.bezier))
        except UnusableBoxError:
            continue
        (width, height), png = (max(round(side), 1) for side in size(rectified.quad)), io.BytesIO()
        Image.fromarray(views.crop(rectified.colour, rectified.quad, height, width)).save(png, "PNG", compress_level=1)
        yield Crop(f"{record.key[:16]}_{index}.png", text, png.getvalue())


def write_crops(log: Path, images: Path, folder: Path) -> int:
    @contextmanager
    def create(path: Path) -> Iterator[BinaryIO]:
        with staged(path) as partial, partial.open("wb") as file:
            yield file

    return save_crops(logged_pictures(log, images), folder, create, CropSettings())["crops"]


def save_crops(
    pictures: Iterable[tuple[Record, Picture]], folder: Path, create: Create, settings: CropSettings
) -> Counter[str]:
    """Writes images/, with rec_gt.txt for PaddleOCR and MMOCR, labels.json for docTR, and perhaps lmdb/."""
    counts, seen = Counter[str](crops=0), set[str]()
    with ExitStack() as stack:
        lines, mapping = (stack.enter_context(create(folder / name)) for name in ("rec_gt.txt", "labels.json"))
        add_sample = None
        if settings.lmdb:
            from boxadjuster.jobs.crops_lmdb import writing_lmdb

            add_sample = stack.enter_context(writing_lmdb(stack.enter_context(create(folder / "lmdb" / "data.mdb"))))
        mapping.write(b"{")
        separator = "\n"
        for name, text, png in (crop for record, picture in pictures for crop in _crops(record, picture)):
            if name in seen:  # from a copy of an image
                continue
            seen.add(name)
            if settings.charset and not settings.charset.issuperset(text.replace(" ", "")):
                counts["crops outside charset"] += 1
                continue
            counts["crops"] += 1
            with create(folder / "images" / name) as file:
                file.write(png)
            lines.write(f"images/{name}\t{text}\n".encode())
            if add_sample:
                add_sample(png, text)
            if len(text) <= _DOCTR_LONGEST and (settings.charset or _DOCTR_VOCABULARY).issuperset(text):
                mapping.write(f"{separator}{json.dumps(name)}: {json.dumps(text)}".encode())
                separator = ",\n"
            else:
                counts["crops not for doctr"] += 1
        mapping.write(b"\n}\n")
    return counts
