"""A model repository in Triton's layout, which both engines serve.

Each model is a folder with `1/model.onnx`, `card.json` (what the model is) and a `config.pbtxt` made from the card.
"""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Literal

from platformdirs import user_data_path
from pydantic import BaseModel, ValidationError

from boxadjuster_client.errors import BoxAdjusterError, invalid
from boxadjuster_client.files import replacing

FORMAT = 1
HALF_GRAPH = "model.fp16.onnx"
_HALF_ON = ("7.0", "7.5", "8.0", "8.6", "8.7", "8.9", "9.0", "10.0", "10.3", "12.0")  # CUDA compute capabilities
# By default, cuDNN's algorithm is searched afresh for each new shape, and float32 products are rounded to TF32.
CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"}
_COPY_MARK = "shipped.sha256"
# The digests of the first release's models, which its `train` copied with no mark
_SHIPPED_WITH_FORMAT_1 = {
    "ffad1fec7246f777",
    "b1d6013adb006469",
    "bb2315869538aba6",
    "b5f467656f7cd2b6",
    "81ef8eca3524aa34",
}
_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / "model_repository"
if not SHIPPED.is_dir():  # a checkout, not a wheel
    SHIPPED = _PACKAGE.parents[1] / "model_repository"


class ModelError(BoxAdjusterError):
    """A model is missing, damaged, or not what its card says."""


class Tensor(BaseModel):
    type: Literal["UINT8", "INT32", "FP32"]
    dims: list[int]  # without the batch; -1 is any size


class Card(BaseModel):
    format: int = FORMAT
    name: str
    kind: Literal["agent", "recognizer", "finder", "selector"]  # a selector, which format 1 has, is no longer run
    about: str = ""
    digest: str = ""  # of model.onnx
    max_batch_size: int = 128
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]
    charset: list[str] = []  # a recognizer's classes; the blank is ""
    classes: int = 0  # how many classes its graph has
    compact: bool = False  # the recognizer reads squeezed crops as well as others: see `views.reading_widths`
    calibration: list[float] = []  # the logistic weights of `readings.calibration_features`
    numbers: dict[str, float | dict[str, float]] = {}  # in the default agent's card: see `refinement.tuning`


def parse_card(text: str | bytes, where: object) -> Card:
    try:
        card = Card.model_validate_json(text)
    except ValidationError as error:
        raise ModelError(f"{where}: {invalid('card', error)}") from None
    if card.format > FORMAT:
        raise ModelError(f"{where} is in format {card.format}, from a newer boxadjuster; this one reads up to {FORMAT}")
    if len(card.charset) != card.classes:
        raise ModelError(
            f"{where}: the charset has {len(card.charset)} entries, but the model has {card.classes} classes"
        )
    return card


def read_card(folder: Path) -> Card:
    return parse_card((folder / "card.json").read_bytes(), folder / "card.json")


def user_repository() -> Path:
    return user_data_path("boxadjuster") / "model_repository"


def _is_copy(folder: Path) -> bool:
    """Whether a model is only a copy of one that some version shipped."""
    mark = folder / _COPY_MARK
    if mark.exists() and mark.read_text() in {"", _card_digest(folder)}:
        return True
    card = read_card(folder)
    return card.digest[:16] in _SHIPPED_WITH_FORMAT_1 and not card.numbers


def _card_digest(folder: Path) -> str:
    path = folder / "card.json"
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else ""


def model_folders(repository: Path | None) -> dict[str, Path]:
    """The shipped models, joined or replaced by the added and trained ones of `repository` or the user's own."""
    if repository and not any(repository.glob("*/card.json")):
        raise ModelError(f"{repository} is not a model repository: it has no */card.json")
    shipped, own = (
        [card.parent for card in sorted(root.glob("[!.]*/card.json"))]
        for root in (SHIPPED, repository or user_repository())
    )
    return {folder.name: folder for folder in shipped + [folder for folder in own if not _is_copy(folder)]}


def complete(repository: Path) -> None:
    """Copies in the shipped models, so that Triton can serve the repository alone. Trained ones stay as they are."""
    for shipped in (card.parent for card in SHIPPED.glob("*/card.json")):
        folder = repository / shipped.name
        if not folder.exists() or _is_copy(folder):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / _COPY_MARK).write_text("")  # until the copy is whole
            shutil.copytree(shipped, folder, dirs_exist_ok=True)
            (folder / _COPY_MARK).write_text(_card_digest(folder))


def write_model(folder: Path, card: Card, graph: bytes) -> None:
    (folder / "1").mkdir(parents=True, exist_ok=True)
    (folder / "1" / "model.onnx").write_bytes(graph)
    write_card(folder, card.model_copy(update={"digest": hashlib.sha256(graph).hexdigest()}))


def write_card(folder: Path, card: Card) -> None:
    (folder / _COPY_MARK).unlink(missing_ok=True)
    for name, text in (
        ("card.json", card.model_dump_json() + "\n"),
        ("config.pbtxt", triton_config(card, (folder / "1" / HALF_GRAPH).exists())),
    ):
        with replacing(folder / name) as file:
            file.write(text)


def triton_config(card: Card, has_half: bool) -> str:
    def declared(tensors: dict[str, Tensor]) -> str:
        return ",\n".join(
            f'  {{ name: "{name}" data_type: TYPE_{t.type} dims: {t.dims} }}' for name, t in tensors.items()
        )

    warm_up = "\n".join(
        f'  inputs {{ key: "{name}" value {{ data_type: TYPE_{t.type} dims: {[96 if d < 0 else d for d in t.dims]} '
        "zero_data: true } }"
        for name, t in card.inputs.items()
    )
    cuda = "".join(f'  parameters {{ key: "{key}" value: "{value}" }}\n' for key, value in CUDA_OPTIONS.items())
    halves = "".join(f'cc_model_filenames {{ key: "{cc}" value: "{HALF_GRAPH}" }}\n' for cc in _HALF_ON if has_half)
    return f"""# Written by boxadjuster from card.json.
name: "{card.name}"
backend: "onnxruntime"
max_batch_size: {card.max_batch_size}
input [
{declared(card.inputs)}
]
output [
{declared(card.outputs)}
]
# No queue delay: requests that arrive while the instances are busy still share a batch.
dynamic_batching {{ }}
# Without a kind, Triton puts these on each GPU, or on the CPU where there is none.
instance_group [{{ count: 2 }}]
{halves}model_warmup {{
  name: "zeros"
  batch_size: {min(card.max_batch_size, 8)}
{warm_up}
}}
optimization {{ execution_accelerators {{ gpu_execution_accelerator {{
  name: "cuda"
{cuda}}} }} }}
parameters {{ key: "card" value {{ string_value: {json.dumps(json.dumps(card.model_dump()))} }} }}
"""
