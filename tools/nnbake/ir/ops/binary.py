"""Operators on two tensors, element by element, with broadcasting."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nnbake.ir import Attributes, Fused, Op, Shape
from nnbake.ir.arithmetic.fixed_point import is_power_of_two, multiplier_words
from nnbake.ir.ops.checks import (
    LARGEST_GAIN,
    all_bytes,
    all_bytes_or_int16,
    all_int8,
    known_activation,
    moderate_gain,
    no_integer_form,
)
from nnbake.ir.ops.operator import ON_KNOWN_INDICES, Check, Operator
from nnbake.ir.ops.quantization import SELECTS, STAYS_FLOAT


@dataclass(frozen=True, kw_only=True)
class AdditionAttributes(Fused):
    """ADD and SUB share these."""

    power_of_two_int16: bool = False  # where all int16 scales are powers of two, it rescales by shifts alone


def broadcast_shape(op: Op) -> list[Shape]:
    return [np.broadcast_shapes(*(tensor.shape for tensor in op.inputs))]


def adds_by_shifts(op: Op) -> bool:
    """Say whether LiteRT rescales the inputs of an ADD or SUB by shifts alone."""
    powers = all(t.dtype == "int16" and t.scale and is_power_of_two(t.scale) for t in op.inputs + op.outputs)
    return AdditionAttributes.of(op).power_of_two_int16 and powers


def input_shifts(op: Op) -> list[int]:
    """Return how far each input then goes to the right."""
    return [round(math.log2(op.outputs[0].scale)) - round(math.log2(tensor.scale)) for tensor in op.inputs]


def shifts_align(op: Op) -> bool:
    """with pot_scale_int16 and int16 scales that are all powers of two, the output must have the larger input's
    scale, at most 2^14 times the other's, and ADD must not broadcast"""
    if not adds_by_shifts(op):
        return True
    broadcasts = op.kind == "ADD" and len({tensor.size for tensor in op.inputs + op.outputs}) > 1
    return min(input_shifts(op)) == 0 and max(input_shifts(op)) <= 14 and not broadcasts


def moderate_scales(op: Op) -> bool:
    """each input's scale must be less than 2^19 times the output's or, for int16, 2^14 times"""
    output = op.outputs[0]
    limit = 2**19 if output.itemsize == 1 else 2**14
    return not output.scale or all(tensor.scale < output.scale * limit for tensor in op.inputs)


def moderate_squares(op: Op) -> bool:
    """the square of each input's scale must be less than 2^12 times the output's scale"""
    output = op.outputs[0]
    return not output.scale or all(tensor.scale**2 < output.scale * 2**12 for tensor in op.inputs)


def quotient_shifts_fit(op: Op) -> bool:
    """LiteRT's last shift must stay within 32 bits for every input"""
    if not all_bytes_or_int16(op):
        return True
    divisor, bounds = op.inputs[1], np.iinfo(op.inputs[1].dtype)
    reached = divisor.values if divisor.constant else np.array([bounds.min, bounds.max])
    largest = int(np.abs(reached.astype(int) - divisor.zero_point).max())
    _, exponent = multiplier_words(op.inputs[0].scale / (divisor.scale * op.outputs[0].scale))
    return largest.bit_length() - 1 <= exponent <= 31 - bounds.bits


def moderate_product(op: Op) -> bool:
    """the product of the inputs' scales must be less than 2^30 times the output's scale"""
    a, b, output = (tensor.scale for tensor in op.inputs + op.outputs)
    return not output or a * b < output * LARGEST_GAIN


def slopes_broadcast(op: Op) -> bool:
    """the output must have the shape of the first input"""
    return op.outputs[0].shape == op.inputs[0].shape


def _binary(function: np.ufunc, attributes: type[Attributes] = Attributes, *checks: Check) -> Operator:
    def on_indices(op: Op) -> np.ndarray:
        return np.asarray(function(op.inputs[0].values, op.inputs[1].values))

    return Operator(broadcast_shape, attributes, inputs=(2,), checks=checks, on_indices=on_indices)


_ADDITION_CHECKS = (all_bytes_or_int16, known_activation, shifts_align, moderate_scales)

OPERATORS = {
    "ADD": _binary(np.add, AdditionAttributes, *_ADDITION_CHECKS),
    "SUB": _binary(np.subtract, AdditionAttributes, *_ADDITION_CHECKS),
    "MUL": _binary(np.multiply, Fused, all_bytes_or_int16, known_activation, moderate_product),
    "MAXIMUM": replace(_binary(np.maximum, Attributes, all_bytes_or_int16), quantization=SELECTS),
    "MINIMUM": replace(_binary(np.minimum, Attributes, all_bytes_or_int16), quantization=SELECTS),
    "PRELU": Operator(
        broadcast_shape, inputs=(2,), checks=(all_bytes, slopes_broadcast, moderate_gain, moderate_product)
    ),
    "DIV": Operator(
        broadcast_shape,
        Fused,
        inputs=(2,),
        checks=(all_bytes_or_int16, known_activation, quotient_shifts_fit),
        quantization=STAYS_FLOAT,
    ),
    "SQUARED_DIFFERENCE": Operator(broadcast_shape, inputs=(2,), checks=(all_int8, moderate_squares)),
    "POW": Operator(broadcast_shape, inputs=(2,), checks=(no_integer_form,)),
    "FLOOR_DIV": replace(_binary(np.floor_divide), folded_if=ON_KNOWN_INDICES),
    "FLOOR_MOD": replace(_binary(np.mod), folded_if=ON_KNOWN_INDICES),
}
