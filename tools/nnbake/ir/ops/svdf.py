"""SVDF: each filter projects the input to one feature, and weighs the last few values of that feature.

The inputs are the vectors, the feature weights, the time weights, a bias that may be absent, and the state.
"""

from dataclasses import dataclass

from nnbake.ir import Activation, Fused, Op, Shape
from nnbake.ir.ops.checks import is_quantized
from nnbake.ir.ops.operator import Operator, require
from nnbake.ir.ops.quantization import STAYS_FLOAT


@dataclass(frozen=True, kw_only=True)
class SvdfAttributes(Fused):
    rank: int  # how many filters add up to each output
    asymmetric_inputs: bool = False  # a hybrid model gives its float inputs a zero point when it quantizes them


def svdf_shape(op: Op) -> list[Shape]:
    rank, filters = SvdfAttributes.of(op).rank, op.inputs[1].shape[0]
    require(rank > 0 and filters % rank == 0, "its rank must divide its filters")
    return [(op.inputs[0].shape[0], filters // rank)]


def svdf_macs(op: Op) -> int:
    source, features, time = op.inputs[:3]
    return source.shape[0] * (features.size + time.size)


def integer_svdf(op: Op) -> bool:
    """input, output and feature weights must be int8, time weights and state int16, each with one scale"""
    source, features, time, _, state = op.inputs
    narrow = all(is_quantized(tensor, "int8") for tensor in (source, features, op.outputs[0]))
    return narrow and all(is_quantized(tensor, "int16") for tensor in (time, state))


def constant_filters(op: Op) -> bool:
    """the weights must be constant, the bias if any constant int32, and the state a variable"""
    _, features, time, _, state = op.inputs
    bias = op.optional(3)
    usable = not bias or (bias.constant and bias.dtype == "int32")
    return usable and features.constant and time.constant and state.variable


def filters_agree(op: Op) -> bool:
    """the weights, the bias and the state must match the input and the output"""
    source, features, time, _, state = op.inputs
    (batches, depth), (filters, memory), bias = source.shape, time.shape, op.optional(3)
    matches = features.shape == (filters, depth) and state.size == batches * filters * memory > 0
    return matches and (not bias or bias.size == op.outputs[0].shape[-1])


def relu_activation(op: Op) -> bool:
    """the fused activation must be RELU"""
    return SvdfAttributes.of(op).activation is Activation.RELU


_CHECKS = (integer_svdf, constant_filters, filters_agree, relu_activation)

OPERATORS = {
    "SVDF": Operator(svdf_shape, SvdfAttributes, inputs=(5,), checks=_CHECKS, macs=svdf_macs, quantization=STAYS_FLOAT)
}
