"""Running a model on LiteRT's reference kernels, in a worker process that serves every call."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import ai_edge_litert
import numpy as np

from nnbake.common.errors import BadInput
from nnbake.common.workers import Crashed, Worker

NAME = f"LiteRT {ai_edge_litert.__version__} (BUILTIN_REF)"

_WORKER = Worker(preload="ai_edge_litert.interpreter")

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Run:
    outputs: list[np.ndarray]
    tensors: dict[int, np.ndarray]  # those asked for, by their index in the file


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
    return call_litert(_runs, model, batches, resets, list(tensors))


def call_litert(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call a function that runs a model, in the worker. Raises BadInput if LiteRT rejects the model or dies on it."""
    try:
        return _WORKER.call(function, *arguments)
    except Crashed as crash:
        raise BadInput(f"{NAME} cannot run this model: it crashed ({crash})") from None
    except (RuntimeError, ValueError) as error:
        raise BadInput(f"{NAME} cannot run this model: {' '.join(str(error).split())}") from None


def _runs(model: bytes, inputs: list[list[np.ndarray]], resets: set[int], tensors: list[int]) -> list[Run]:
    """This is the part that runs in the worker, because LiteRT aborts on some files."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    runs = []
    for number, values in enumerate(inputs):
        if number == 0 or number in resets:  # reset_all_variables() would leave resource variables as they are
            interpreter = Interpreter(
                model_content=model,
                experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
                experimental_preserve_all_tensors=bool(tensors),
            )
            interpreter.allocate_tensors()
            ends = interpreter.get_input_details(), interpreter.get_output_details()
        for detail, value in zip(ends[0], values, strict=True):
            interpreter.set_tensor(detail["index"], value.reshape(detail["shape"]))
        interpreter.invoke()
        outputs = [interpreter.get_tensor(detail["index"]) for detail in ends[1]]
        runs.append(Run(outputs, {index: interpreter.get_tensor(index) for index in tensors}))
    return runs
