"""Finished results on disk, a line each, so that an interrupted job or `refine_many` need not redo them."""

import hashlib
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, Self

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError

from boxadjuster_client.errors import InputError
from boxadjuster_client.schemas import BOXES, Box, Options, Result

_KEY = slice(len('{"key":"'), len('{"key":"') + 32)


class Record(BaseModel):
    key: str  # first, so that a file of records can be indexed without parsing it
    format: int = 1
    image: str
    options: Options
    boxes: list[Box]
    result: Result

    def line(self) -> str:
        return self.model_dump_json(exclude_none=True) + "\n"


def key_of(image_digest: str, boxes: list[Box], options: Options, version: str, without: set[str] | None = None) -> str:
    """Stands for all that a result depends on. `without` names options that the caller applies afterwards."""
    settings = options.model_dump_json(exclude=without)
    try:
        request = BOXES.dump_json(boxes)
    except PydanticSerializationError as error:  # such as a lone surrogate in an id
        raise InputError(f"a box cannot be written as JSON: {error}") from None
    return hashlib.sha256(f"{image_digest}{settings}{version}".encode() + request).hexdigest()[:32]


class ResultStore:
    """Adds records to one file, and finds those that it and the `earlier` files held. Threads may share it."""

    def __init__(self, path: Path, *earlier: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._files, self._lock = ExitStack(), threading.Lock()
        self._added = self._files.enter_context(path.open("ab", buffering=0))
        self._places: dict[bytes, tuple[BinaryIO, int, int]] = {}
        for source in filter(Path.exists, (*earlier, path)):
            file, offset, line = self._files.enter_context(source.open("rb")), 0, b"\n"
            for line in file:
                if line.endswith(b"}\n"):
                    self._places[line[_KEY]] = file, offset, len(line)
                offset += len(line)
        if not line.endswith(b"\n"):  # a writer was killed in the middle of this one
            self.add(" \n")

    def __contains__(self, key: str) -> bool:
        return key.encode() in self._places

    def get(self, key: str) -> Result | None:
        if key not in self:
            return None
        file, offset, length = self._places[key.encode()]
        with self._lock:
            file.seek(offset)
            line = file.read(length)
        try:
            return Record.model_validate_json(line).result
        except ValidationError:
            return None

    def add(self, line: str) -> None:
        data = line.encode()
        with self._lock:
            while data:
                data = data[self._added.write(data) :]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._files.close()
