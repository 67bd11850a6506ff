"""MEAN, SUM, REDUCE_MAX and REDUCE_MIN along any axes, and ARG_MAX and ARG_MIN along one."""

import numpy as np

from nnbake.ir import Op
from nnbake.ir.arithmetic.fixed_point import multiplier_words
from nnbake.kernels import Lowered
from nnbake.kernels.reduction import reduction
from nnbake.ops.checks import is_quantized, moderate_gain
from nnbake.ops.registry import operator
from nnbake.tflite.names import TYPE_CODES
from nnbake.tflite.shapes import reduced_axes

_TYPES = ("int8", "uint8", "int16")


def one_integer_type(op: Op) -> bool:
    """input and output must both be int8, both uint8 or both int16, each with one scale"""
    return is_quantized(op.inputs[0], *_TYPES) and is_quantized(op.outputs[0], op.inputs[0].dtype)


def constant_axes(op: Op) -> bool:
    """the axes must be known when compiling"""
    return op.inputs[1].constant


def sums_fit(op: Op) -> bool:
    """each sum must fit in 32 bits"""
    return op.inputs[0].size // op.outputs[0].size * 256 ** op.inputs[0].itemsize < 2**31


def same_quantization(op: Op) -> bool:
    """input and output must have the same scale and zero point"""
    return op.inputs[0].quantization == op.outputs[0].quantization


def integers_to_positions(op: Op) -> bool:
    """the input must be int8, uint8 or int32 and the output int32 or int64, for one axis"""
    (source, axis), dtype = op.inputs, op.outputs[0].dtype
    positions = dtype in ("int32", "int64") and op.options.outputType == TYPE_CODES[dtype]
    return source.dtype in ("int8", "uint8", "int32") and positions and axis.size == 1


@operator("MEAN", "SUM", checks=(one_integer_type, constant_axes, sums_fit, moderate_gain))
def total(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    count, bounds = source.size // output.size, np.iinfo(output.dtype)
    multiplier, exponent = multiplier_words(source.scale / output.scale)
    if op.kind == "MEAN":
        shift = min(count.bit_length() - 1, 31 + exponent)
        multiplier, exponent = (multiplier << shift) // count, exponent - shift
    values = {"start": -count * source.zero_point, "multiplier": multiplier, "exponent": exponent}
    limits = bounds.min - output.zero_point, bounds.max - output.zero_point
    axes = reduced_axes(*op.inputs)
    return [reduction(source, output, axes, "sum", **values, limits=limits, zero_point=output.zero_point)]


@operator("REDUCE_MAX", "REDUCE_MIN", checks=(one_integer_type, constant_axes, same_quantization))
@operator("ARG_MAX", "ARG_MIN", checks=(integers_to_positions, constant_axes))
def search(op: Op) -> Lowered:
    action, comparison = "position" if op.kind.startswith("ARG") else "extreme", ">" if "MAX" in op.kind else "<"
    return [reduction(op.inputs[0], op.outputs[0], reduced_axes(*op.inputs), action, comparison=comparison)]
