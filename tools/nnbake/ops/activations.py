"""Functions of one element. On bytes each is a table; on int16, LiteRT's own integer formulas."""

import math
from functools import cache

import numpy as np

from nnbake.ir import Activation, Op, Quantization, Tensor
from nnbake.ir.arithmetic.fixed_point import activation_range, is_power_of_two
from nnbake.ir.ops.activations import LeakyReluAttributes
from nnbake.ir.ops.fusions import TableAttributes
from nnbake.kernels import Code, Kernel, Lowered, elementwise
from nnbake.kernels.kernel import row_count
from nnbake.kernels.requantize import requantize
from nnbake.kernels.table import evaluate, lookup
from nnbake.ops.registry import operator

_CLAMPS = {"RELU": Activation.RELU, "RELU6": Activation.RELU6, "LEAKY_RELU": Activation.NONE}


@operator("ABS", "ELU", "EXP", "GELU", "HARD_SWISH", "RELU_0_TO_1", "RELU_N1_TO_1")
def tabulated(op: Op) -> Lowered:
    return lookup([op], op.inputs[0], op.outputs[0])


@operator("table")
def chain(op: Op) -> Lowered:
    items = lookup(list(TableAttributes.of(op).ops), op.inputs[0], op.outputs[0])
    for item in items:
        if isinstance(item, Kernel):
            item.label = "+".join(member.kind for member in TableAttributes.of(op).ops)
    return items


@operator(*_CLAMPS)
def rectifier(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    if source.itemsize == 1:
        return tabulated(op)
    slope = LeakyReluAttributes.of(op).alpha if op.kind == "LEAKY_RELU" else 1
    above, below = source.scale / output.scale, source.scale * slope / output.scale
    return [requantize(source, output, above, below, activation_range(_CLAMPS[op.kind], output))]


@operator("LOGISTIC", "TANH")
def sigmoid(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    if source.itemsize == 1:
        return tabulated(op)
    multiplier, shift = _to_table_steps(source.scale, (0, 1) if op.kind == "TANH" else (0,))
    scalars = {"width": output.size // row_count(output), "multiplier": multiplier, "shift": shift}
    code = Code("kernels/sigmoid16.c.j2", {"tanh": op.kind == "TANH"}, {"knots": _sigmoid_knots()}, scalars)
    return [elementwise([source], output, code, 30, code_bytes=130)]


def _to_table_steps(scale: float, exact_shifts: tuple[int, ...]) -> tuple[int, int]:
    """The multiplier and right shift that bring an int16 to units of 1 / (3 * 4096)."""
    power = 12 + round(math.log2(scale))
    if is_power_of_two(scale) and power in exact_shifts:
        return 3 << power, 0
    multiplier, shift = scale * 4096 * 3, 0
    while multiplier <= 32767 / 2 and shift <= 30:
        multiplier, shift = multiplier * 2, shift + 1
    return int(multiplier), shift


@cache
def _sigmoid_knots() -> np.ndarray:
    """LiteRT's 256 values near 65536 * sigmoid(i / 24), read off its TANH where it does not interpolate."""
    source = Tensor("", (), "int16", Quantization.of(2.00001 / (3 * 4096)))
    tanh = Op("TANH", [source], [Tensor("", (), "int16", Quantization.of(2**-15))])
    return evaluate([tanh], np.arange(256, dtype=np.int16) * 128).astype(np.uint16) + 32768
