"""Comparisons, logical operators, SELECT, CAST and arithmetic on int32."""

from dataclasses import replace

from nnbake.compiler.lowering.registry import PLAIN_INTEGERS, lowers
from nnbake.ir import Op
from nnbake.ir.ops.logic import COMPARISONS, SELECTS, compares_real_values, condition_shape
from nnbake.ir.problems import Lowered, View
from nnbake.ir.untyped_problems import Pointwise


@lowers(*COMPARISONS, "LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT", "CAST", PLAIN_INTEGERS)
def pointwise(op: Op) -> Lowered:
    source, *others = op.inputs
    return [Pointwise(source, op.outputs[0], tuple(others), op.kind.lower(), compares_real_values(op))]


@lowers(*SELECTS)
def select(op: Op) -> Lowered:
    condition, *choices = op.inputs
    aligned = replace(condition, shape=condition_shape(op), index=None)
    return [View(aligned, condition), Pointwise(aligned, op.outputs[0], tuple(choices), "select")]
