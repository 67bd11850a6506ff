"""FULLY_CONNECTED. The inputs are the vectors, weights with a row for each output, and perhaps a bias."""

from dataclasses import dataclass

from nnbake.ir import Fused, Op, Shape
from nnbake.ir.ops.operator import Operator, require
from nnbake.ir.ops.weighted import WEIGHTED_CHECKS, weighted_macs


@dataclass(frozen=True, kw_only=True)
class DenseAttributes(Fused):
    keep_dims: bool = False  # it works on the last axis and keeps the others, instead of giving a matrix
    bias_type: str | None = None  # of the bias and the sums, where the file states it
    shuffled_weights: bool = False  # they are stored in blocks, for one runtime's kernel
    asymmetric_inputs: bool = False  # a hybrid model gives its float inputs a zero point when it quantizes them
    weight_encoding: bytes = b""  # a converter's own description of weights that are not plain integers


def dense_shape(op: Op) -> list[Shape]:
    source, weights = op.inputs[:2]
    require(len(weights.shape) == 2, "its weights must have 2 dimensions")
    units, depth = weights.shape
    if DenseAttributes.of(op).keep_dims:
        require(source.shape[-1] == depth, "its weights do not match the input")
        return [(*source.shape[:-1], units)]
    require(source.size % depth == 0, "its weights do not match the input")
    return [(source.size // depth, units)]


def plain_matrix(op: Op) -> bool:
    """the weights must be a plain matrix, neither shuffled nor encoded"""
    dense = DenseAttributes.of(op)
    return not (dense.shuffled_weights or dense.weight_encoding)


_CHECKS = (*WEIGHTED_CHECKS, plain_matrix)

OPERATORS = {
    "FULLY_CONNECTED": Operator(dense_shape, DenseAttributes, inputs=(2, 3), checks=_CHECKS, macs=weighted_macs)
}
