"""SOFTMAX and LOG_SOFTMAX, along the last axis."""

import math
from dataclasses import dataclass

import numpy as np

from nnbake.ir import Attributes, Op, Quantization
from nnbake.ir.ops.checks import all_bytes, is_quantized
from nnbake.ir.ops.operator import Operator, same_shape
from nnbake.ir.ops.quantization import PROBABILITIES, QuantizationRule

_OUTPUT_TYPES = {"int8": ("int8", "int16"), "uint8": ("uint8", "int16"), "int16": ("int16",)}
_LOG_PROBABILITIES = {"int8": Quantization.of(16 / 256, 127)}


@dataclass(frozen=True, kw_only=True)
class SoftmaxAttributes(Attributes):
    beta: float = 1.0  # it multiplies the inputs


def softmax_types(op: Op) -> bool:
    """the input must be int8, uint8 or int16, and the output the same or int16, each with one scale"""
    source, output = op.inputs[0], op.outputs[0]
    return is_quantized(source, *_OUTPUT_TYPES) and is_quantized(output, *_OUTPUT_TYPES[source.dtype])


def probabilities_out(op: Op) -> bool:
    """the output's scale and zero point must map the range of its type onto 0 to 1 (from int16: -1 to 1)"""
    output, bounds = op.outputs[0], np.iinfo(op.outputs[0].dtype)
    zero_point = 0 if op.inputs[0].dtype == "int16" else bounds.min
    return output.zero_point == zero_point and abs(output.scale * (bounds.max + 1 - zero_point) - 1) <= 1e-3


def few_classes(op: Op) -> bool:
    """the last axis must be shorter than 4096"""
    return op.inputs[0].shape[-1] < 4096


def moderate_beta(op: Op) -> bool:
    """beta times the input's scale must be above 2^-26 and, for int16, below 2"""
    source = op.inputs[0]
    limit = 2 if source.dtype == "int16" else math.inf
    return not source.scale or 2**-26 < SoftmaxAttributes.of(op).beta * source.scale < limit


def logarithms_out(op: Op) -> bool:
    """the output's scale and zero point must map the range of its type onto -16 to 0"""
    output = op.outputs[0]
    return output.scale == 1 / 16 and output.zero_point == np.iinfo(output.dtype).max


def moderate_scale(op: Op) -> bool:
    """the input's scale must be above 2^-26 and below 16"""
    return not op.inputs[0].scale or 2**-26 < op.inputs[0].scale < 16


_CHECKS = (softmax_types, probabilities_out, few_classes, moderate_beta)

OPERATORS = {
    "SOFTMAX": Operator(same_shape, SoftmaxAttributes, checks=_CHECKS, quantization=QuantizationRule(PROBABILITIES)),
    "LOG_SOFTMAX": Operator(
        same_shape,
        checks=(all_bytes, logarithms_out, few_classes, moderate_scale),
        quantization=QuantizationRule(_LOG_PROBABILITIES),
    ),
}
