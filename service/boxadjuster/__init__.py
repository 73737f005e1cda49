"""Turns a weak text spotter's boxes into labels worth finetuning on.

`Refiner` refines images in this process, and `Client` through a service. `refine_dataset` takes folders of files.
"""

import importlib
from typing import TYPE_CHECKING, Any

from boxadjuster_client import (
    AuthenticationError,
    Box,
    BoxAdjusterError,
    Client,
    InputError,
    LabelError,
    LimitError,
    Options,
    RefinedBox,
    Result,
    ServerError,
    UnavailableError,
)

if TYPE_CHECKING:
    from boxadjuster.adaptation.loop import adapt
    from boxadjuster.adaptation.protocol import TrainingSet
    from boxadjuster.jobs.dataset import refine_dataset
    from boxadjuster.jobs.summary import Summary
    from boxadjuster.models.repository import ModelError
    from boxadjuster.refinement.refiner import Refiner

__version__ = "0.2.0"
__all__ = [
    "AuthenticationError",
    "Box",
    "BoxAdjusterError",
    "Client",
    "InputError",
    "LabelError",
    "LimitError",
    "ModelError",
    "Options",
    "RefinedBox",
    "Refiner",
    "Result",
    "ServerError",
    "Summary",
    "TrainingSet",
    "UnavailableError",
    "adapt",
    "refine_dataset",
]

# These load OpenCV, which a command such as `boxadjuster --help` should not wait for.
_ON_FIRST_USE = {
    "ModelError": "models.repository",
    "Refiner": "refinement.refiner",
    "Summary": "jobs.summary",
    "TrainingSet": "adaptation.protocol",
    "adapt": "adaptation.loop",
    "refine_dataset": "jobs.dataset",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'boxadjuster' has no attribute {name!r}")
    return getattr(importlib.import_module(f"boxadjuster.{_ON_FIRST_USE[name]}"), name)
