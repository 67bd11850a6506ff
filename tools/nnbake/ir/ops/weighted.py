"""What the operators that sum products of inputs and weights share: the convolutions and FULLY_CONNECTED."""

import numpy as np

from nnbake.ir import Op, Tensor
from nnbake.ir.ops.checks import data_input, is_quantized, known_activation, one_scaled_type

WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")


def centred(weights: Tensor) -> np.ndarray:
    """Return the weights less their zero point, as int8 if they all fit."""
    values = weights.values.astype(np.int16) - weights.zero_point
    narrowed = values.astype(np.int8)
    return narrowed if np.array_equal(narrowed, values) else values


def bias_of(op: Op) -> Tensor | None:
    return op.optional(3 if op.kind == "TRANSPOSE_CONV" else 2)


def with_bias(op: Op, inputs: list[Tensor], bias: Tensor) -> list[Tensor]:
    """Return the inputs for a convolution or dense layer, with this bias in place of any other."""
    return [*inputs[: 3 if op.kind == "TRANSPOSE_CONV" else 2], bias]


def weighted_macs(op: Op) -> int:
    """Each weight is used once for each output pixel or, in a transposed convolution, for each input pixel."""
    image = data_input(op) if op.kind == "TRANSPOSE_CONV" else op.outputs[0]
    return image.size // image.shape[-1] * op.inputs[1].size


def quantized_weights(op: Op) -> bool:
    """the weights must be constant: int8 or int4 with zero point 0 or, for uint8 input, uint8 with one scale"""
    weights = op.inputs[1]
    if weights.dtype == "uint8" or data_input(op).dtype == "uint8":
        return weights.constant and is_quantized(weights, "uint8") and data_input(op).dtype == "uint8"
    symmetric = weights.quantization is not None and not any(weights.quantization.zero_points)
    return weights.constant and weights.dtype in ("int8", "int4") and symmetric


def channel_scales(op: Op) -> bool:
    """the weights must have one scale, or one for each output channel"""
    quantization = op.inputs[1].quantization
    channel_axis = 3 if op.kind == "DEPTHWISE_CONV_2D" else 0
    return not quantization or len(quantization.scales) == 1 or quantization.axis == channel_axis


def channel_bias(op: Op) -> bool:
    """the bias, if any, must be constant, one for each channel, and int32 (or int64 with int16 input)"""
    bias = bias_of(op)
    dtypes = ("int32", "int64") if data_input(op).dtype == "int16" else ("int32",)
    return not bias or (bias.constant and bias.dtype in dtypes and (bias.size,) == op.outputs[0].shape[-1:])


def sane_scales(op: Op) -> bool:
    """input scale * weight scale / output scale must be below 16384"""
    source, weights, output = data_input(op), op.inputs[1].quantization, op.outputs[0]
    return not (weights and output.scale) or source.scale * max(weights.scales) / output.scale < 16383


WEIGHTED_CHECKS = (one_scaled_type, quantized_weights, channel_scales, channel_bias, known_activation, sane_scales)
