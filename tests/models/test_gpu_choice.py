"""Which graph the in-process engine opens. No GPU is used: ONNX Runtime's answers about one are stood in for."""

import numpy as np
import onnxruntime
import pytest

from boxadjuster.imaging import Picture
from boxadjuster.models.engines import open_engine
from boxadjuster.models.recognizer import Recognizer
from boxadjuster.models.repository import SHIPPED
from drawing import MARKET, SIGN


@pytest.mark.parametrize(
    ("device", "graph", "batch"),
    [("works", "model.fp16.onnx", 128), ("absent", "model.onnx", 32), ("fails", "model.onnx", 32)],
)
def test_the_graph_for_gpus_is_taken_only_if_a_device_opens(monkeypatch, caplog, device, graph, batch):
    opened = []

    class Session(onnxruntime.InferenceSession):
        def __init__(self, graph, options, providers, **more):
            if len(providers) > 1 and device == "fails":
                raise RuntimeError("CUDA failure 100: no CUDA-capable device is detected")
            opened.append((graph, len(providers) > 1))
            super().__init__(graph, options, providers[-1:], **more)

        def get_providers(self):
            return ["CUDAExecutionProvider"] * (device == "works") + super().get_providers()

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"]
    )
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None, raising=False)
    engine = open_engine(SHIPPED)
    (reading,) = Recognizer(engine, "crnn").read([(Picture(np.asarray(SIGN)).grey, np.float32(MARKET))])
    assert (reading.text, engine.batch_size("crnn")) == ("MARKET", batch)
    assert opened[-1] == ((SHIPPED / "crnn/1" / graph).read_bytes(), device == "works")
    assert ("no CUDA-capable device" in caplog.text) == (device == "fails")
