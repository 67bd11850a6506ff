"""Rules that several operators share. Each docstring is the user's message."""

from nnbake.ir import Op, Tensor
from nnbake.ir.arithmetic.fixed_point import ACTIVATION_LIMITS


def is_quantized(tensor: Tensor, *dtypes: str) -> bool:
    """With one scale for the whole tensor."""
    return tensor.dtype in dtypes and tensor.quantization is not None and len(tensor.quantization.scales) == 1


def known_activation(op: Op) -> bool:
    """the fused activation must be NONE, RELU, RELU6 or RELU_N1_TO_1"""
    return op.options.fusedActivationFunction in ACTIVATION_LIMITS


def int8_or_int16(op: Op) -> bool:
    """input and output must both be int8, or both int16 with zero point 0, each with one scale"""
    ends = op.inputs[0], op.outputs[0]
    return all(is_quantized(t, "int8") for t in ends) or all(
        is_quantized(t, "int16") and not t.zero_point for t in ends
    )


def symmetric_weights(op: Op) -> bool:
    """the weights must be constant int8 or int4, with zero point 0"""
    weights = op.inputs[1]
    symmetric = weights.quantization is not None and not any(weights.quantization.zero_points)
    return weights.constant and weights.dtype in ("int8", "int4") and symmetric


def channel_bias(op: Op) -> bool:
    """the bias, if any, must be constant, one for each channel, and int32 (or int64 with int16 input)"""
    bias, dtypes = op.optional(2), ("int32", "int64") if op.inputs[0].dtype == "int16" else ("int32",)
    return not bias or (bias.constant and bias.dtype in dtypes and (bias.size,) == op.outputs[0].shape[-1:])


def all_bytes(op: Op) -> bool:
    """inputs and output must all be int8 or all uint8, each with one scale"""
    return any(all(is_quantized(tensor, dtype) for tensor in op.inputs + op.outputs) for dtype in ("int8", "uint8"))


def all_bytes_or_int16(op: Op) -> bool:
    """inputs and output must all be int8, all uint8, or all int16 with zero point 0, each with one scale"""
    return all_bytes(op) or all(is_quantized(t, "int16") and not t.zero_point for t in op.inputs + op.outputs)


def moderate_gain(op: Op) -> bool:
    """the input's scale, and that times any slope, must be less than 2^30 times the output's"""
    source, output, slope = op.inputs[0], op.outputs[0], op.options.alpha if op.kind == "LEAKY_RELU" else 1
    return not output.scale or all(abs(gain) * source.scale < output.scale * 2**30 for gain in (1, slope))
