"""A Keras 2 or Keras 3 model, in a file or in memory, as a float graph for a batch of one.

TensorFlow's converter writes everything but recurrent layers, which it turns into loops that no microcontroller runs.
`tracing` cuts those out of what the converter is given, and `assembly` writes them into the gaps.

The converter runs in a process of its own, as it prints a lot and crashes on some graphs. Files are opened there too,
so importing one does not load TensorFlow into the caller.
"""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.common.progress import waiting
from nnbake.common.workers import Crashed, Worker
from nnbake.importers.keras.assembly import assemble
from nnbake.importers.keras.converter import convert
from nnbake.importers.keras.files import KerasFile, checked_file
from nnbake.importers.keras.models import Outline, outline_of, run_model
from nnbake.importers.keras.records import Trace
from nnbake.ir import Graph, Shape

__all__ = ["Outline", "import_graph", "load_keras", "outline", "run_source", "runtime_of", "start"]

_WORKER = Worker(preload="nnbake.importers.keras.framework")  # It stays for further calls.

_last_converted: dict[Hashable, tuple[Trace, bytes]] = {}  # by the file's digest and the shapes

_Result = TypeVar("_Result")


def import_graph(source: Path | Any, shapes: Sequence[Shape] | None = None) -> Graph:
    """Return the graph of a file or a model object, which is not changed.

    `shapes` has the shape of one sample for each input, and is needed if the model leaves a length open.
    """
    if isinstance(source, Path):
        return assemble(*_converted(_checked(source), None if shapes is None else tuple(map(tuple, shapes))))
    start()
    from nnbake.importers.keras.tracing import trace

    traced = trace(source, shapes)
    return assemble(traced, _in_worker(convert, traced.function))


def outline(source: Path | Any) -> Outline:
    """Return what a file or a model object takes and gives, and the kinds of its layers."""
    return _in_worker(_outline_file, _checked(source)) if isinstance(source, Path) else outline_of(source)


def run_source(path: Path, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return Keras's own outputs. The first axis counts samples, which a stateful model takes as a stream."""
    return _in_worker(_run_file, _checked(path), inputs)


def runtime_of(path: Path) -> str:
    """Return the name of the Keras that `run_source` uses for the file."""
    return f"Keras {version('tf-keras' if _checked(path).from_keras_2 else 'keras')}"


def load_keras(path: Path) -> Any:
    """Return the model in a file, loaded into this process by the Keras that saved it."""
    return _checked(path).load()


def start() -> None:
    """Have the converter's process load TensorFlow while the caller does something else."""
    _need_extra()
    _WORKER.start()


def _need_extra() -> None:
    if missing := [name for name in ("tensorflow", "keras", "h5py") if not find_spec(name)]:
        raise BadInput(f"a Keras model needs {', '.join(missing)}: pip install 'nnbake[train]'")


def _checked(path: Path) -> KerasFile:
    _need_extra()
    return checked_file(path)


def _converted(file: KerasFile, shapes: tuple[Shape, ...] | None) -> tuple[Trace, bytes]:
    """Converting takes seconds, and the page, SCons and pytest load one file again and again."""
    with file.location.open("rb") as content:
        key = hashlib.file_digest(content, "sha256").digest(), shapes
    converted = _last_converted.get(key) or _in_worker(_convert_file, file, shapes)
    _last_converted.clear()
    _last_converted[key] = converted
    return converted


def _in_worker(function: Callable[..., _Result], *arguments: Any) -> _Result:
    try:
        with waiting("Reading the Keras model"):
            return _WORKER.call(function, *arguments)
    except Crashed as crash:
        raise BadInput(f"TensorFlow crashed on this model ({crash})") from None


def _convert_file(file: KerasFile, shapes: Sequence[Shape] | None) -> tuple[Trace, bytes]:
    from nnbake.importers.keras.tracing import trace

    traced = trace(file.load(), shapes)
    return traced, convert(traced.function)


def _outline_file(file: KerasFile) -> Outline:
    return outline_of(file.load())


def _run_file(file: KerasFile, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    return run_model(file.load(), inputs)
