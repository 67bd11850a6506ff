"""What `reference.interpreter` runs in LiteRT's worker process, because LiteRT aborts on some files.

It stands here, and imports nothing of nnbake, so that the worker starts without loading the IR and the file format.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Run:
    outputs: list[np.ndarray]
    tensors: dict[int, np.ndarray]  # those asked for, by their index in the file


def runs(model: bytes, inputs: list[list[np.ndarray]], resets: set[int], tensors: list[int]) -> list[Run]:
    return [
        Run(list(map(read, outputs)), {index: read(index) for index in tensors})
        for read, outputs in _invocations(model, inputs, resets, keep_tensors=bool(tensors))
    ]


def first_outputs(model: bytes, samples: list[np.ndarray], clears_state: bool) -> np.ndarray:
    count = len(samples[0])
    invocations = _invocations(model, zip(*samples, strict=True), range(count if clears_state else 0))
    values = (read(outputs[0]) for read, outputs in invocations)
    first = next(values)
    return np.fromiter(chain([first], values), np.dtype((first.dtype, first.shape)), count)


def _invocations(
    model: bytes, inputs: Iterable[Sequence[np.ndarray]], resets: Container[int], keep_tensors: bool = False
) -> Iterator[tuple[Callable[[int], np.ndarray], list[int]]]:
    """After each run, yield a function that reads a tensor by its index, and the indices of the outputs."""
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
