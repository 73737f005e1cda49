"""Wraps a CTC model so that it takes uint8 crops and returns only each frame's likeliest classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import InferenceSession

from boxadjuster.imaging.arrays import Array
from boxadjuster.models.engines.in_process import open_session
from boxadjuster.models.recognizer import outputs
from boxadjuster.models.repository import Card, ModelError, Tensor

_RIVALS = 4


@dataclass(frozen=True)
class Conventions:
    """What a model expects, where its file does not say. The defaults are PaddleOCR's."""

    height: int = 48
    mean: float = 0.5  # of pixels from 0 to 1
    std: float = 0.5
    rgb: bool = False
    blank_last: bool = False


def wrap(model: onnx.ModelProto, name: str, characters: list[str], given: Conventions) -> tuple[Card, bytes]:
    """The card is `compact` if the model runs on such crops, however well it reads them."""
    if any(opset.version < 10 for opset in model.opset_import if not opset.domain):
        raise ModelError(f"{name} is in an ONNX opset older than 10: export it again")
    session = open_session(model.SerializeToString(), name)
    source, *others = session.get_inputs()
    shape = [size if isinstance(size, int) else -1 for size in source.shape]
    if others or source.type != "tensor(float)" or len(shape) != 4 or shape[1] not in {1, 3, -1}:
        raise ModelError(
            f"expected one float input of batch x 1 or 3 channels x height x width, but {name} takes {source.shape}"
        )
    batch, channels, height, width = shape
    channels, height = 1 if channels == 1 else 3, height if height > 0 else given.height
    probe = np.zeros((1 if batch == 1 else 2, channels, height, width if width > 0 else 4 * height), np.float32)
    try:
        scores = session.run(None, {source.name: probe})[0]
    except Exception as error:  # onnxruntime's errors share no base class
        raise ModelError(f"{name} fails on crops {height} pixels high (see --height): {error}") from None
    if scores.ndim != 3 or len(probe) not in scores.shape[:2]:
        raise ModelError(f"expected a CTC output of batch x frames x classes, but {name} gives {scores.shape}")

    classes = scores.shape[2]
    letters = [*characters, " "] if classes == len(characters) + 2 and " " not in characters else characters
    if classes != len(letters) + 1:
        raise ModelError(
            f"the charset has {len(characters)} characters, which with a blank is not the {classes} classes of {name}"
        )
    card = Card(
        name=name,
        kind="recognizer",
        max_batch_size=1 if batch == 1 else 16,
        inputs={"crops": Tensor(type="UINT8", dims=[height, width, 3][: 2 if channels == 1 else 3])},
        outputs=outputs(_RIVALS),
        charset=[*letters, ""] if given.blank_last else ["", *letters],
        classes=classes,
        compact=width < 0 and all(_takes(session, probe[..., :narrow]) for narrow in (height, height * 3 // 2)),
    )
    is_probability = bool(scores.min() >= 0 and np.allclose(scores.sum(-1), 1, atol=1e-2))
    return card, _rewire(model, source.name, card, given, scores.shape[0] != len(probe), is_probability)


def _takes(session: InferenceSession, crops: Array) -> bool:
    try:
        return bool(session.run(None, {session.get_inputs()[0].name: crops})[0].size)
    except Exception:  # onnxruntime's errors share no base class
        return False


def _rewire(
    model: onnx.ModelProto, source: str, card: Card, given: Conventions, frames_first: bool, is_probability: bool
) -> bytes:
    model = onnx.compose.add_prefix(model, "inner/")
    graph, dims, nodes = model.graph, card.inputs["crops"].dims, list[onnx.NodeProto]()

    def node(operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"wrap/{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(value: Any, kind: type) -> str:
        return node("Constant", value=numpy_helper.from_array(np.array(value, kind)))

    pixels = node("Cast", "crops", to=TensorProto.FLOAT)
    if len(dims) == 2:
        pixels = node("Reshape", pixels, constant([0, 1, dims[0], -1], np.int64))
    else:
        pixels = node("Transpose", pixels, perm=[0, 3, 1, 2])
        pixels = pixels if given.rgb else node("Gather", pixels, constant([2, 1, 0], np.int64), axis=1)
    pixels = node("Sub", pixels, constant(255 * given.mean, np.float32))
    node("Div", pixels, constant(255 * given.std, np.float32), output=f"inner/{source}")
    nodes.extend(graph.node)
    scores = graph.output[0].name
    scores = node("Transpose", scores, perm=[1, 0, 2]) if frames_first else scores
    scores = scores if is_probability else node("Softmax", scores, axis=2)
    nodes.append(helper.make_node("TopK", [scores, constant([_RIVALS], np.int64)], ["wrap/top", "wrap/best"], axis=2))
    # Triton wants the outputs' shapes exactly as declared, so a fixed batch or width must not be inferred for them.
    batch = node("Gather", node("Shape", "crops"), constant([0], np.int64))
    shape = node("Concat", batch, constant([-1, _RIVALS], np.int64), axis=0)
    node("Reshape", "wrap/top", shape, output="probability")
    node("Reshape", node("Cast", "wrap/best", to=TensorProto.INT32), shape, output="best")

    inputs = [
        helper.make_tensor_value_info("crops", TensorProto.UINT8, ["batch", *(d if d > 0 else "width" for d in dims)])
    ]
    kinds = {"best": TensorProto.INT32, "probability": TensorProto.FLOAT}
    results = [helper.make_tensor_value_info(name, kind, ["batch", "frames", _RIVALS]) for name, kind in kinds.items()]
    model.graph.CopyFrom(helper.make_graph(nodes, card.name, inputs, results, graph.initializer))
    del model.metadata_props[:]
    return bytes(model.SerializeToString())
