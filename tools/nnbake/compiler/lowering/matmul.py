"""BATCH_MATMUL. With one constant matrix on the right, it is a dense layer that rounds as a convolution does."""

import numpy as np

from nnbake.compiler.lowering.convolution import dense_problem
from nnbake.compiler.lowering.registry import lowers
from nnbake.ir import Activation, Op
from nnbake.ir.arithmetic.rescale import Rescale, Rounding
from nnbake.ir.ops.matmul import MatMulAttributes, matrix_pairs, matrix_sizes
from nnbake.ir.ops.weighted import centred
from nnbake.ir.problems import Lowered, MatrixProduct


@lowers("BATCH_MATMUL")
def batch_matmul(op: Op) -> Lowered:
    (left, right), output, matmul = op.inputs, op.outputs[0], MatMulAttributes.of(op)
    rows, depth, columns = matrix_sizes(op)
    rounding = Rounding.SHORT if left.dtype == "int16" else Rounding.TWICE
    is_weights = right.constant and right.dtype == "int8" and right.size == depth * columns
    if is_weights and not matmul.transpose_left:
        weights = centred(right).reshape(right.shape[-2:])
        matrix = np.ascontiguousarray(weights if matmul.transpose_right else weights.T)
        rescale = Rescale.of(left, right, matrix, None, output, Activation.NONE, rounding)
        return [dense_problem(left, output, matrix, rescale)]

    rescale = Rescale.of_products(left, right, depth, output, rounding)
    transposed = matmul.transpose_left, matmul.transpose_right
    return [MatrixProduct(left, output, right, (rows, depth, columns), transposed, matrix_pairs(op), rescale)]
