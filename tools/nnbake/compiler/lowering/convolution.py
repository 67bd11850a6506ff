"""Convolutions, dense layers and pooling."""

import math

import numpy as np

from nnbake.compiler.filters import filters_of, rescale_of, tame_constants
from nnbake.compiler.lowering.registry import lowers
from nnbake.ir import Fused, Op, Tensor
from nnbake.ir.arithmetic.fixed_point import activation_range
from nnbake.ir.arithmetic.rescale import Rescale
from nnbake.ir.ops.fusions import PooledExpansionAttributes
from nnbake.ir.ops.windows import window_axes
from nnbake.ir.problems import Convolution, Depthwise, Expansion, Lowered, MatrixVector, Pooling, Problem, row_count
from nnbake.ir.sliding import Axis


@lowers("CONV_2D", "DEPTHWISE_CONV_2D")
def convolution(op: Op) -> Lowered:
    (y, rows), (x, columns) = (axis.cropped() for axis in window_axes(op))
    filters, rescale = tame_constants(filters_of(op)[:, rows, columns], rescale_of(op, Fused.of(op).activation))
    # From one channel, the two operators are the same thing, and the number of filters decides.
    is_depthwise = len(filters) <= 2 if op.inputs[0].shape[3] == 1 else op.kind == "DEPTHWISE_CONV_2D"
    return [_depthwise(op, filters, rescale, y, x) if is_depthwise else _full(op, filters, rescale, y, x)]


def _depthwise(op: Op, filters: np.ndarray, rescale: Rescale, y: Axis, x: Axis) -> Problem:
    if x.is_single:  # kernels share their loads between taps along a row
        y, x, filters = x, y, filters.swapaxes(1, 2)
    return Depthwise(op.inputs[0], op.outputs[0], y, x, filters[..., 0], rescale)


def _full(op: Op, filters: np.ndarray, rescale: Rescale, y: Axis, x: Axis) -> Problem:
    source, output = op.inputs[0], op.outputs[0]
    if filters.shape[3] < source.shape[3]:
        filters = ungrouped(filters, source.shape[3])
    if output.size == len(filters) and all(axis.taps == axis.length == axis.width for axis in (y, x)):
        return MatrixVector(source, output, filters.reshape(len(filters), -1), rescale)
    if y.is_single:  # a sequence can then run a band at a time
        y, x, filters = x, y, filters.swapaxes(1, 2)
    return Convolution(source, output, y, x, filters, rescale)


def ungrouped(filters: np.ndarray, depth: int) -> np.ndarray:
    """A grouped convolution's filters get zeros for the channels of the other groups."""
    groups = depth // filters.shape[3]
    group_of_filter = np.arange(len(filters)) // (len(filters) // groups)
    group_of_channel = np.arange(depth) // filters.shape[3]
    own = group_of_filter[:, None] == group_of_channel
    return np.where(own[:, None, None, :], np.tile(filters, groups), 0)


@lowers("FULLY_CONNECTED")
def dense(op: Op) -> Lowered:
    return [dense_problem(op.inputs[0], op.outputs[0], op.inputs[1].values, rescale_of(op, Fused.of(op).activation))]


def dense_problem(source: Tensor, output: Tensor, matrix: np.ndarray, rescale: Rescale) -> Problem:
    matrix, rescale = tame_constants(matrix, rescale)
    vectors = output.size // len(matrix)
    if vectors == 1:
        return MatrixVector(source, output, matrix, rescale)
    return Convolution(source, output, *pixel_axes(output, vectors), matrix[:, None, None, :], rescale)


def pixel_axes(output: Tensor, vectors: int) -> tuple[Axis, Axis]:
    """A dense layer's vectors are the pixels of an image, whose rows are those of the output."""
    rows = math.gcd(row_count(output), vectors)
    return Axis(rows, rows), Axis(vectors // rows, vectors // rows)


@lowers("MAX_POOL_2D", "AVERAGE_POOL_2D")
def pooling(op: Op) -> Lowered:
    (y, x), output = window_axes(op), op.outputs[0]
    if y.is_single:  # a sequence can then run a band at a time
        y, x = x, y
    limits = activation_range(Fused.of(op).activation, output)
    return [Pooling(op.inputs[0], output, y, x, op.kind == "AVERAGE_POOL_2D", limits)]


@lowers("pooled_expansion")
def pooled_expansion(op: Op) -> Lowered:
    fused = PooledExpansionAttributes.of(op)
    conv, pool = fused.convolution, fused.pool
    weights, rescale = conv.inputs[1].values.ravel(), rescale_of(conv, Fused.of(conv).activation)
    (y, x), label = window_axes(pool), f"{conv.kind}+{pool.kind}"
    return [Expansion(op.inputs[0], op.outputs[0], y, x, weights, rescale, label=label)]
