"""Operators that make, combine and act on tensors of bool, element by element, with broadcasting."""

from collections.abc import Callable

import numpy as np

from nnbake.ir import Op, Shape
from nnbake.ir.ops.binary import broadcast_shape
from nnbake.ir.ops.checks import is_quantized
from nnbake.ir.ops.movement import MOVABLE_TYPES
from nnbake.ir.ops.operator import Check, Operator, require
from nnbake.ir.ops.quantization import KEEPS_SCALE, STAYS_FLOAT, QuantizationRule

_COMPARE: dict[str, np.ufunc] = {
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
}

COMPARISONS = tuple(_COMPARE)
SELECTS = ("SELECT", "SELECT_V2")


def compares_real_values(op: Op) -> bool:
    """LiteRT scales bytes before it compares them, and int16 only to test them for equality."""
    scaled = ("int8", "uint8", "int16") if op.kind in ("EQUAL", "NOT_EQUAL") else ("int8", "uint8")
    return op.kind in COMPARISONS and op.inputs[0].dtype in scaled


def condition_shape(op: Op) -> Shape:
    """Return the shape with which the condition broadcasts. For SELECT, a vector runs along the first axis."""
    condition, chosen, _ = op.inputs
    if op.kind == "SELECT" and len(condition.shape) == 1:
        return condition.shape + (1,) * (len(chosen.shape) - 1)
    return condition.shape


def _selected_shape(op: Op) -> list[Shape]:
    condition, chosen, other = (tensor.shape for tensor in op.inputs)
    require(chosen == other, "its choices must have one shape")
    require(condition in ((), chosen[:1], chosen), "its condition does not match its choices")
    return [chosen]


def comparable(op: Op) -> bool:
    """the inputs must share one type, and the output must be bool"""
    a, b = op.inputs
    return a.dtype == b.dtype and a.dtype in MOVABLE_TYPES and op.outputs[0].dtype == "bool"


def fine_scales(op: Op) -> bool:
    """int8 and uint8 inputs, and int16 that are tested for equality, must each have one scale, below 1"""
    return not compares_real_values(op) or all(is_quantized(t, t.dtype) and t.scale < 1 for t in op.inputs)


def all_bool(op: Op) -> bool:
    """inputs and output must all be bool"""
    return all(tensor.dtype == "bool" for tensor in op.inputs + op.outputs)


def selectable(op: Op) -> bool:
    """the condition must be bool, and the choices must have the output's type"""
    condition, *others = (tensor.dtype for tensor in op.inputs + op.outputs)
    return condition == "bool" and len(set(others)) == 1 and others[0] in MOVABLE_TYPES


def _logical(function: Callable[..., np.ndarray], inputs: int, *checks: Check, rule: QuantizationRule) -> Operator:
    def on_indices(op: Op) -> np.ndarray:
        return function(*(tensor.values for tensor in op.inputs))

    return Operator(broadcast_shape, inputs=(inputs,), checks=checks, on_indices=on_indices, quantization=rule)


OPERATORS = {
    **{kind: _logical(compare, 2, comparable, fine_scales, rule=STAYS_FLOAT) for kind, compare in _COMPARE.items()},
    "LOGICAL_AND": _logical(np.logical_and, 2, all_bool, rule=STAYS_FLOAT),
    "LOGICAL_OR": _logical(np.logical_or, 2, all_bool, rule=STAYS_FLOAT),
    "LOGICAL_NOT": _logical(np.logical_not, 1, all_bool, rule=STAYS_FLOAT),
    "SELECT": Operator(_selected_shape, inputs=(3,), checks=(selectable,), quantization=KEEPS_SCALE),
    "SELECT_V2": _logical(np.where, 3, selectable, rule=KEEPS_SCALE),
}
