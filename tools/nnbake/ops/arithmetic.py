"""Operators on two tensors, element by element, with broadcasting. With a constant scalar, each is a table."""

from collections.abc import Callable

from nnbake.ir import Op, Tensor
from nnbake.ir.arithmetic.fixed_point import activation_range, is_power_of_two, multiplier_words
from nnbake.kernels import Lowered
from nnbake.kernels.addition import addition
from nnbake.kernels.binary import Formula, binary
from nnbake.kernels.table import lookup, table_input
from nnbake.ops.checks import all_bytes, all_bytes_or_int16, known_activation
from nnbake.ops.registry import operator
from nnbake.tflite import Activation


def general_int16_scales(op: Op) -> bool:
    """with pot_scale_int16, the three int16 scales must not all be powers of two"""
    shifts = all(t.dtype == "int16" and t.scale and is_power_of_two(t.scale) for t in op.inputs + op.outputs)
    return not (op.options.potScaleInt16 and shifts)


def moderate_scales(op: Op) -> bool:
    """each input's scale, and their product, must be less than 2^30 times the output's"""
    a, b, output = (tensor.scale for tensor in op.inputs + op.outputs)
    return not output or max(a, b, a * b) < output * 2**30


def slopes_broadcast(op: Op) -> bool:
    """the output must have the shape of the first input"""
    return op.outputs[0].shape == op.inputs[0].shape


@operator("ADD", "SUB", checks=(all_bytes_or_int16, known_activation, general_int16_scales, moderate_scales))
def add(op: Op) -> Lowered:
    limits = activation_range(op.options.fusedActivationFunction, op.outputs[0])
    return _lower(op, lambda a, b, output: addition(a, b, 1 if op.kind == "ADD" else -1, output, limits))


@operator("MUL", checks=(all_bytes_or_int16, known_activation, moderate_scales))
def multiply(op: Op) -> Lowered:
    def formula(a: Tensor, b: Tensor, output: Tensor) -> Formula:
        multiplier, exponent = multiplier_words(a.scale * b.scale / output.scale)
        words = [a.zero_point, b.zero_point, multiplier, exponent, *_clamp(op.options.fusedActivationFunction, output)]
        saturates = output.dtype == "int8" and words[-2] - words[-3] == 255
        return Formula("multiply", words, 23, -exponent if saturates and -23 < exponent < 0 else None, 8.5)

    return _lower(op, formula)


@operator("PRELU", checks=(all_bytes, slopes_broadcast, moderate_scales))
def prelu(op: Op) -> Lowered:
    def formula(x: Tensor, slopes: Tensor, output: Tensor) -> Formula:
        multipliers = (
            *multiplier_words(x.scale / output.scale),
            *multiplier_words(x.scale * slopes.scale / output.scale),
        )
        return Formula("prelu", [x.zero_point, slopes.zero_point, *multipliers, *_clamp(Activation.NONE, output)], 18)

    return _lower(op, formula)


@operator("MAXIMUM", "MINIMUM", checks=(all_bytes_or_int16,))
def extreme(op: Op) -> Lowered:
    """LiteRT compares the stored values, whatever their scales."""
    return _lower(op, lambda a, b, output: Formula("extreme", [-(op.kind == "MINIMUM")], 11))


def _lower(op: Op, formula: Callable[[Tensor, Tensor, Tensor], Formula]) -> Lowered:
    (a, b), output = op.inputs, op.outputs[0]
    if source := table_input(op):
        return lookup([op], source, output)
    return [binary([a, b], output, formula(a, b, output))]


def _clamp(activation: int, output: Tensor) -> list[int]:
    """The limits before the zero point is added, and the zero point."""
    return [*(limit - output.zero_point for limit in activation_range(activation, output)), output.zero_point]
