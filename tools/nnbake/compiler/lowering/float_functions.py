"""The float32 operators that have no weights."""

from dataclasses import replace
from typing import Literal

from nnbake.compiler.lowering.reduction import extreme
from nnbake.compiler.lowering.registry import lowers
from nnbake.ir import Activation, Fused, Op
from nnbake.ir.float_problems import (
    FloatBilinear,
    FloatBinary,
    FloatCumulativeSum,
    FloatNormalisation,
    FloatPooling,
    FloatReduction,
    FloatUnary,
)
from nnbake.ir.ops import activations
from nnbake.ir.ops.activations import GeluAttributes, LeakyReluAttributes
from nnbake.ir.ops.reductions import CumulativeSumAttributes, reduced_axes
from nnbake.ir.ops.resize import float_neighbours
from nnbake.ir.ops.softmax import SoftmaxAttributes
from nnbake.ir.ops.windows import window_axes
from nnbake.ir.problems import Lowered

_BINARY = (
    "ADD",
    "SUB",
    "MUL",
    "DIV",
    "MAXIMUM",
    "MINIMUM",
    "PRELU",
    "SQUARED_DIFFERENCE",
    "POW",
    "FLOOR_DIV",
    "FLOOR_MOD",
)
_POOLS: dict[str, Literal["max", "average", "l2"]] = {
    "MAX_POOL_2D": "max",
    "AVERAGE_POOL_2D": "average",
    "L2_POOL_2D": "l2",
}
_TOTALS: dict[str, Literal["sum", "mean", "product"]] = {"SUM": "sum", "MEAN": "mean", "REDUCE_PROD": "product"}

lowers("REDUCE_MAX", "REDUCE_MIN", "ARG_MAX", "ARG_MIN", floats=True)(extreme)


@lowers(*activations.OPERATORS, floats=True)
def unary(op: Op) -> Lowered:
    function = "gelu_tanh" if op.kind == "GELU" and GeluAttributes.of(op).approximate else op.kind.lower()
    slope = LeakyReluAttributes.of(op).alpha if op.kind == "LEAKY_RELU" else 0
    return [FloatUnary(op.inputs[0], op.outputs[0], function, slope)]


@lowers(*_BINARY, floats=True)
def binary(op: Op) -> Lowered:
    activation = op.attributes.activation if isinstance(op.attributes, Fused) else Activation.NONE
    return [FloatBinary(op.inputs[0], op.outputs[0], op.inputs[1], op.kind.lower(), activation)]


@lowers("ADD_N", floats=True)
def add_all(op: Op) -> Lowered:
    output = op.outputs[0]
    totals = [op.inputs[0], *(replace(output, index=None) for _ in op.inputs[2:]), output]
    return [FloatBinary(*step, "add") for step in zip(totals, totals[1:], op.inputs[1:], strict=False)]


@lowers("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION", floats=True)
def normalisation(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    if op.kind == "SOFTMAX":
        return [FloatNormalisation(source, output, "softmax", SoftmaxAttributes.of(op).beta)]
    return [FloatNormalisation(source, output, "log_softmax" if op.kind == "LOG_SOFTMAX" else "l2")]


@lowers(*_POOLS, floats=True)
def pooling(op: Op) -> Lowered:
    y, x = window_axes(op)
    if y.is_single:  # a sequence can then run a band at a time
        y, x = x, y
    return [FloatPooling(op.inputs[0], op.outputs[0], y, x, _POOLS[op.kind], Fused.of(op).activation)]


@lowers(*_TOTALS, floats=True)
def total(op: Op) -> Lowered:
    return [FloatReduction(op.inputs[0], op.outputs[0], frozenset(reduced_axes(op)), _TOTALS[op.kind])]


@lowers("CUMSUM", floats=True)
def cumulative_sum(op: Op) -> Lowered:
    (axis,), attributes = reduced_axes(op), CumulativeSumAttributes.of(op)
    return [FloatCumulativeSum(op.inputs[0], op.outputs[0], axis, attributes.exclusive, attributes.reverse)]


@lowers("RESIZE_BILINEAR", floats=True)
def bilinear(op: Op) -> Lowered:
    return [FloatBilinear(op.inputs[0], op.outputs[0], float_neighbours(op, 1), float_neighbours(op, 2))]
