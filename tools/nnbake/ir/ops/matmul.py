"""BATCH_MATMUL. The last two axes of each input are matrices, and the axes before them broadcast."""

import math
from dataclasses import dataclass

import numpy as np

from nnbake.ir import Attributes, Op, Shape
from nnbake.ir.ops.checks import int8_or_int16, is_quantized
from nnbake.ir.ops.operator import Operator, require
from nnbake.ir.ops.weighted import sane_scales


@dataclass(frozen=True, kw_only=True)
class MatMulAttributes(Attributes):
    transpose_left: bool = False
    transpose_right: bool = False
    asymmetric_inputs: bool = False  # a hybrid model gives its float inputs a zero point when it quantizes them


def matrix_sizes(op: Op) -> tuple[int, int, int]:
    """Return the rows of each product, the number of terms in each of its sums, and its columns."""
    matmul, (left, right) = MatMulAttributes.of(op), (tensor.shape[-2:] for tensor in op.inputs)
    require(len(left) == len(right) == 2, "its inputs must have at least 2 dimensions")
    rows, depth = left[::-1] if matmul.transpose_left else left
    right_depth, columns = right[::-1] if matmul.transpose_right else right
    require(depth == right_depth, "its matrices do not match")
    return rows, depth, columns


def matrix_pairs(op: Op) -> np.ndarray:
    """Return a row for each matrix of the output: the numbers of the two matrices that it is the product of."""
    numbers = (np.arange(math.prod(tensor.shape[:-2])).reshape(tensor.shape[:-2]) for tensor in op.inputs)
    return np.stack(np.broadcast_arrays(*numbers), -1).reshape(-1, 2)


def product_shape(op: Op) -> list[Shape]:
    rows, _, columns = matrix_sizes(op)
    return [(*np.broadcast_shapes(*(tensor.shape[:-2] for tensor in op.inputs)), rows, columns)]


def _macs(op: Op) -> int:
    return op.outputs[0].size * matrix_sizes(op)[1]


def right_operand(op: Op) -> bool:
    """the second input must have one scale, and be of the first's type or else int8; beside int16, its zero point must
    be 0"""
    left, right = op.inputs
    return is_quantized(right, left.dtype, "int8") and not (left.dtype == "int16" and right.zero_point)


def short_sums(op: Op) -> bool:
    """each sum must have fewer than 32768 terms"""
    return matrix_sizes(op)[1] < 1 << 15


_CHECKS = (int8_or_int16, right_operand, sane_scales, short_sums)

OPERATORS = {"BATCH_MATMUL": Operator(product_shape, MatMulAttributes, inputs=(2,), checks=_CHECKS, macs=_macs)}
