"""L2_NORMALIZATION, which scales each vector along the last axis to length 1."""

import numpy as np

from nnbake.ir import Fused, Op
from nnbake.ir.ops.checks import all_bytes, no_activation
from nnbake.ir.ops.operator import Operator, same_shape
from nnbake.ir.ops.quantization import SIGNED_FRACTIONS, QuantizationRule


def unit_vectors_out(op: Op) -> bool:
    """the output's scale and zero point must map the range of its type onto -1 to 1"""
    output = op.outputs[0]
    return output.scale == 1 / 128 and output.zero_point == np.iinfo(output.dtype).min + 128


def squares_fit(op: Op) -> bool:
    """the last axis must be shorter than 32768"""
    return op.inputs[0].shape[-1] < 1 << 15


_CHECKS = (all_bytes, unit_vectors_out, no_activation, squares_fit)

OPERATORS = {
    "L2_NORMALIZATION": Operator(same_shape, Fused, checks=_CHECKS, quantization=QuantizationRule(SIGNED_FRACTIONS))
}
