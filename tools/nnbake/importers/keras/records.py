"""What tracing a model yields. None of it needs TensorFlow, so it can pass between processes."""

import re
from dataclasses import dataclass

from nnbake.importers.recurrent import Cell
from nnbake.ir import Shape

_TAG = re.compile(r"nnbake_(\d+)_/")


@dataclass(frozen=True)
class Function:
    """A TensorFlow function, with its tensors given by name."""

    graph: bytes  # a GraphDef without variables
    inputs: dict[str, tuple[Shape, str]]  # the shape and type of each
    outputs: list[str]


@dataclass(frozen=True)
class Cut:
    """One use of a recurrent layer. It reads further outputs of the function, and gives further inputs."""

    name: str
    cell: Cell
    stateful: bool
    reads: int  # the sequence, and any initial states
    results: tuple[str, ...]  # fields of recurrent.Recurrence


@dataclass(frozen=True)
class Trace:
    function: Function
    cuts: list[Cut]
    input_names: list[str]  # of the model's own inputs
    output_names: list[str | None]  # for each of the function's outputs, the layer that gives it
    calls: list[str]  # the layer in each call, in their order


def tag(call: int) -> str:
    """Return the name scope of a call's operations."""
    return f"nnbake_{call}_"


def last_call_in(name: str) -> int | None:
    """The converter names a tensor after all the operations that went into it, and those carry their tags."""
    return max(map(int, _TAG.findall(name)), default=None)
