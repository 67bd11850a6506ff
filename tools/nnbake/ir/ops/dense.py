"""FULLY_CONNECTED. The inputs are the vectors, weights with a row for each output, and perhaps a bias."""

from dataclasses import dataclass

import numpy as np

from nnbake.ir import Activation, Fused, Op, Shape
from nnbake.ir.arithmetic.rescale import Rescale, Rounding
from nnbake.ir.ops.operator import Operator, require
from nnbake.ir.ops.quantization import QuantizationRule
from nnbake.ir.ops.weighted import WEIGHTED_CHECKS, centred, weighted_macs

_INT32_MAX = 2**31 - 1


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


def overflows_int32(op: Op) -> bool:
    """Say whether some input makes a sum overflow int32, in a channel whose scale is large enough for that to show."""
    largest, scales = _largest_sums(op)
    return bool(((largest > _INT32_MAX) & (largest * scales >= 0.5)).any())


def sums_fit(op: Op) -> bool:
    """no input may make a sum overflow int32 after rescaling, or before it unless sums are int64; calibrate again"""
    # LiteRT converts a float64 to int32 after rescaling, so beyond that range its result depends on the computer.
    largest, scales = _largest_sums(op)
    rescaled_fits = (largest * scales + abs(op.outputs[0].zero_point) < _INT32_MAX).all()
    return bool(rescaled_fits) and (_has_int64_sums(op) or not overflows_int32(op))


def _has_int64_sums(op: Op) -> bool:
    bias = op.optional(2)
    return op.inputs[0].dtype == "int16" and (bias.dtype if bias else DenseAttributes.of(op).bias_type) != "int32"


def _largest_sums(op: Op) -> tuple[np.ndarray, np.ndarray]:
    """Return each channel's sum of greatest magnitude, and its scale. Both are empty if another check fails."""
    source, weights, bias, output = op.inputs[0], op.inputs[1], op.optional(2), op.outputs[0]
    if not (output.scale and all(check(op) for check in WEIGHTED_CHECKS)):
        return np.empty(0), np.empty(0)
    rescale = Rescale.of(source, weights, centred(weights), bias, output, Activation.NONE, Rounding.FLOAT)
    return np.maximum(-rescale.least.astype(float), rescale.most), rescale.scales


_CHECKS = (*WEIGHTED_CHECKS, plain_matrix, sums_fit)

OPERATORS = {
    "FULLY_CONNECTED": Operator(
        dense_shape,
        DenseAttributes,
        inputs=(2, 3),
        checks=_CHECKS,
        macs=weighted_macs,
        quantization=QuantizationRule(weight_axis=0),
    )
}
