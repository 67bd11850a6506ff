"""MAX_POOL_2D and AVERAGE_POOL_2D. Cells in the margins count towards neither."""

from dataclasses import dataclass

from nnbake.ir import Op, Shape
from nnbake.ir.ops.checks import int8_or_int16, known_activation
from nnbake.ir.ops.operator import Operator, require
from nnbake.ir.ops.windows import Pair, Windowed, window_positions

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


OPERATORS = dict.fromkeys(POOLS, Operator(pool_shape, PoolAttributes, checks=(int8_or_int16, known_activation)))
