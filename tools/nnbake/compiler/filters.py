"""The weights and rescaling of the operators that sum products: convolutions and FULLY_CONNECTED."""

from dataclasses import replace

import numpy as np

from nnbake.ir import Activation, Op
from nnbake.ir.arithmetic.rescale import Rescale, Rounding


def filters_of(op: Op) -> np.ndarray:
    """The weights with the output channel first, and the input channels that it reads last."""
    weights = op.inputs[1].values
    return weights.transpose(3, 1, 2, 0) if op.kind == "DEPTHWISE_CONV_2D" else weights


def rescale_of(op: Op, activation: Activation) -> Rescale:
    source, weights, bias, filters = op.inputs[0], op.inputs[1], op.optional(2), filters_of(op)
    if op.kind == "FULLY_CONNECTED":
        rounding = Rounding.FLOAT
    else:
        long_sums = source.dtype == "int16" and not (op.kind == "CONV_2D" and bias and bias.dtype == "int32")
        rounding = Rounding.SHORT if long_sums else Rounding.TWICE
    return Rescale.of(source, weights, filters.reshape(len(filters), -1), bias, op.outputs[0], activation, rounding)


def tame_constants(filters: np.ndarray, rescale: Rescale) -> tuple[np.ndarray, Rescale]:
    """Give the same outputs with ordinary numbers in the channels that never vary.

    A dead filter comes with a minute scale and a vast bias, which would rule out the cheap forms for its whole layer.
    """
    level, most = rescale.output_range.T
    constant = level == most
    scale = min(rescale.scales[~constant].max(initial=2.0**-10), 0.25)
    bias = np.rint((level - rescale.zero_point) / scale).astype(np.int64)
    sums = {name: np.where(constant, bias, getattr(rescale, name)) for name in ("bias", "least", "most")}
    tamed = replace(rescale, scales=np.where(constant, scale, rescale.scales), **sums)
    if (tamed.output_range != rescale.output_range).any():
        return filters, rescale
    return filters * ~constant.reshape(-1, *[1] * (filters.ndim - 1)), tamed
