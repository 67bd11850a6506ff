"""Functions of one element. On bytes each is a table, and on int16 it follows LiteRT's own integer formulas."""

import math
from functools import cache

import numpy as np

from nnbake.compiler.lowering.registry import lowers
from nnbake.compiler.tables import evaluate, lookup
from nnbake.ir import Activation, Op, Quantization, Tensor
from nnbake.ir.arithmetic.fixed_point import activation_range, is_power_of_two
from nnbake.ir.ops.activations import ROOTS, LeakyReluAttributes
from nnbake.ir.ops.fusions import TableAttributes
from nnbake.ir.problems import Curve16, Dequantize, Lowered, Quantize, Requantize, Sigmoid16

_CLAMPS = {"RELU": Activation.RELU, "RELU6": Activation.RELU6, "LEAKY_RELU": Activation.NONE}


@lowers("ELU", "HARD_SWISH", "NEG", "RELU_0_TO_1", "RELU_N1_TO_1", "SQRT")
def tabulated(op: Op) -> Lowered:
    return lookup([op], op.inputs[0], op.outputs[0])


@lowers("table")
def chain(op: Op) -> Lowered:
    return lookup(list(TableAttributes.of(op).ops), op.inputs[0], op.outputs[0])


@lowers(*_CLAMPS)
def rectifier(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    if source.itemsize == 1:
        return tabulated(op)
    slope = LeakyReluAttributes.of(op).alpha if op.kind == "LEAKY_RELU" else 1
    above, below = source.scale / output.scale, source.scale * slope / output.scale
    return [Requantize(source, output, above, below, activation_range(_CLAMPS[op.kind], output))]


@lowers("ABS")
def magnitude(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    if source.itemsize == 1:
        return tabulated(op)
    ratio = source.scale / output.scale
    return [Requantize(source, output, ratio, -ratio, activation_range(Activation.NONE, output))]


@lowers("EXP", "GELU", "LOG", "RSQRT")
def curve(op: Op) -> Lowered:
    """On int16, LiteRT interpolates between knots, which its own results give away."""
    source, output = op.inputs[0], op.outputs[0]
    if source.itemsize == 1:
        return tabulated(op)
    results = evaluate([op], np.arange(-(1 << 15), 1 << 15).astype(np.int16)).astype(np.int64).reshape(-1, 128)
    # No input lands on the last knot, so it is one that explains the results just before it.
    rises = results[-1, -1] - results[-1, 0] + np.arange(-260, 261)
    misses = ((rises[:, None] * np.arange(128) + 64 >> 7) != results[-1] - results[-1, 0]).sum(1)
    knots = np.append(results[:, 0], results[-1, 0] + rises[misses.argmin()]).astype(np.int16)
    return [Curve16(source, output, knots, 0 if op.kind in ROOTS else -(1 << 15))]


@lowers("QUANTIZE")
def quantize(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    if source.itemsize == output.itemsize == 1:
        return tabulated(op)
    if source.dtype == "float32":
        return [Quantize(source, output)]
    ratio, bounds = source.scale / output.scale, np.iinfo(output.dtype)
    return [Requantize(source, output, ratio, ratio, (bounds.min, bounds.max))]


@lowers("DEQUANTIZE")
def dequantize(op: Op) -> Lowered:
    return [Dequantize(op.inputs[0], op.outputs[0])]


@lowers("LOGISTIC", "TANH")
def sigmoid(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    if source.itemsize == 1:
        return tabulated(op)
    multiplier, shift = _to_table_steps(source.scale, (0, 1) if op.kind == "TANH" else (0,))
    return [Sigmoid16(source, output, op.kind == "TANH", _sigmoid_knots(), multiplier, shift)]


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
