"""Receives a multipart form into a temporary file, so that a request holds little memory while it waits."""

import threading
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import Request

from boxadjuster_client import InputError, LimitError, UnavailableError
from boxadjuster_client.limits import MAX_BATCH_IMAGES, MAX_BOXES_BYTES, MAX_OPTIONS_BYTES, MAX_UPLOAD_BYTES

NEEDS_A_FILE = "the form needs a part 'image' that is a file; paths and URLs are not opened"
_IN_MEMORY = 2**19
_MOST_BYTES = {"image": MAX_UPLOAD_BYTES, "boxes": MAX_BOXES_BYTES, "options": MAX_OPTIONS_BYTES}


@dataclass
class Part:
    form: "Form"
    name: str
    start: int
    size: int = 0

    def read(self, most: int | None = None) -> bytes:
        return self.form.read(self.start, min(self.size, most or self.size))


class Form:
    """Starlette's own form would keep a field of any size in memory, as text."""

    def __init__(self) -> None:
        self._file, self._lock = SpooledTemporaryFile(_IN_MEMORY), threading.Lock()  # noqa: SIM115
        self._parts: list[Part] = []
        self._size = 0
        self._header, self._value, self._disposition = b"", b"", b""

    def named(self, name: str) -> list[Part]:
        return [part for part in self._parts if part.name == name]

    def add(self, name: str, data: bytes = b"") -> Part:
        self._parts.append(part := Part(self, name, self._size))
        self._write(data)
        return part

    def _write(self, data: bytes) -> None:
        try:
            with self._lock:
                self._file.seek(self._size)
                self._file.write(data)
                self._file.flush()
        except OSError as error:
            raise UnavailableError(f"the upload cannot be stored: {error.strerror}", 1) from None
        self._size += len(data)
        self._parts[-1].size += len(data)

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)

    def close(self) -> None:
        with self._lock:
            self._file.close()

    async def receive(self, request: Request) -> None:
        kind, parameters = parse_options_header(request.headers.get("content-type"))
        if kind.lower() != b"multipart/form-data":
            raise InputError(f"send multipart/form-data: {NEEDS_A_FILE}")
        if not parameters.get(b"boundary"):
            raise HTTPException(400, "the Content-Type names no boundary")
        ended: list[bool] = []
        try:
            parser = MultipartParser(
                parameters[b"boundary"],
                {
                    "on_header_field": self._on_header,
                    "on_header_value": self._on_value,
                    "on_header_end": self._on_header_end,
                    "on_headers_finished": self._on_part,
                    "on_part_data": self._on_data,
                    "on_end": lambda: ended.append(True),
                },
            )
            async for chunk in request.stream():
                parser.write(chunk)
        except FormParserError as error:
            raise HTTPException(400, f"the form is not well-formed: {error}") from None
        if not ended:
            raise HTTPException(400, "the form ends before its last boundary")

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _on_value(self, data: bytes, start: int, end: int) -> None:
        self._value += data[start:end]

    def _on_header_end(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = self._value
        self._header = self._value = b""

    def _on_part(self) -> None:
        fields, self._disposition = parse_options_header(self._disposition)[1], b""
        name = fields.get(b"name", b"").decode(errors="replace")
        if name not in _MOST_BYTES:
            raise InputError(f"the form has an unknown part {name[:40]!r}; settings go into 'options', as JSON")
        if name == "image" and b"filename" not in fields:
            raise InputError(NEEDS_A_FILE)
        if len(self.named(name)) == (most := MAX_BATCH_IMAGES if name == "image" else 1):
            raise InputError(f"the form has too many parts {name!r}; the limit is {most}")
        self.add(name)

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        name = self._parts[-1].name
        if sum(part.size for part in self.named(name)) + end - start > _MOST_BYTES[name]:
            raise LimitError(f"the form's {name!r} has more than {_MOST_BYTES[name]:,} bytes")
        self._write(data[start:end])
