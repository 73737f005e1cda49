"""The pages of TIFF and PDF files, as images. `scan.tif#2` names the second; the first has the file's own name."""

import math
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from PIL import Image as Pillow

from boxadjuster_client import InputError, LimitError
from boxadjuster_client.limits import MAX_PIXELS
from boxadjuster_client.uploads import encode

PAGED_SUFFIXES = {".tif", ".tiff", ".pdf"}
PAGE_NAME = re.compile(r"(.*\.(?:tiff?|pdf))#([1-9]\d{0,8})", re.I | re.S)
_PDF_SCALE = 3  # 216 dots to the inch, which makes small print about as high as the recognizer's crops
_LONGEST_PDF_SIDE = 6_000
_SUBFILE_TYPE, _THUMBNAIL_OR_MASK = 254, 0b101
_LOCK = threading.Lock()  # PDFium is not thread-safe


def is_pdf(name: str) -> bool:
    return split_page(name)[0].lower().endswith(".pdf")


def can_read_pdf() -> bool:
    return find_spec("pypdfium2") is not None


def split_page(name: str) -> tuple[str, int]:
    return (found[1], int(found[2])) if (found := PAGE_NAME.fullmatch(name)) else (name, 1)


def page_name(file: str, number: int) -> str:
    return file if number == 1 else f"{file}#{number}"


class _Tiff:
    def __init__(self, path: Path) -> None:
        self._image, self._frames = Pillow.open(path), list[int]()
        for frame in range(getattr(self._image, "n_frames", 1) if self._image.format == "TIFF" else 1):
            self._image.seek(frame)
            if not frame or not self._image.getexif().get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
                self._frames.append(frame)

    def __len__(self) -> int:
        return len(self._frames)

    def image(self, index: int) -> Pillow.Image:
        self._image.seek(self._frames[index])
        if self._image.width * self._image.height > MAX_PIXELS:
            raise LimitError(f"the page has more than {MAX_PIXELS:,} pixels")
        return self._image.copy()

    def close(self) -> None:
        self._image.close()


class _Pdf:
    def __init__(self, path: Path) -> None:
        if not can_read_pdf():
            raise InputError(f"{path} is a PDF, which needs an extra: pip install 'boxadjuster[pdf]'")
        import pypdfium2  # type: ignore[import-untyped, unused-ignore]

        self._document = pypdfium2.PdfDocument(path)
        self._document.init_forms()

    def __len__(self) -> int:
        return len(self._document)

    def points(self, index: int) -> tuple[float, float]:
        width, height = self._document.get_page_size(index)
        return width, height

    def scale(self, index: int) -> float:
        return min(_PDF_SCALE, _LONGEST_PDF_SIDE / max(self.points(index)))

    def image(self, index: int) -> Pillow.Image:
        page = self._document[index]
        bitmap = page.render(self.scale(index))
        try:
            image: Pillow.Image = bitmap.to_pil().convert("RGB")
            return image
        finally:  # here, under the lock, and not when some thread collects garbage
            bitmap.close()
            page.close()

    def close(self) -> None:
        self._document.close()


class PagedFiles:
    """Keeps the last file open, since finding a page in a TIFF means walking through those before it."""

    def __init__(self) -> None:
        self._last: tuple[object, _Tiff | _Pdf] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return PagedFiles, ()

    def __del__(self) -> None:
        if self._last and _LOCK.acquire(blocking=False):
            self._last[1].close()
            _LOCK.release()

    @contextmanager
    def _opened(self, path: Path, number: int = 1) -> Iterator[_Tiff | _Pdf]:
        try:
            with _LOCK:
                status = path.stat()
                key = path, status.st_mtime_ns, status.st_size, os.getpid()
                if not self._last or self._last[0] != key:
                    if self._last:
                        self._last[1].close()
                    self._last = None
                    self._last = key, (_Pdf if is_pdf(path.name) else _Tiff)(path)
                if number > len(file := self._last[1]):
                    raise InputError(f"{path} has no page {number}")
                yield file
        except (
            OSError,
            ValueError,
            SyntaxError,
            EOFError,
            TypeError,
            RuntimeError,
            Pillow.DecompressionBombError,
        ) as error:
            raise InputError(f"cannot read {path}: {error}") from None

    def count(self, path: Path) -> int:
        """1 for a file that cannot be opened, so that reading it says why."""
        try:
            with self._opened(path) as file:
                return len(file)
        except InputError:
            return 1

    def read(self, path: Path, number: int) -> bytes:
        with self._opened(path, number) as file:
            return encode(file.image(number - 1))

    def pdf_sizes(self, path: Path, number: int) -> tuple[tuple[float, float], tuple[int, int]]:
        """A page's size in points, and in the pixels that `read` gives."""
        with self._opened(path, number) as file:
            assert isinstance(file, _Pdf)
            (width, height), scale = file.points(number - 1), file.scale(number - 1)
        return (width, height), (math.ceil(width * scale), math.ceil(height * scale))
