"""Working out every shape from those of the inputs, and folding the arithmetic on shapes.

LiteRT ignores the shapes that a file states for computed tensors, and with a dynamic batch they are placeholders.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nnbake.errors import BadInput
from nnbake.ir import ABSENT, Graph, Op, Tensor
from nnbake.tflite import limits
from nnbake.tflite.checker import check_shape
from nnbake.tflite.movement import MOVEMENTS, move, moved, origins, padding_value, settings
from nnbake.tflite.shapes import SHAPE_RULES, NotConstant, Shape

_INDEX_TYPES = ("int32", "int64")
_LONGEST_SHAPE_VECTOR = 1000
_VARIABLE_OPERATORS = ("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE")


def _reducer(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda options, x, axes: function(x, tuple(axes.ravel()), keepdims=options.keepDims)


def _pairwise(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda options, a, b: function(a, b)


INDEX_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "ADD": _pairwise(np.add),
    "CAST": lambda options, x: x,
    "FLOOR_DIV": _pairwise(np.floor_divide),
    "FLOOR_MOD": _pairwise(np.mod),
    "MAXIMUM": _pairwise(np.maximum),
    "MINIMUM": _pairwise(np.minimum),
    "MUL": _pairwise(np.multiply),
    "REDUCE_PROD": _reducer(np.prod),
    "SUB": _pairwise(np.subtract),
    "SUM": _reducer(np.sum),
}


def resolve(graph: Graph) -> None:
    """Operators that only compute or move constants are dropped, and their outputs become constants."""
    unsure: set[Tensor] = set()  # downstream of an operator that will be refused
    kept, elements = [], 0
    for op in graph.ops:
        if unsure.intersection(op.inputs) or not _resolve_op(op):
            unsure.update(op.outputs)
        elements += sum(tensor.size for tensor in op.outputs + (op.inputs if op.kind in MOVEMENTS else []))
        limits.within(elements, limits.COMPUTED_ELEMENTS, "elements to compute or move")
        if not op.outputs or op.outputs[0].data is None:
            kept.append(op)
    graph.ops = kept


def _resolve_op(op: Op) -> bool:
    """Whether the shapes could be worked out."""
    try:
        with np.errstate(all="raise"):
            constants = _constant_outputs(op)
            shapes = _shapes(op) if constants is None else [values.shape for values in constants]
    except NotConstant:
        return False
    except (ArithmeticError, IndexError, TypeError, ValueError) as error:
        raise _malformed(op, str(error) if isinstance(error, ValueError) else "") from error
    if len(shapes) != len(op.outputs):
        raise _malformed(op, f"it must have {len(shapes)} output{'s' * (len(shapes) != 1)}")
    for position, tensor in enumerate(op.outputs):
        tensor.shape, tensor.data = shapes[position], constants[position] if constants else None
        check_shape(tensor)
    return True


def _malformed(op: Op, reason: str) -> BadInput:
    inputs = ", ".join(f"{t.dtype}{list(t.shape)}" for t in op.inputs[:5] if t is not ABSENT) or "no inputs"
    return BadInput(f"layer {op.layers[0]} ({op.kind}) cannot work on {inputs}" + (f": {reason}" if reason else ""))


def _shapes(op: Op) -> list[Shape]:
    if op.kind in SHAPE_RULES:
        return [SHAPE_RULES[op.kind](op.options, *op.inputs)]
    if op.kind in _VARIABLE_OPERATORS:
        return [tensor.shape for tensor in op.outputs]
    if op.kind not in MOVEMENTS or any(tensor.data is None for tensor in settings(op)):
        raise NotConstant
    if any(tensor.dtype not in _INDEX_TYPES for tensor in settings(op)[: 1 if op.kind.startswith("PAD") else None]):
        raise ValueError("axes and sizes must be int32 or int64")
    return [output.shape for output in move(op, [np.broadcast_to(np.int8(0), tensor.shape) for tensor in moved(op)])]


def _constant_outputs(op: Op) -> list[np.ndarray] | None:
    is_index = all(tensor.dtype in _INDEX_TYPES and not tensor.quantization for tensor in op.outputs)
    if op.kind == "SHAPE" and is_index:
        return [np.array(op.inputs[0].shape, op.outputs[0].dtype)]
    if any(tensor.data is None or tensor.variable for tensor in op.inputs):
        return None
    is_short = all(tensor.size <= _LONGEST_SHAPE_VECTOR and tensor.dtype in _INDEX_TYPES for tensor in op.inputs)
    if op.kind in INDEX_ARITHMETIC and is_index and is_short:
        result = INDEX_ARITHMETIC[op.kind](op.options, *(tensor.values for tensor in op.inputs))
        return [np.asarray(result).astype(op.outputs[0].dtype)]
    if op.kind in MOVEMENTS and len({tensor.dtype for tensor in moved(op) + op.outputs}) == 1:
        numbered = origins(op)
        pool = np.concatenate([tensor.values.ravel() for tensor in moved(op)])
        pool = np.append(pool, np.array(padding_value(op), pool.dtype))  # last, where PADDING points
        return [np.asarray(pool[numbers]) for numbers in numbered]
    return None
