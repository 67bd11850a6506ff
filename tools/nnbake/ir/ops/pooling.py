"""The greatest, the mean or the root mean square of each window. Cells in the margins count towards none."""

import math
from dataclasses import dataclass

import numpy as np

from nnbake.ir import Op, Shape
from nnbake.ir.ops.checks import known_activation, no_integer_form, one_scaled_type
from nnbake.ir.ops.operator import Operator, require
from nnbake.ir.ops.quantization import KEEPS_SCALE, SELECTS
from nnbake.ir.ops.windows import Pair, Windowed, window_axes, window_positions

POOLS = ("MAX_POOL_2D", "AVERAGE_POOL_2D")


@dataclass(frozen=True, kw_only=True)
class PoolAttributes(Windowed):
    size: Pair

    def taps(self, op: Op) -> Shape:
        return self.size


def pool_shape(op: Op) -> list[Shape]:
    shape = op.inputs[0].shape
    require(len(shape) == 4, "its input must have 4 dimensions")
    return [(*window_positions(op), shape[3])]


def window_sum_fits(op: Op) -> bool:
    """the sum over a window must fit in 32 bits"""
    cells = math.prod(min(axis.taps, axis.length) for axis in window_axes(op))
    bounds = np.iinfo(op.inputs[0].dtype)
    largest = max(-bounds.min, bounds.max)
    return cells * largest + cells // 2 <= 2**31  # half the count is added for rounding


_CHECKS = (one_scaled_type, known_activation)

OPERATORS = {
    "MAX_POOL_2D": Operator(pool_shape, PoolAttributes, checks=_CHECKS, quantization=SELECTS),
    "AVERAGE_POOL_2D": Operator(
        pool_shape, PoolAttributes, checks=(*_CHECKS, window_sum_fits), quantization=KEEPS_SCALE
    ),
    "L2_POOL_2D": Operator(pool_shape, PoolAttributes, checks=(no_integer_form,)),
}
