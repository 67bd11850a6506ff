"""What the operators that only move data share.

Each is defined by one NumPy function. That gives its shapes, folds its constants and, applied to element numbers,
tells where each output element comes from (see `ir/origins.py`).
"""

import math
from collections.abc import Callable, Iterable

import numpy as np

from nnbake.ir import ABSENT, Attributes, Op, Shape, Tensor, limits
from nnbake.ir.ops.operator import Check, Operator, indices, require
from nnbake.ir.ops.quantization import SELECTS

MOVABLE_TYPES = ("int8", "uint8", "int16", "int32", "int64", "float32", "bool")
JOINS = ("CONCATENATION", "PACK")
PADS = ("PAD", "PADV2")  # their third input, if any, is the value to pad with
PADDING = -1  # what an operator's function puts in the cells that it adds

_DATA_COMES_SECOND = ("SPLIT", "FILL")


def moved(op: Op) -> list[Tensor]:
    """Return the inputs whose elements are moved."""
    if op.kind in JOINS:
        return op.inputs
    return [op.inputs[1] if op.kind in _DATA_COMES_SECOND else op.inputs[0]]


def settings(op: Op) -> list[Tensor]:
    """Return the other inputs, such as axes and bounds, which have to be constant."""
    if op.kind in JOINS:
        return []
    others = [op.inputs[0], *op.inputs[2:]] if op.kind in _DATA_COMES_SECOND else op.inputs[1:]
    return [tensor for tensor in others if tensor is not ABSENT]


def check_size(shape: Iterable[int]) -> None:
    """Refuse an array of this shape before it is made, if it would be too large."""
    limits.within(math.prod(max(1, int(length)) for length in shape), limits.TENSOR_ELEMENTS, "elements in a tensor")


def per_axis(vector: np.ndarray) -> list[int]:
    """Return a vector that has an entry for each of some axes, after making sure that it is short."""
    require(vector.ndim == 1 and vector.size <= 2 * limits.RANK, "it needs a vector with at most an entry an axis")
    return vector.tolist()


def one_type(op: Op) -> bool:
    """inputs and outputs must share one type: int8, uint8, int16, int32, int64, float32 or bool"""
    dtypes = {tensor.dtype for tensor in moved(op) + op.outputs}
    return len(dtypes) == 1 and dtypes.pop() in MOVABLE_TYPES


def constant_settings(op: Op) -> bool:
    """shapes, axes, bounds, indices and padding values must be known when compiling"""
    return all(tensor.constant for tensor in settings(op))


def movement(
    function: Callable[..., np.ndarray | list[np.ndarray]],
    attributes: type[Attributes] = Attributes,
    inputs: tuple[int, ...] | None = (2,),
    checks: tuple[Check, ...] = (one_type, constant_settings),
) -> Operator:
    """Define an operator by a function of the Op, an array for each moved input, and the values of its settings."""

    def move(op: Op, arrays: list[np.ndarray]) -> list[np.ndarray]:
        check_size([sum(array.size for array in arrays)])
        geometry = settings(op)[:1] if op.kind in PADS else settings(op)
        result = function(op, *arrays, *map(indices, geometry))
        return [np.asarray(output) for output in (result if isinstance(result, list) else [result])]

    def shapes(op: Op) -> list[Shape]:
        blanks = [np.broadcast_to(np.int8(0), tensor.shape) for tensor in moved(op)]
        return [output.shape for output in move(op, blanks)]

    return Operator(shapes, attributes, inputs, checks, move=move, quantization=SELECTS)
