"""ONNX Runtime on this machine: on its GPU if onnxruntime-gpu finds one, or else on its CPU."""

import hashlib
import logging
import math
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import onnxruntime

from boxadjuster.imaging.arrays import Array
from boxadjuster.models.engines.base import CORES, Engine, joined, split
from boxadjuster.models.repository import CUDA_OPTIONS, HALF_GRAPH, SHIPPED, ModelError, model_folders, read_card

_CACHE_FRIENDLY_BATCH = 32
_WORTH_A_THREAD = 3  # rows
_CUDA = "CUDAExecutionProvider"


def open_session(graph: bytes, where: object, gpu: bool = False) -> onnxruntime.InferenceSession:
    """A session that uses only the calling thread: callers run one batch on each core, which beats splitting one."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for each batch size and width
    options.log_severity_level = 4
    providers = [*[(_CUDA, CUDA_OPTIONS)] * gpu, "CPUExecutionProvider"]
    try:
        return onnxruntime.InferenceSession(graph, options, providers=providers, enable_fallback=False)
    except Exception as error:  # onnxruntime's errors share no base class
        raise ModelError(f"{where} is not a usable ONNX model: {error}") from None


def _has_gpu() -> bool:
    """Whether onnxruntime-gpu is installed and can open a device."""
    if _CUDA not in onnxruntime.get_available_providers():
        return False
    with redirect_stdout(sys.stderr):
        onnxruntime.preload_dlls()
    try:
        return _CUDA in open_session((SHIPPED / "crnn/1" / HALF_GRAPH).read_bytes(), "crnn", gpu=True).get_providers()
    except ModelError as error:
        logging.getLogger("boxadjuster").warning("The models run on the CPU, since on the GPU %s", error)
        return False


class InProcessEngine(Engine):
    def __init__(self, repository: Path | None = None) -> None:
        self._folders = model_folders(repository)
        self.cards = {name: read_card(folder) for name, folder in self._folders.items()}
        self._sessions: dict[str, onnxruntime.InferenceSession] = {}
        self._loading, self._gpu = threading.Lock(), _has_gpu()

    def _session(self, model: str) -> onnxruntime.InferenceSession:
        with self._loading:
            if model not in self._sessions:
                path = self._folders[model] / "1" / "model.onnx"
                graph = path.read_bytes() if path.is_file() else b""
                if hashlib.sha256(graph).hexdigest() != self.cards[model].digest:
                    raise ModelError(f"{path} is missing, or is not the file that its card.json describes")
                if self._gpu and (half := path.with_name(HALF_GRAPH)).exists():
                    path, graph = half, half.read_bytes()
                self._sessions[model] = open_session(graph, path, self._gpu)
            return self._sessions[model]

    def batch_size(self, model: str) -> int:
        most = self.card(model).max_batch_size
        return most if self._gpu else min(most, _CACHE_FRIENDLY_BATCH)

    def infer(self, model: str, inputs: dict[str, Array]) -> list[Array]:
        run = partial(self._session(model).run, list(self.cards[model].outputs))
        count = len(next(iter(inputs.values())))
        threads = 1 if self._gpu else min(CORES.get()(), count // _WORTH_A_THREAD)
        if threads < 2:
            return list(run(inputs))
        own, *others = split(inputs, count, 2 * math.ceil(count / threads / 2))  # even, as `run` has made the agent's
        with ThreadPoolExecutor(len(others)) as pool:
            results = pool.map(run, others)
            return joined([run(own), *results])

    def check(self) -> None:
        for model in self.cards:
            self._session(model)
