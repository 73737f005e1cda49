"""Results kept on disk, so that an interrupted `refine_many` need not redo them."""

import hashlib
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from boxadjuster_client.schemas import BOXES, Box, Options, Result


def stored(
    folder: Path, version: str, image: bytes, boxes: list[Box], options: Options, refine: Callable[[], Result]
) -> Result:
    """The result that these models gave for this very request before, or else a new one, saved whole or not at all."""
    request = f"{version}{options.model_dump_json()}".encode() + BOXES.dump_json(boxes) + image
    key = hashlib.sha256(request).hexdigest()
    path = folder / key[:2] / f"{key}.json"
    with suppress(FileNotFoundError, ValidationError):
        return Result.model_validate_json(path.read_bytes())
    result = refine()
    if result.model_version == version:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        partial.write_text(result.model_dump_json(), "utf-8")
        partial.replace(path)
    return result
