"""Operators on two tensors, element by element, with broadcasting. With a constant scalar, each is a table."""

from collections.abc import Callable

from nnbake.ir import Activation, Fused, Op, Tensor
from nnbake.ir.arithmetic.fixed_point import activation_range, multiplier_words
from nnbake.kernels import Lowered
from nnbake.kernels.addition import addition
from nnbake.kernels.binary import Formula, binary
from nnbake.kernels.table import lookup, table_input
from nnbake.ops.registry import operator


@operator("ADD", "SUB")
def add(op: Op) -> Lowered:
    limits = activation_range(Fused.of(op).activation, op.outputs[0])
    return _lower(op, lambda a, b, output: addition(a, b, 1 if op.kind == "ADD" else -1, output, limits))


@operator("MUL")
def multiply(op: Op) -> Lowered:
    def formula(a: Tensor, b: Tensor, output: Tensor) -> Formula:
        multiplier, exponent = multiplier_words(a.scale * b.scale / output.scale)
        words = [a.zero_point, b.zero_point, multiplier, exponent, *_clamp(Fused.of(op).activation, output)]
        saturates = output.dtype == "int8" and words[-2] - words[-3] == 255
        return Formula("multiply", words, 23, -exponent if saturates and -23 < exponent < 0 else None, 8.5)

    return _lower(op, formula)


@operator("PRELU")
def prelu(op: Op) -> Lowered:
    def formula(x: Tensor, slopes: Tensor, output: Tensor) -> Formula:
        multipliers = (
            *multiplier_words(x.scale / output.scale),
            *multiplier_words(x.scale * slopes.scale / output.scale),
        )
        return Formula("prelu", [x.zero_point, slopes.zero_point, *multipliers, *_clamp(Activation.NONE, output)], 18)

    return _lower(op, formula)


@operator("MAXIMUM", "MINIMUM")
def extreme(op: Op) -> Lowered:
    """LiteRT compares the stored values, whatever their scales."""
    return _lower(op, lambda a, b, output: Formula("extreme", [-(op.kind == "MINIMUM")], 11))


def _lower(op: Op, formula: Callable[[Tensor, Tensor, Tensor], Formula]) -> Lowered:
    (a, b), output = op.inputs, op.outputs[0]
    if source := table_input(op):
        return lookup([op], source, output)
    return [binary([a, b], output, formula(a, b, output))]


def _clamp(activation: Activation, output: Tensor) -> list[int]:
    """The limits before the zero point is added, and the zero point."""
    return [*(limit - output.zero_point for limit in activation_range(activation, output)), output.zero_point]
