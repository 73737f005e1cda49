"""Stand-in for Triton's native onnxruntime backend: runs <model>/<version>/model.onnx on the CPU."""

import json
import os

import numpy as np
import onnxruntime as ort
import triton_python_backend_utils as pb

ORT_TYPES = {"TYPE_FP32": "float", "TYPE_FP16": "float16", "TYPE_FP64": "double"}


class TritonPythonModel:
    def initialize(self, args):
        config = json.loads(args["model_config"])
        folder = pb.get_model_dir()  # already ends in the version
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = ort.InferenceSession(
            os.path.join(folder, config.get("default_model_filename") or "model.onnx"),
            options,
            providers=["CPUExecutionProvider"],
        )
        self.batched = config["max_batch_size"] > 0
        self.inputs = [t["name"] for t in config["input"]]
        self.outputs = [t["name"] for t in config["output"]]
        self._check(config["input"], self.session.get_inputs(), exact=False)
        self._check(config["output"], self.session.get_outputs(), exact=True)
        if len(self.inputs) != len(self.session.get_inputs()):
            raise pb.TritonModelException("config.pbtxt leaves out an input of the graph")

    def _check(self, declared, actual, exact):
        """Refuse a config that disagrees with the graph, as the native backend would: it compares outputs exactly."""
        actual = {t.name: t for t in actual}
        for t in declared:
            node = actual.get(t["name"])
            if node is None:
                raise pb.TritonModelException(f"no tensor {t['name']!r} in graph: {list(actual)}")
            kind = ORT_TYPES.get(t["data_type"], t["data_type"][5:].lower())
            want = [-1] * self.batched + [int(d) for d in t["dims"]]
            have = [d if isinstance(d, int) else -1 for d in node.shape]
            if (
                node.type != f"tensor({kind})"
                or len(want) != len(have)
                or any(h != w and (exact or h != -1) for h, w in zip(have, want, strict=True))
            ):
                raise pb.TritonModelException(f"{t['name']}: config has {kind}{want}, graph has {node.type}{have}")

    def execute(self, requests):
        feeds = [{n: pb.get_input_tensor_by_name(r, n).as_numpy() for n in self.inputs} for r in requests]
        if len(feeds) == 1:
            parts = [self.session.run(self.outputs, feeds[0])]
        else:  # the dynamic batcher groups only requests of equal shape
            merged = {n: np.concatenate([f[n] for f in feeds]) for n in self.inputs}
            cuts = np.cumsum([len(f[self.inputs[0]]) for f in feeds])[:-1]
            parts = zip(*(np.split(o, cuts) for o in self.session.run(self.outputs, merged)), strict=True)
        return [pb.InferenceResponse([pb.Tensor(n, a) for n, a in zip(self.outputs, p, strict=True)]) for p in parts]
