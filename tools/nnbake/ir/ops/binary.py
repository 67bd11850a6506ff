"""Operators on two tensors, element by element, with broadcasting."""

from dataclasses import dataclass, replace

import numpy as np

from nnbake.ir import Attributes, Fused, Op, Shape
from nnbake.ir.arithmetic.fixed_point import is_power_of_two
from nnbake.ir.ops.checks import (
    LARGEST_GAIN,
    all_bytes,
    all_bytes_or_int16,
    known_activation,
    moderate_gain,
    no_integer_form,
)
from nnbake.ir.ops.operator import ON_KNOWN_INDICES, Check, Operator
from nnbake.ir.ops.quantization import SELECTS


@dataclass(frozen=True, kw_only=True)
class AdditionAttributes(Fused):
    """ADD and SUB share these."""

    power_of_two_int16: bool = False  # where all int16 scales are powers of two, it rescales by shifts alone


def broadcast_shape(op: Op) -> list[Shape]:
    return [np.broadcast_shapes(*(tensor.shape for tensor in op.inputs))]


def general_int16_scales(op: Op) -> bool:
    """with pot_scale_int16, the three int16 scales must not all be powers of two"""
    shifts = all(t.dtype == "int16" and t.scale and is_power_of_two(t.scale) for t in op.inputs + op.outputs)
    return not (AdditionAttributes.of(op).power_of_two_int16 and shifts)


def moderate_scales(op: Op) -> bool:
    """each input's scale must be less than 2^30 times the output's"""
    output = op.outputs[0]
    return not output.scale or all(tensor.scale < output.scale * LARGEST_GAIN for tensor in op.inputs)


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


_ADDITION_CHECKS = (all_bytes_or_int16, known_activation, general_int16_scales, moderate_scales)

OPERATORS = {
    "ADD": _binary(np.add, AdditionAttributes, *_ADDITION_CHECKS),
    "SUB": _binary(np.subtract, AdditionAttributes, *_ADDITION_CHECKS),
    "MUL": _binary(np.multiply, Fused, all_bytes_or_int16, known_activation, moderate_product),
    "MAXIMUM": replace(_binary(np.maximum, Attributes, all_bytes_or_int16), quantization=SELECTS),
    "MINIMUM": replace(_binary(np.minimum, Attributes, all_bytes_or_int16), quantization=SELECTS),
    "PRELU": Operator(
        broadcast_shape, inputs=(2,), checks=(all_bytes, slopes_broadcast, moderate_gain, moderate_product)
    ),
    "DIV": Operator(broadcast_shape, Fused, inputs=(2,), checks=(no_integer_form,)),
    "SQUARED_DIFFERENCE": Operator(broadcast_shape, inputs=(2,), checks=(no_integer_form,)),
    "POW": Operator(broadcast_shape, inputs=(2,), checks=(no_integer_form,)),
    "FLOOR_DIV": replace(_binary(np.floor_divide), folded_if=ON_KNOWN_INDICES),
    "FLOOR_MOD": replace(_binary(np.mod), folded_if=ON_KNOWN_INDICES),
}
