"""Running a model on LiteRT's reference kernels, in a worker process that serves every call."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

import ai_edge_litert
import numpy as np

from nnbake.common.errors import BadInput
from nnbake.common.workers import Crashed, Worker

NAME = f"LiteRT {ai_edge_litert.__version__} (BUILTIN_REF)"

_BYTES_AT_ONCE = 1 << 22  # of a data set's inputs, which are copied on their way to the worker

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


def first_outputs(model: bytes, samples: Sequence[np.ndarray], *, stateful: bool, clears_state: bool) -> np.ndarray:
    """Run a data set, given as one array for each input, and return the first output of every sample as one array.

    This makes no Python objects that last beyond a sample, which for a small model cost far more than its runs.
    """
    count, sample_bytes = len(samples[0]), sum(array[0].nbytes for array in samples)
    step = count if stateful else 1 + _BYTES_AT_ONCE // sample_bytes  # State lasts only within one call.
    parts = ([array[first : first + step] for array in samples] for first in range(0, count, step))
    return np.concatenate([call_litert(_first_outputs, model, part, clears_state) for part in parts])


def call_litert(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call a function that runs a model, in the worker. Raises BadInput if LiteRT rejects the model or dies on it."""
    try:
        return _WORKER.call(function, *arguments)
    except Crashed as crash:
        raise BadInput(f"{NAME} cannot run this model: it crashed ({crash})") from None
    except (RuntimeError, ValueError) as error:
        raise BadInput(f"{NAME} cannot run this model: {' '.join(str(error).split())}") from None


def _runs(model: bytes, inputs: list[list[np.ndarray]], resets: set[int], tensors: list[int]) -> list[Run]:
    return [
        Run(list(map(read, outputs)), {index: read(index) for index in tensors})
        for read, outputs in _invocations(model, inputs, resets, keep_tensors=bool(tensors))
    ]


def _first_outputs(model: bytes, samples: list[np.ndarray], clears_state: bool) -> np.ndarray:
    count = len(samples[0])
    invocations = _invocations(model, zip(*samples, strict=True), range(count if clears_state else 0))
    values = (read(outputs[0]) for read, outputs in invocations)
    first = next(values)
    return np.fromiter(chain([first], values), np.dtype((first.dtype, first.shape)), count)


def _invocations(
    model: bytes, inputs: Iterable[Sequence[np.ndarray]], resets: Container[int], keep_tensors: bool = False
) -> Iterator[tuple[Callable[[int], np.ndarray], list[int]]]:
    """After each run, yield a function that reads a tensor by its index, and the indices of the outputs.

    This is the part that runs in the worker, because LiteRT aborts on some files.
    """
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    def cleared() -> Any:
        interpreter = Interpreter(
            model_content=model,
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=keep_tensors,
        )
        interpreter.allocate_tensors()
        return interpreter

    interpreter = cleared()
    entries = [(detail["index"], tuple(detail["shape"].tolist())) for detail in interpreter.get_input_details()]
    outputs = [detail["index"] for detail in interpreter.get_output_details()]
    # reset_all_variables() leaves resource variables as they are. Only a new interpreter, which is slow, clears those.
    has_resources = bool(resets) and any(
        detail["dtype"] is np.object_
        for subgraph in range(interpreter.num_subgraphs())
        for detail in interpreter.get_tensor_details(subgraph)
    )
    for number, values in enumerate(inputs):
        if number and number in resets:
            if has_resources:
                interpreter = cleared()
            else:
                interpreter.reset_all_variables()
        for (index, shape), value in zip(entries, values, strict=True):
            interpreter.set_tensor(index, value.reshape(shape))
        interpreter.invoke()
        yield interpreter.get_tensor, outputs
