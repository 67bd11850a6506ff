"""MAX_POOL_2D and AVERAGE_POOL_2D."""

from nnbake.ir import Fused, Op
from nnbake.ir.arithmetic.fixed_point import activation_range
from nnbake.ir.ops.windows import window_axes
from nnbake.kernels import Lowered
from nnbake.kernels.pool import pool_kernel
from nnbake.ops.registry import operator


@operator("MAX_POOL_2D", "AVERAGE_POOL_2D")
def lower_pool(op: Op) -> Lowered:
    (y, x), output = window_axes(op), op.outputs[0]
    if y.is_single:  # a sequence can then run a band at a time
        y, x = x, y
    limits = activation_range(Fused.of(op).activation, output)
    return [pool_kernel(op.inputs[0], output, op.kind == "AVERAGE_POOL_2D", limits, y, x)]
