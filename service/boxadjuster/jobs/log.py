"""The log of every box's input and result, which is also what a job resumes from."""

from collections.abc import Iterator
from pathlib import Path

from boxadjuster_client.store import Record


def logged_name(image: str) -> str:
    """A file name in an old encoding has bytes that JSON cannot hold."""
    return image.encode(errors="replace").decode()


def read_log(path: Path) -> Iterator[Record]:
    with path.open("rb") as lines:
        yield from map(Record.model_validate_json, lines)
