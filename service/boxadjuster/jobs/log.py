"""The log of every box's input and result, which is also what a job resumes from."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, Self

from pydantic import BaseModel, ValidationError

from boxadjuster_client import Box, Options, Result
from boxadjuster_client.schemas import BOXES, Thresholds

_KEY = slice(len('{"key":"'), len('{"key":"') + 32)


class Record(BaseModel):
    key: str  # first, so that the log can be indexed without parsing it
    format: int = 1
    image: str
    options: Options
    boxes: list[Box]
    result: Result

    def line(self) -> str:
        return self.model_dump_json(exclude_none=True) + "\n"


def logged_name(image: str) -> str:
    """A file name in an old encoding has bytes that JSON cannot hold."""
    return image.encode(errors="replace").decode()


def key_of(image_digest: str, boxes: list[Box], options: Options, version: str) -> str:
    """Stands for all that a result's scores depend on. Thresholds are left out: they are applied afterwards."""
    settings = options.model_dump_json(exclude=set(Thresholds.model_fields))
    return hashlib.sha256(f"{image_digest}{settings}{version}".encode() + BOXES.dump_json(boxes)).hexdigest()[:32]


def read_log(path: Path) -> Iterator[Record]:
    with path.open("rb") as lines:
        yield from map(Record.model_validate_json, lines)


class Journal:
    """Results that need no second run: those in the last finished log, and those added since."""

    def __init__(self, log: Path, unfinished: Path) -> None:
        unfinished.parent.mkdir(parents=True, exist_ok=True)
        self._files = ExitStack()
        self._unfinished = self._files.enter_context(unfinished.open("a+b", buffering=0))
        self._places: dict[bytes, tuple[BinaryIO, int, int]] = {}
        for path in filter(Path.exists, (log, unfinished)):
            file, offset = self._files.enter_context(path.open("rb")), 0
            for line in file:
                if not line.endswith(b"\n"):  # the job was killed in the middle of this one
                    break
                self._places[line[_KEY]], offset = (file, offset, len(line)), offset + len(line)
        self._unfinished.truncate(offset)

    def __contains__(self, key: str) -> bool:
        return key.encode() in self._places

    def get(self, key: str) -> Result | None:
        if key not in self:
            return None
        file, offset, length = self._places[key.encode()]
        file.seek(offset)
        try:
            return Record.model_validate_json(file.read(length)).result
        except ValidationError:
            return None

    def add(self, line: str) -> None:
        data = line.encode()
        while data:
            data = data[self._unfinished.write(data) :]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._files.close()
