"""MAX_POOL_2D and AVERAGE_POOL_2D."""

from nnbake.ir import Op
from nnbake.ir.arithmetic.fixed_point import activation_range
from nnbake.ir.sliding import sliding_fits
from nnbake.kernels import Lowered
from nnbake.kernels.pool import pool_kernel
from nnbake.ops.checks import int8_or_int16, known_activation
from nnbake.ops.registry import operator


def keeps_channels(op: Op) -> bool:
    """the output must have the input's channels"""
    return op.inputs[0].shape[3] == op.outputs[0].shape[3]


@operator("MAX_POOL_2D", "AVERAGE_POOL_2D", checks=(int8_or_int16, known_activation, sliding_fits, keeps_channels))
def lower_pool(op: Op) -> Lowered:
    y, x, output = op.options.y, op.options.x, op.outputs[0]
    if y.is_single:  # a sequence can then run a band at a time
        y, x = x, y
    limits = activation_range(op.options.activation, output)
    return [pool_kernel(op.inputs[0], output, op.kind == "AVERAGE_POOL_2D", limits, y, x)]
