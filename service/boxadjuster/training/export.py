"""Writes a trained network into a model repository, after checking that its ONNX graph agrees with it."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import onnx
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from boxadjuster.imaging.arrays import Array
from boxadjuster.models.engines.in_process import open_session
from boxadjuster.models.repository import HALF_GRAPH, Card, ModelError, write_model
from boxadjuster.training.precision import stored_in_half, with_half_convolutions, with_int8_convolutions
from boxadjuster_client.files import staged

OPSET = 17
IR_VERSION = 8
WEIGHTS = "weights.safetensors"
Network = TypeVar("Network", bound=nn.Module)


def sample_inputs(card: Card, batch: int, width: int) -> dict[str, Array]:
    rng = np.random.default_rng(batch)
    shapes = {name: (batch, *(width if d < 0 else d for d in tensor.dims)) for name, tensor in card.inputs.items()}
    return {
        name: rng.integers(0, 256, shape, np.uint8)
        if card.inputs[name].type == "UINT8"
        else rng.random(shape, np.float32)
        for name, shape in shapes.items()
    }


def to_onnx(model: nn.Module, card: Card) -> bytes:
    tensors = card.inputs | card.outputs
    axes = {
        name: {0: "batch"} | {i: f"{name}_{i}" for i, d in enumerate(t.dims, 1) if d < 0} for name, t in tensors.items()
    }
    inputs, file = tuple(map(torch.from_numpy, sample_inputs(card, 2, 64).values())), io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about tracing; `check_parity` finds out whether it went wrong
        torch.onnx.export(
            model.eval(),
            inputs,
            file,  # type: ignore[arg-type]
            input_names=list(card.inputs),
            output_names=list(card.outputs),
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,  # the newer exporter starts at opset 18
        )
    graph = onnx.load_from_string(file.getvalue())
    graph.ir_version = IR_VERSION
    for output in graph.graph.output:  # Triton compares these with its config
        for dimension, size in zip(output.type.tensor_type.shape.dim[1:], card.outputs[output.name].dims, strict=True):
            if size > 0:
                dimension.dim_value = size
    return bytes(graph.SerializeToString())


def check_parity(model: nn.Module, card: Card, graph: bytes) -> None:
    """Compares the two on a batch size and a width that the export did not see."""
    inputs = sample_inputs(card, 5, 96)
    with torch.no_grad():
        expected = model.eval()(*map(torch.from_numpy, inputs.values()))
    actual = open_session(graph, card.name).run(list(card.outputs), inputs)
    for name, want, got in zip(card.outputs, expected, actual, strict=True):
        if name == "best":  # which of several unlikely classes comes first is a matter of rounding
            want, got = want[..., 0], got[..., 0]
        if want.shape != got.shape or not np.allclose(
            want.numpy(), got, atol=1 if got.dtype == np.uint8 else 2e-3, rtol=1e-3
        ):
            raise ModelError(f"the ONNX export of {card.name} disagrees with torch on its output {name!r}")


def _halved(model: nn.Module) -> dict[str, torch.Tensor]:
    return {name: (w.half() if w.ndim > 1 else w).contiguous() for name, w in model.state_dict().items()}


def export(model: nn.Module, card: Card, repository: Path, typical: Sequence[dict[str, Array]] = ()) -> None:
    """Also saves the weights, for training on from. The graphs are made from those same weights.

    With some `typical` batches of inputs, the graph for CPUs is in int8, and there is another for GPUs.
    """
    folder = repository / card.name
    model.load_state_dict(_halved(model))
    graph = to_onnx(model.to(memory_format=torch.contiguous_format), card)  # type: ignore[call-overload]
    check_parity(model, card, graph)
    save_weights(model, folder)
    if typical:
        (folder / "1").mkdir(exist_ok=True)
        # An agent's convolutions lie between steps that need exact coordinates.
        (folder / "1" / HALF_GRAPH).write_bytes(
            stored_in_half(graph if card.kind == "agent" else with_half_convolutions(graph))
        )
    write_model(folder, card, stored_in_half(with_int8_convolutions(graph, typical) if typical else graph))


def save_weights(model: nn.Module, folder: Path) -> None:
    """In half precision, and whole or not at all."""
    with staged(folder / WEIGHTS) as partial:
        partial.write_bytes(save(_halved(model)))


def load_weights(model: Network, folder: Path) -> Network:
    try:
        model.load_state_dict(load_file(folder / WEIGHTS))
    except (SafetensorError, RuntimeError):
        raise ModelError(
            f"{folder / WEIGHTS} is damaged, or holds another network than {type(model).__name__}"
        ) from None
    return model
