"""Adds a recognizer to a repository whole or not at all, and removes one."""

import re
import shutil
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from boxadjuster.imaging.decoding import decode
from boxadjuster.models.calibration import fit_calibration
from boxadjuster.models.engines.in_process import InProcessEngine
from boxadjuster.models.recognizer import Recognizer, plain
from boxadjuster.models.repository import SHIPPED, Card, ModelError, write_model
from boxadjuster.models.sources import characters, locate
from boxadjuster.models.wrapping import Conventions, wrap
from boxadjuster_client.files import staged

_LEAST_ACCURACY = 0.2
_CHANCE = 0.01  # of accuracy: a model that loses no more on compact crops gets those


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", name, re.ASCII):
        raise ModelError(f"{name!r} cannot name a model: use letters, digits, - and _")
    if (SHIPPED / name.lower()).exists():
        raise ModelError(f"{name} is the name of a shipped model")


def add(
    source: str, repository: Path, name: str | None, charset: Path | None, given: Conventions
) -> tuple[str, float | None]:
    """Returns the model's name, and its accuracy on the calibration words if its charset covers them."""
    file, own_name = locate(source)
    _check_name(name := name or own_name)
    if (repository / name).exists():
        raise ModelError(f"{repository} already has {name}: remove it first, or give --name")
    try:
        model = onnx.load(file)
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise ModelError(f"{file} is not a whole ONNX model: {error}") from None
    card, graph = wrap(model, name, characters(model, file, charset), given)
    card.about = f"Added from {file.name}"
    compact = card if card.compact else None
    card, accuracy = _calibrated(card.model_copy(update={"compact": False}), graph)
    if compact and accuracy and accuracy >= _LEAST_ACCURACY:
        compact, its_accuracy = _calibrated(compact, graph)
        if its_accuracy and its_accuracy >= accuracy - _CHANCE:
            card, accuracy = compact, its_accuracy
    if accuracy is not None and accuracy < _LEAST_ACCURACY:
        raise ModelError(
            f"{name} reads only {accuracy:.0%} of the test words, so it was not added."
            " Check the charset's order, --blank-last, --height, --mean and --std."
        )
    with staged(repository / name) as partial:
        write_model(partial, card, graph)
    return name, accuracy


def _calibrated(card: Card, graph: bytes) -> tuple[Card, float | None]:
    with tempfile.TemporaryDirectory() as staging:
        write_model(Path(staging, card.name), card, graph)
        calibration, accuracy = _calibrate(Recognizer(InProcessEngine(Path(staging)), card.name))
    return card.model_copy(update={"calibration": calibration}), accuracy


def _calibrate(recognizer: Recognizer) -> tuple[list[float], float | None]:
    """On a sheet of synthetic words. A model for other scripts gets a cautious default."""
    data = files("boxadjuster.models")
    sheet = decode((data / "calibration.jpg").read_bytes())
    rows = [line.split(",", 8) for line in (data / "calibration.txt").read_text("utf-8").splitlines()]
    known = {c.lower() for c in recognizer.characters}
    rows = [row for row in rows if known >= set(plain(row[8]))]
    if len(rows) < 20:
        return fit_calibration([], []), None
    image = recognizer.plane_of(sheet)
    readings = recognizer.read([(image, np.array(row[:8], np.float32).reshape(4, 2)) for row in rows])
    texts = [row[8] for row in rows]
    right = [plain(reading.text) == plain(text) for reading, text in zip(readings, texts, strict=True)]
    return fit_calibration(readings, texts), sum(right) / len(right)


def remove(name: str, repository: Path) -> None:
    _check_name(name)
    if not (repository / name / "card.json").exists():
        raise ModelError(f"{repository} has no model {name}")
    shutil.rmtree(repository / name)
