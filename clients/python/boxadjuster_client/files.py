"""Writing a file or a folder whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A hidden place beside `path` to write to, which takes its name if nothing goes wrong."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[-50:]}.partial")  # the same each time, so a killed run's does not stay
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if not error.filename or os.fspath(error.filename) == str(partial):
            error.filename = str(path)
        raise
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        partial.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    with staged(path) as partial, partial.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        yield file
