"""MEAN, SUM, REDUCE_MAX and REDUCE_MIN along any axes, and ARG_MAX and ARG_MIN along one."""

import numpy as np

from nnbake.ir import Op
from nnbake.ir.arithmetic.fixed_point import multiplier_words
from nnbake.ir.ops.reductions import reduced_axes
from nnbake.kernels import Lowered
from nnbake.kernels.reduction import reduction
from nnbake.ops.registry import operator


@operator("MEAN", "SUM")
def total(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    count, bounds = source.size // output.size, np.iinfo(output.dtype)
    multiplier, exponent = multiplier_words(source.scale / output.scale)
    if op.kind == "MEAN":
        shift = min(count.bit_length() - 1, 31 + exponent)
        multiplier, exponent = (multiplier << shift) // count, exponent - shift
    values = {"start": -count * source.zero_point, "multiplier": multiplier, "exponent": exponent}
    limits = bounds.min - output.zero_point, bounds.max - output.zero_point
    axes = reduced_axes(op)
    return [reduction(source, output, axes, "sum", **values, limits=limits, zero_point=output.zero_point)]


@operator("REDUCE_MAX", "REDUCE_MIN")
@operator("ARG_MAX", "ARG_MIN")
def search(op: Op) -> Lowered:
    action, comparison = "position" if op.kind.startswith("ARG") else "extreme", ">" if "MAX" in op.kind else "<"
    return [reduction(op.inputs[0], op.outputs[0], reduced_axes(op), action, comparison=comparison)]
