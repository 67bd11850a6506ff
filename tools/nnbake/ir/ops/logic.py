"""Operators that make, combine and act on tensors of bool, element by element, with broadcasting."""

from nnbake.ir import Op, Shape
from nnbake.ir.ops.binary import broadcast_shape
from nnbake.ir.ops.checks import no_integer_form
from nnbake.ir.ops.operator import Operator, require, same_shape

COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")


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


_CHECKS = (no_integer_form,)

OPERATORS = {
    **dict.fromkeys(COMPARISONS, Operator(broadcast_shape, inputs=(2,), checks=_CHECKS)),
    **dict.fromkeys(("LOGICAL_AND", "LOGICAL_OR"), Operator(broadcast_shape, inputs=(2,), checks=_CHECKS)),
    "LOGICAL_NOT": Operator(same_shape, checks=_CHECKS),
    "SELECT": Operator(_selected_shape, inputs=(3,), checks=_CHECKS),
    "SELECT_V2": Operator(broadcast_shape, inputs=(3,), checks=_CHECKS),
}
