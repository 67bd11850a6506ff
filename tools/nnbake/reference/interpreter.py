"""Running a model on LiteRT's reference kernels, in a worker process that serves every call."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import ai_edge_litert
import numpy as np

from nnbake.common import litert
from nnbake.common.errors import BadInput
from nnbake.common.litert import Run
from nnbake.common.workers import Crashed, Worker

NAME = f"LiteRT {ai_edge_litert.__version__} (BUILTIN_REF)"

_BYTES_AT_ONCE = 1 << 22  # of a data set's inputs, which are copied on their way to the worker

_WORKER = Worker(preload="ai_edge_litert.interpreter")

_Result = TypeVar("_Result")


def start_reference() -> None:
    """Have LiteRT load while the caller does something else."""
    _WORKER.start()


def run_reference(
    model: bytes,
    inputs: Iterable[Sequence[np.ndarray]],
    *,
    reset: bool | Iterable[int] = False,
    tensors: Iterable[int] = (),
) -> list[Run]:
    """Run once for each list of inputs, starting from cleared state.

    `reset` clears the state again before every run (True) or before the runs with the given numbers.
    Raises BadInput if LiteRT rejects the model or dies on it.
    """
    batches = [[np.asarray(value) for value in values] for values in inputs]
    resets = set(range(len(batches)) if reset is True else reset or ())
    return call_litert(litert.runs, model, batches, resets, list(tensors))


def first_outputs(model: bytes, samples: Sequence[np.ndarray], *, stateful: bool, clears_state: bool) -> np.ndarray:
    """Run a data set, given as one array for each input, and return the first output of every sample as one array.

    This makes no Python objects that last beyond a sample, which for a small model cost far more than its runs.
    """
    count, sample_bytes = len(samples[0]), sum(array[0].nbytes for array in samples)
    step = count if stateful else 1 + _BYTES_AT_ONCE // sample_bytes  # State lasts only within one call.
    parts = ([array[first : first + step] for array in samples] for first in range(0, count, step))
    return np.concatenate([call_litert(litert.first_outputs, model, part, clears_state) for part in parts])


def call_litert(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call a function that runs a model, in the worker. Raises BadInput if LiteRT rejects the model or dies on it."""
    try:
        return _WORKER.call(function, *arguments)
    except Crashed as crash:
        raise BadInput(f"{NAME} cannot run this model: it crashed ({crash})") from None
    except (RuntimeError, ValueError) as error:
        raise BadInput(f"{NAME} cannot run this model: {' '.join(str(error).split())}") from None
