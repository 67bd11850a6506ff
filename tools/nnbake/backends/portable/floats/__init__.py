"""Kernels for float32. Their loops and layouts serve every core, and a back end with an FPU adds assembly to them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from nnbake.backends.kernel import Kernel
from nnbake.backends.machine import Machine
from nnbake.backends.portable.floats import convolution, elementwise, matrices, recurrent, reduction
from nnbake.backends.portable.floats.tiles import TileCosts
from nnbake.ir import float_problems as problems
from nnbake.ir.problems import Problem


def float_kernels(costs: TileCosts) -> dict[type[Problem], Callable[[Any, Machine], Kernel]]:
    return {
        problems.FloatBilinear: reduction.bilinear,
        problems.FloatBinary: elementwise.binary,
        problems.FloatConvolution: partial(convolution.convolution, costs=costs),
        problems.FloatCumulativeSum: reduction.cumulative_sum,
        problems.FloatLstm: partial(recurrent.lstm, costs=costs),
        problems.FloatMatrixProduct: partial(matrices.matrix_product, costs=costs),
        problems.FloatMatrixVector: partial(matrices.matrix_vector, costs=costs),
        problems.FloatNormalisation: elementwise.normalisation,
        problems.FloatPooling: reduction.pooling,
        problems.FloatReduction: reduction.total,
        problems.FloatSvdf: recurrent.svdf,
        problems.FloatUnary: elementwise.unary,
    }
