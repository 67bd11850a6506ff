"""Checks that several families of operators share. Each docstring is the user's message."""

from nnbake.ir import Activation, Fused, Op, Tensor
from nnbake.ir.arithmetic.fixed_point import ACTIVATION_LIMITS

LARGEST_GAIN = 2**30  # LiteRT's rescaling shifts by at most this much


def is_quantized(tensor: Tensor, *dtypes: str) -> bool:
    """Say whether the tensor has one of these types, and one scale for all its elements."""
    return tensor.dtype in dtypes and tensor.quantization is not None and len(tensor.quantization.scales) == 1


def data_input(op: Op) -> Tensor:
    """Return the input that holds the activations, which is the first in all but one operator."""
    return op.inputs[2] if op.kind == "TRANSPOSE_CONV" else op.inputs[0]


def known_activation(op: Op) -> bool:
    """the fused activation must be NONE, RELU, RELU6 or RELU_N1_TO_1"""
    return Fused.of(op).activation in ACTIVATION_LIMITS


def no_activation(op: Op) -> bool:
    """there must be no fused activation"""
    return Fused.of(op).activation is Activation.NONE


def all_int8(op: Op) -> bool:
    """inputs and output must all be int8, each with one scale"""
    return all(is_quantized(tensor, "int8") for tensor in op.inputs + op.outputs)


def one_scaled_type(op: Op) -> bool:
    """input and output must both be int8, both uint8, or both int16 with zero point 0, each with one scale"""
    return int8_or_int16(op) or all(is_quantized(tensor, "uint8") for tensor in (data_input(op), op.outputs[0]))


def int8_or_int16(op: Op) -> bool:
    """input and output must both be int8, or both int16 with zero point 0, each with one scale"""
    ends = [data_input(op), op.outputs[0]]
    return all(is_quantized(tensor, "int8") for tensor in ends) or _all_int16(ends)


def all_bytes(op: Op) -> bool:
    """inputs and output must all be int8 or all uint8, each with one scale"""
    return any(all(is_quantized(tensor, dtype) for tensor in op.inputs + op.outputs) for dtype in ("int8", "uint8"))


def all_bytes_or_int16(op: Op) -> bool:
    """inputs and output must all be int8, all uint8, or all int16 with zero point 0, each with one scale"""
    return all_bytes(op) or _all_int16(op.inputs + op.outputs)


def no_integer_form(op: Op) -> bool:
    """LiteRT has no quantized form of it, so it must work on float32"""
    return False


def moderate_gain(op: Op) -> bool:
    """the input's scale must be less than 2^30 times the output's"""
    source, output = op.inputs[0], op.outputs[0]
    return not output.scale or source.scale < output.scale * LARGEST_GAIN


def _all_int16(tensors: list[Tensor]) -> bool:
    return all(is_quantized(tensor, "int16") and not tensor.zero_point for tensor in tensors)
