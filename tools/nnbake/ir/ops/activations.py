"""Functions of one element."""

import math
from dataclasses import dataclass

from nnbake.ir import Attributes, Op
from nnbake.ir.ops.checks import LARGEST_GAIN, all_bytes, all_bytes_or_int16, moderate_gain, no_integer_form
from nnbake.ir.ops.operator import Operator, same_shape


@dataclass(frozen=True, kw_only=True)
class LeakyReluAttributes(Attributes):
    alpha: float  # the slope below zero


@dataclass(frozen=True, kw_only=True)
class GeluAttributes(Attributes):
    approximate: bool = False  # it uses tanh in place of erf


def moderate_slope(op: Op) -> bool:
    """the input's scale times the slope must be less than 2^30 times the output's"""
    source, output = op.inputs[0], op.outputs[0]
    return not output.scale or abs(LeakyReluAttributes.of(op).alpha) * source.scale < output.scale * LARGEST_GAIN


def unit_range_output(op: Op) -> bool:
    """an int16 output must have the scale 2^-15, and its input a scale below 2"""
    source, output = op.inputs[0], op.outputs[0]
    return output.dtype != "int16" or (abs(math.log2(output.scale) + 15) < 1e-3 and source.scale < 2)


_ON_BYTES = Operator(same_shape, checks=(all_bytes,))
_ON_FLOATS = Operator(same_shape, checks=(no_integer_form,))
_RECTIFIER = Operator(same_shape, checks=(all_bytes_or_int16, moderate_gain))
_SIGMOID = Operator(same_shape, checks=(all_bytes_or_int16, unit_range_output))

OPERATORS = {
    **dict.fromkeys(("ABS", "ELU", "EXP", "HARD_SWISH", "RELU_0_TO_1", "RELU_N1_TO_1"), _ON_BYTES),
    **dict.fromkeys(("RELU", "RELU6"), _RECTIFIER),
    **dict.fromkeys(("LOGISTIC", "TANH"), _SIGMOID),
    **dict.fromkeys(("LOG", "NEG", "RSQRT", "SQRT"), _ON_FLOATS),
    **dict.fromkeys(("CEIL", "COS", "FLOOR", "ROUND", "SIGN", "SIN", "SQUARE"), _ON_FLOATS),
    "GELU": Operator(same_shape, GeluAttributes, checks=_ON_BYTES.checks),
    "LEAKY_RELU": Operator(same_shape, LeakyReluAttributes, checks=(*_RECTIFIER.checks, moderate_slope)),
}
