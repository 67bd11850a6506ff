"""Means, sums and extremes along any axes, and ARG_MAX and ARG_MIN along one."""

from nnbake.compiler.lowering.registry import lowers
from nnbake.ir import Op
from nnbake.ir.arithmetic.fixed_point import multiplier_words
from nnbake.ir.ops.reductions import reduced_axes
from nnbake.ir.problems import Extreme, Lowered, Sum


@lowers("MEAN", "SUM")
def total(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    multiplier, exponent = multiplier_words(source.scale / output.scale)
    if op.kind == "MEAN":
        count = source.size // output.size
        shift = min(count.bit_length() - 1, 31 + exponent)
        multiplier, exponent = (multiplier << shift) // count, exponent - shift
    return [Sum(source, output, frozenset(reduced_axes(op)), multiplier, exponent)]


@lowers("REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL", "ARG_MAX", "ARG_MIN")
def extreme(op: Op) -> Lowered:
    axes = frozenset(reduced_axes(op))
    return [Extreme(op.inputs[0], op.outputs[0], axes, op.kind.endswith(("MAX", "ANY")), op.kind.startswith("ARG"))]
