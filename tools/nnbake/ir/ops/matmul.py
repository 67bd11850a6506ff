"""BATCH_MATMUL. The last two axes of each input are matrices, and the axes before them broadcast."""

from dataclasses import dataclass

import numpy as np

from nnbake.ir import Attributes, Op, Shape
from nnbake.ir.ops.checks import no_integer_form
from nnbake.ir.ops.operator import Operator, require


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


def product_shape(op: Op) -> list[Shape]:
    rows, _, columns = matrix_sizes(op)
    return [(*np.broadcast_shapes(*(tensor.shape[:-2] for tensor in op.inputs)), rows, columns)]


def _macs(op: Op) -> int:
    return op.outputs[0].size * matrix_sizes(op)[1]


OPERATORS = {
    "BATCH_MATMUL": Operator(product_shape, MatMulAttributes, inputs=(2,), checks=(no_integer_form,), macs=_macs)
}
