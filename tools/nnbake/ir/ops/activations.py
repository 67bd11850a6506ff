"""Functions of one element."""

import math
from dataclasses import dataclass, replace

from nnbake.ir import Attributes, Op, Quantization
from nnbake.ir.ops.checks import (
    LARGEST_GAIN,
    all_bytes,
    all_bytes_or_int16,
    all_int8,
    int8_or_int16,
    moderate_gain,
    no_integer_form,
)
from nnbake.ir.ops.operator import Operator, same_shape
from nnbake.ir.ops.quantization import PROBABILITIES, SIGNED_FRACTIONS, STAYS_FLOAT, QuantizationRule, flat_outside

ROOTS = ("SQRT", "RSQRT")  # LiteRT stops at a negative integer input; nnbake takes it as 0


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


def _saturating(outputs: dict[str, Quantization], **reach: float) -> QuantizationRule:
    """`reach` gives for each type the input beyond which the output is within a step of its limit."""
    return QuantizationRule(fixed_output=outputs, sensitive_range=lambda op, dtype: (-reach[dtype], reach[dtype]))


_ON_BYTES = Operator(same_shape, checks=(all_bytes,))
_ON_FLOATS = Operator(same_shape, checks=(no_integer_form,))
_RECTIFIER = Operator(same_shape, checks=(all_bytes_or_int16, moderate_gain))
_SIGMOID = Operator(same_shape, checks=(all_bytes_or_int16, unit_range_output))

OPERATORS = {
    "ABS": replace(_RECTIFIER, checks=(int8_or_int16, moderate_gain)),
    "ELU": Operator(same_shape, checks=(all_int8,)),
    "HARD_SWISH": replace(_ON_BYTES, quantization=flat_outside(-3, math.inf)),
    "RELU_0_TO_1": replace(_ON_BYTES, quantization=flat_outside(0, 1)),
    "RELU_N1_TO_1": replace(_ON_BYTES, quantization=flat_outside(-1, 1)),
    "RELU": replace(_RECTIFIER, quantization=flat_outside(0, math.inf)),
    "RELU6": replace(_RECTIFIER, quantization=flat_outside(0, 6)),
    "LOGISTIC": replace(_SIGMOID, quantization=_saturating(PROBABILITIES, int8=6.5, int16=12)),
    "TANH": replace(_SIGMOID, quantization=_saturating(SIGNED_FRACTIONS, int8=3.25, int16=6)),
    **dict.fromkeys(("EXP", "LOG", "RSQRT"), Operator(same_shape, checks=(int8_or_int16,))),
    # On integers, LiteRT's NEG ignores the zero point, and its SQRT rounds down.
    **dict.fromkeys(("NEG", "SQRT"), Operator(same_shape, checks=(all_int8,), quantization=STAYS_FLOAT)),
    **dict.fromkeys(("CEIL", "COS", "FLOOR", "ROUND", "SIGN", "SIN", "SQUARE"), _ON_FLOATS),
    "GELU": Operator(same_shape, GeluAttributes, checks=(all_bytes_or_int16,), quantization=flat_outside(-5, math.inf)),
    "LEAKY_RELU": Operator(same_shape, LeakyReluAttributes, checks=(*_RECTIFIER.checks, moderate_slope)),
}
