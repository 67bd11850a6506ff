"""Boards from Python: the link, flashing, running models, validating and benchmarking."""

from nnbake.device.api import Device, connect, deploy
from nnbake.device.benchmark import Bench, bench
from nnbake.device.model import Model, Run
from nnbake.device.ports import confirm, open_port
from nnbake.device.validation import Validation, validate

__all__ = [
    "Bench",
    "Device",
    "Model",
    "Run",
    "Validation",
    "bench",
    "confirm",
    "connect",
    "deploy",
    "open_port",
    "validate",
]
