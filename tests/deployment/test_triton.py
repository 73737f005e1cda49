import re
import shutil

import httpx
import numpy as np
import onnx
import pytest

import servers
from boxadjuster.models.engines import open_engine
from boxadjuster.models.repository import HALF_GRAPH, SHIPPED, ModelError, read_card, triton_config
from boxadjuster.refinement.refiner import Refiner
from boxadjuster_client import Client, UnavailableError
from boxadjuster_client.formats import find_label_files
from drawing import EXAMPLES, MARKET, ROUGH_MARKET, SIGN, SIGN_PNG, iou


@pytest.fixture(scope="module")
def triton():
    with servers.triton(SHIPPED) as server:
        yield server


@pytest.mark.parametrize("options", [{}, {"unit": "word", "find": True}, {"policy": "paper"}, {"policy": "rlst"}])
def test_the_engines_agree(triton, refine, options):
    page = next(find_label_files(EXAMPLES / "boxes")[0].pages())
    (a, b, c, d), image = page.regions[0].points, (EXAMPLES / "images/signs_1.jpg").read_bytes()
    boxes = [*page.boxes(), [a, np.mean([a, b], 0).tolist(), b, c, np.mean([c, d], 0).tolist(), d]]
    local, served = (
        refine(image, boxes, **options),
        refine(image, boxes, Refiner(triton=triton.grpc), **options),
    )
    assert local.model_version == served.model_version
    for ours, theirs in zip(local.boxes, served.boxes, strict=True):
        assert iou(ours.points, theirs.points) > 0.95 and (ours.text, ours.verdict) == (theirs.text, theirs.verdict)


def test_more_boxes_than_a_batch_take_a_call_for_each_full_batch(triton, refine):
    def calls():
        return int(
            re.search(r'nv_inference_request_success{model="boxdqn".*} (\d+)', httpx.get(triton.metrics).text)[1]
        )

    before = calls()
    boxes = refine(SIGN, [ROUGH_MARKET] * 300, Refiner(triton=triton.grpc)).boxes
    assert {box.text for box in boxes} == {"MARKET"}
    assert 3 <= calls() - before <= 12


def test_the_api_tells_the_truth_while_triton_is_away_and_recovers(triton):
    triton.kill()
    with servers.api("--triton", triton.grpc) as api, Client(api.url, patience=0) as client:
        for _ in range(2):  # away at the start, then away later
            assert [httpx.get(api.url + path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
            with pytest.raises(UnavailableError, match="Triton at"):
                client.refine(SIGN_PNG, [MARKET])
            triton.start()
            servers.wait_until(lambda: httpx.get(api.url + "/readyz").is_success)
            assert client.refine(SIGN_PNG, [MARKET]).boxes[0].text == "MARKET"
            triton.kill()
    triton.start()


def test_a_call_has_a_deadline(triton):
    engine = type(open_engine(triton=triton.grpc))(triton.grpc, deadline=0.001)
    with pytest.raises(UnavailableError, match="Deadline"):
        engine.run("crnn", crops=np.zeros((64, 32, 512), np.uint8))


def test_a_charset_that_does_not_fit_is_refused_at_start_up(tmp_path):
    shutil.copytree(SHIPPED / "crnn", tmp_path / "crnn")
    card = read_card(tmp_path / "crnn")
    (tmp_path / "crnn/config.pbtxt").write_text(
        triton_config(card.model_copy(update={"charset": card.charset[:-1]}), False)
    )
    with (
        servers.triton(tmp_path) as server,
        pytest.raises(ModelError, match=f"{card.classes - 1} entries, but the model has {card.classes}"),
    ):
        open_engine(triton=server.grpc)


@pytest.mark.parametrize("folder", sorted(SHIPPED.iterdir()), ids=lambda folder: folder.name)
def test_shipped_models_are_as_triton_needs_them(folder):
    model = onnx.load(folder / "1/model.onnx")
    assert (model.ir_version, [opset.version for opset in model.opset_import if not opset.domain]) == (8, [17])
    assert (folder / "config.pbtxt").read_text() == triton_config(
        read_card(folder), (folder / "1" / HALF_GRAPH).exists()
    )


# Each has a CUDA kernel at opset 17 for these types of first input, by ONNX Runtime's docs/OperatorKernels.md.
ON_CUDA = {
    "FLOAT": """Add ArgMax AveragePool Cast Clip Concat Conv DepthToSpace Div Equal Flatten Gather Gemm GridSample
        Identity LSTM Log LayerNormalization MatMul Mul Reciprocal ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape
        Shape Sigmoid Slice Softmax Split Sqrt Squeeze Sub Tanh TopK Transpose Unsqueeze""",
    "FLOAT16": "Cast Conv Relu",
    "INT64": "Cast Concat ConstantOfShape Div Gather Mul Slice Unsqueeze",
    "UINT8": "Cast Reshape Shape Transpose",
    "BOOL": "Where",
}


@pytest.mark.parametrize(
    "path",
    [max(folder.glob("1/*.onnx"), key=lambda path: path.name == HALF_GRAPH) for folder in sorted(SHIPPED.iterdir())],
    ids=lambda path: f"{path.parts[-3]}/{path.name}",
)
def test_every_operator_has_a_cuda_kernel(path):
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info, *graph.output)}
    types |= {weight.name: weight.data_type for weight in graph.initializer}
    used = {(onnx.TensorProto.DataType.Name(types[n.input[0]]), n.op_type) for n in graph.node if n.input}
    assert used <= {(kind, operator) for kind, operators in ON_CUDA.items() for operator in operators.split()}
