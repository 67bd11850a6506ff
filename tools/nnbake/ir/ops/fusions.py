"""Operators that a pass makes of several others. Each has the one computed tensor that they read as its input."""

from dataclasses import dataclass, replace

import numpy as np

from nnbake.ir import Attributes, Op, Shape
from nnbake.ir.ops import convolution
from nnbake.ir.ops.operator import Operator, require
from nnbake.ir.ops.pooling import pool_shape


@dataclass(frozen=True, kw_only=True)
class TableAttributes(Attributes):
    """Element-wise operators on bytes make one table, if their other inputs are constant scalars."""

    ops: tuple[Op, ...]  # in an order in which they can run; the last gives the result


@dataclass(frozen=True, kw_only=True)
class PooledExpansionAttributes(Attributes):
    """A 1x1 convolution expands one channel to several, and max pooling follows."""

    convolution: Op
    pool: Op


def chain_shape(op: Op) -> list[Shape]:
    scalars = [tensor for member in TableAttributes.of(op).ops for tensor in member.inputs if tensor.constant]
    return [np.broadcast_shapes(*(tensor.shape for tensor in op.inputs + scalars))]


def pooled_expansion_shape(op: Op) -> list[Shape]:
    fused = PooledExpansionAttributes.of(op)
    expansion = replace(fused.convolution, inputs=op.inputs + fused.convolution.inputs[1:])
    matches = convolution.OPERATORS[expansion.kind].shapes(expansion) == [fused.pool.inputs[0].shape]
    require(matches, "its pooling does not match its convolution")
    return pool_shape(fused.pool)


OPERATORS = {
    "table": Operator(chain_shape, TableAttributes),
    "pooled_expansion": Operator(pooled_expansion_shape, PooledExpansionAttributes),
}
