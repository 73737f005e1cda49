"""The client of a boxadjuster service, with its schemas. Label files are in `boxadjuster_client.formats`."""

from boxadjuster_client._client import Client
from boxadjuster_client.backend import Backend, Sample
from boxadjuster_client.errors import (
    AuthenticationError,
    BoxAdjusterError,
    InputError,
    LabelError,
    LimitError,
    ServerError,
    UnavailableError,
)
from boxadjuster_client.schemas import Box, Options, RefinedBox, Result
from boxadjuster_client.uploads import ImageSource

__all__ = [
    "AuthenticationError",
    "Backend",
    "Box",
    "BoxAdjusterError",
    "Client",
    "ImageSource",
    "InputError",
    "LabelError",
    "LimitError",
    "Options",
    "RefinedBox",
    "Result",
    "Sample",
    "ServerError",
    "UnavailableError",
]
