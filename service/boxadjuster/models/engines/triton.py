"""A Triton inference server, over gRPC."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tritonclient import grpc
from tritonclient.utils import InferenceServerException

from boxadjuster.imaging.arrays import Array
from boxadjuster.models.engines.base import Engine
from boxadjuster.models.repository import Card, ModelError, parse_card
from boxadjuster_client.errors import UnavailableError

_INFER_DEADLINE = 30.0
_QUERY_DEADLINE = 2.0
_CHANNEL = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.enable_http_proxy", 0),
]


class TritonEngine(Engine):
    def __init__(self, address: str, deadline: float = _INFER_DEADLINE) -> None:
        self._address, self._deadline = address.removeprefix("grpc://"), deadline
        self._client = grpc.InferenceServerClient(self._address, channel_args=_CHANNEL)
        self._batch_sizes: dict[str, int] = {}
        self._interrupted = False
        self.cards = self._served()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except InferenceServerException as error:
            if str(error.status()).endswith("INVALID_ARGUMENT"):
                raise ModelError(f"Triton at {self._address} refused a request: {error.message()}") from None
            self._interrupted = True
            raise UnavailableError(f"Triton at {self._address} does not answer: {error.message()}", 1) from None

    def _served(self) -> dict[str, Card]:
        """The cards of our models on the server, which may hold others too."""
        cards = {}
        with self._reaching():
            if not self._client.is_server_ready(client_timeout=_QUERY_DEADLINE):
                raise UnavailableError(f"Triton at {self._address} has not loaded its models", 1)
            for model in self._client.get_model_repository_index(client_timeout=_QUERY_DEADLINE).models:
                if model.state != "READY":
                    continue
                config = self._client.get_model_config(model.name, client_timeout=_QUERY_DEADLINE).config
                if "card" in config.parameters:
                    cards[model.name] = _checked_card(config)
                    self._batch_sizes[model.name] = config.max_batch_size
        return cards

    def batch_size(self, model: str) -> int:
        self.card(model)
        return self._batch_sizes[model]

    def infer(self, model: str, inputs: dict[str, Array]) -> list[Array]:
        if self._interrupted:  # the server may have come back with other models
            self.check()
        card = self.cards[model]
        tensors = [
            grpc.InferInput(name, list(array.shape), card.inputs[name].type).set_data_from_numpy(array)
            for name, array in inputs.items()
        ]
        with self._reaching():
            reply = self._client.infer(model, tensors, client_timeout=self._deadline)
        return [reply.as_numpy(name) for name in card.outputs]

    def check(self) -> None:
        if self._served() != self.cards:
            self._interrupted = True
            raise UnavailableError(
                f"Triton at {self._address} now serves other models; restart boxadjuster to use them", 1
            )
        self._interrupted = False


def _checked_card(config: Any) -> Card:
    card = parse_card(config.parameters["card"].string_value, f"Triton's model {config.name!r}")
    for expected, tensors in ((card.inputs, config.input), (card.outputs, config.output)):
        wanted = {name: (f"TYPE_{tensor.type}", tensor.dims) for name, tensor in expected.items()}
        served = {t.name: (grpc.model_config_pb2.DataType.Name(t.data_type), list(t.dims)) for t in tensors}
        if served != wanted or config.max_batch_size < 1:
            raise ModelError(f"Triton's model {config.name!r} should take batches of {wanted}, but declares {served}")
    return card
