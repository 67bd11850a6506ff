"""The record that defines an operator, and the parts from which shape rules are made."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from nnbake.ir import Attributes, Op, Shape, Tensor
from nnbake.ir.ops.quantization import QuantizationRule

INDEX_TYPES = ("int32", "int64")
ON_KNOWN_INDICES = "it must work on shapes or other int32 or int64 values that are known when compiling"

Check = Callable[[Op], bool]  # its docstring states the rule, and is what the user reads when it fails


@dataclass(frozen=True)
class Operator:
    """A shape rule says what any runtime needs of an operator; the checks say what nnbake needs besides."""

    # The outputs' shapes, as LiteRT computes them. Raises ValueError, with the reason, for inputs that do not fit.
    shapes: Callable[[Op], list[Shape]]
    attributes: type[Attributes] = Attributes
    inputs: tuple[int, ...] | None = (1,)  # the numbers of inputs that it may have; None allows any
    checks: tuple[Check, ...] = ()
    macs: Callable[[Op], int] = lambda op: 0
    quantization: QuantizationRule = field(default_factory=QuantizationRule)
    # If it only moves data: its outputs, given an array for each input that it moves.
    move: Callable[[Op, list[np.ndarray]], list[np.ndarray]] | None = None
    # If converters use it to compute shapes: its output, given constant int32 or int64 inputs.
    on_indices: Callable[[Op], np.ndarray] | None = None
    # If it has no kernel: the condition under which it is worked out when compiling, in the user's words.
    folded_if: str = ""
    writes_state: bool = False  # its output is a state tensor, which other operators may write too


class NotConstant(Exception):
    """The shape depends on values that are only known when the model runs."""


def require(condition: bool, reason: str) -> None:
    if not condition:
        raise ValueError(reason)


def indices(tensor: Tensor) -> np.ndarray:
    """Return the axes or sizes that a tensor holds, on which a shape depends."""
    if tensor.data is None:
        raise NotConstant
    require(tensor.dtype in INDEX_TYPES, "axes and sizes must be int32 or int64")
    return tensor.data


def same_shape(op: Op) -> list[Shape]:
    return [op.inputs[0].shape]
