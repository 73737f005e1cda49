"""Makes a float32 graph faster or smaller."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from boxadjuster.imaging.arrays import Array

_FOLLOWERS = {"Relu", "Add", "Transpose", "Reshape", "Concat"}  # these stay in int8 if their input is
_FEW = 2  # channels in or out: a convolution with no more is no faster in int8


def with_half_convolutions(graph: bytes) -> bytes:
    """For GPUs."""
    model = onnx.load_from_string(graph)
    others = {node.op_type for node in model.graph.node} - {"Conv", "Relu"}
    halved = OnnxModel(convert_float_to_float16(model, keep_io_types=True, op_block_list=others))
    halved.remove_cascaded_cast_nodes()
    halved.remove_useless_cast_nodes()
    halved.topological_sort()
    return bytes(halved.model.SerializeToString())


class _Batches:
    def __init__(self, batches: Sequence[dict[str, Array]]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._batches, None)


def with_int8_convolutions(graph: bytes, typical: Sequence[dict[str, Array]]) -> bytes:
    """For CPUs. Weights get 7 bits, so that the sums of a CPU without VNNI cannot saturate."""
    model = onnx.load_from_string(graph)
    channels = {weight.name: min(weight.dims[:2]) for weight in model.graph.initializer if weight.dims}
    chosen, inside = [], set[str]()
    for node in model.graph.node:
        follows = node.op_type in _FOLLOWERS and inside.issuperset(node.input[: 1 + (node.op_type == "Add")])
        if follows or (node.op_type == "Conv" and channels[node.input[1]] > _FEW):
            chosen.append(node.name)
            inside.update(node.output)
    logging.disable(logging.WARNING)  # the quantizer advises a preprocessing that these graphs do not need
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, path = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
            source.write_bytes(graph)
            quantization.quantize_static(
                source,
                path,
                _Batches(typical),
                quant_format=quantization.QuantFormat.QOperator,
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                nodes_to_quantize=chosen,
            )
            return path.read_bytes()
    finally:
        logging.disable(logging.NOTSET)


def stored_in_half(graph: bytes) -> bytes:
    """Halves the file. The weights are widened once, when it is loaded, and all arithmetic stays as it was."""
    model, casts = onnx.load_from_string(graph), []
    for weight in model.graph.initializer:
        if weight.data_type == TensorProto.FLOAT and len(weight.dims) > 1 and np.prod(weight.dims) > 1000:
            casts.append(helper.make_node("Cast", [f"{weight.name}/half"], [weight.name], to=TensorProto.FLOAT))
            weight.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(weight).astype(np.float16), f"{weight.name}/half")
            )
    nodes = casts + list(model.graph.node)
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return bytes(model.SerializeToString())
