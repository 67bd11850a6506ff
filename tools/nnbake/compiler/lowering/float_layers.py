"""The float32 operators that sum products: convolutions, dense layers, matrix products, LSTM and SVDF."""

from dataclasses import replace

import numpy as np

from nnbake.compiler.filters import filters_of
from nnbake.compiler.lowering.convolution import pixel_axes, ungrouped
from nnbake.compiler.lowering.registry import lowers
from nnbake.ir import Activation, Fused, Op, Tensor
from nnbake.ir.float_problems import (
    FloatBinary,
    FloatConvolution,
    FloatLstm,
    FloatMatrixProduct,
    FloatMatrixVector,
    FloatSvdf,
    Weights,
)
from nnbake.ir.ops.lstm import BIASES, CELL, HIDDEN, LSTM, RECURRENT_WEIGHTS, WEIGHTS, LstmAttributes
from nnbake.ir.ops.matmul import MatMulAttributes, matrix_pairs
from nnbake.ir.ops.windows import window_axes
from nnbake.ir.problems import Gather, Lowered, Problem, View


def _scales(tensor: Tensor, rows: int) -> np.ndarray:
    """Weights that were widened from integers have kept their scales. NaN stands for none."""
    scales = tensor.quantization.scales if tensor.quantization else ()
    return np.broadcast_to(np.array(scales if len(scales) in (1, rows) else np.nan, np.float32), rows)


def _weights(matrix: np.ndarray, bias: Tensor | np.ndarray | None, scales: np.ndarray) -> Weights:
    """The scales count only if they give back every weight from an int8."""
    bias = bias.values if isinstance(bias, Tensor) else np.zeros(len(matrix)) if bias is None else bias
    plain = Weights(matrix.reshape(len(matrix), -1).astype(np.float32), bias.ravel().astype(np.float32))
    scaled = replace(plain, scales=np.ascontiguousarray(scales))
    with np.errstate(all="ignore"):
        return scaled if np.array_equal(scaled.encoded() * scales[:, None], plain.matrix) else plain


def _dense(source: Tensor, output: Tensor, weights: Weights, activation: Activation) -> Problem:
    vectors = output.size // len(weights.matrix)
    if vectors == 1:
        return FloatMatrixVector(source, output, weights, activation)
    return FloatConvolution(source, output, *pixel_axes(output, vectors), weights, activation)


def _temporary(like: Tensor, shape: tuple[int, ...]) -> Tensor:
    return Tensor(like.name, shape, "float32")


@lowers("CONV_2D", "DEPTHWISE_CONV_2D", floats=True)
def convolution(op: Op) -> Lowered:
    (y, rows), (x, columns) = (axis.cropped() for axis in window_axes(op))
    source, output, activation = op.inputs[0], op.outputs[0], Fused.of(op).activation
    filters, depthwise = filters_of(op)[:, rows, columns], op.kind == "DEPTHWISE_CONV_2D" and source.shape[3] > 1
    if not depthwise and filters.shape[3] < source.shape[3]:
        filters = ungrouped(filters, source.shape[3])
    if y.is_single:  # a sequence can then run a band at a time
        y, x, filters = x, y, filters.swapaxes(1, 2)
    weights = _weights(filters, op.optional(2), _scales(op.inputs[1], len(filters)))
    covers_input = all(axis.taps == axis.length == axis.width for axis in (y, x))
    if output.size == len(filters) and covers_input and not depthwise:
        return [FloatMatrixVector(source, output, weights, activation)]
    return [FloatConvolution(source, output, y, x, weights, activation, depthwise)]


@lowers("FULLY_CONNECTED", floats=True)
def dense(op: Op) -> Lowered:
    (source, matrix), bias, output, activation = op.inputs[:2], op.optional(2), op.outputs[0], Fused.of(op).activation
    units, depth = matrix.shape
    if matrix.constant and (not bias or bias.constant):
        return [_dense(source, output, _weights(matrix.values, bias, _scales(matrix, units)), activation)]
    vectors, sums = _temporary(source, (source.size // depth, depth)), _temporary(output, (source.size // depth, units))
    shaped, added = (
        _temporary(output, output.shape),
        bias or Tensor("zero", (), "float32", data=np.zeros((), np.float32)),
    )
    return [
        View(vectors, source),
        FloatMatrixProduct(vectors, sums, matrix, np.zeros((1, 2), int), transposed=True),
        View(shaped, sums),
        FloatBinary(shaped, output, added, "add", activation),
    ]


@lowers("BATCH_MATMUL", floats=True)
def matrix_product(op: Op) -> Lowered:
    (left, right), output, matmul = op.inputs, op.outputs[0], MatMulAttributes.of(op)
    items: list[Problem] = []
    if matmul.transpose_left:
        origins = np.arange(left.size, dtype=np.int32).reshape(left.shape).swapaxes(-1, -2)
        items.append(Gather(left, _temporary(left, origins.shape), origins, label="TRANSPOSE"))
        left = items[0].output
    if right.constant and right.size == right.shape[-1] * right.shape[-2]:
        matrix = right.values.reshape(right.shape[-2:])
        matrix = matrix if matmul.transpose_right else matrix.T
        return [*items, _dense(left, output, _weights(matrix, None, _scales(right, len(matrix))), Activation.NONE)]
    return [*items, FloatMatrixProduct(left, output, right, matrix_pairs(op), matmul.transpose_right)]


def _gates(matrices: list[Tensor], biases: list[Tensor] | None) -> Weights:
    """Each unit's four gates become neighbouring rows."""
    units = matrices[0].shape[0]
    matrix = np.stack([gate.values for gate in matrices], 1).reshape(4 * units, -1)
    bias = np.stack([gate.values for gate in biases], 1) if biases else None
    return _weights(matrix, bias, np.stack([_scales(gate, units) for gate in matrices], 1).ravel())


@lowers(LSTM, floats=True)
def lstm(op: Op) -> Lowered:
    """The products with the input do not depend on the state, so they are a dense layer over all steps."""
    source, hidden, attributes = op.inputs[0], op.inputs[HIDDEN], LstmAttributes.of(op)
    from_input = _gates(op.inputs[WEIGHTS], op.inputs[BIASES])
    gates = _temporary(op.outputs[0], (*source.shape[:2], len(from_input.matrix)))
    recurrence = FloatLstm(
        gates,
        op.outputs[0],
        hidden,
        op.inputs[CELL],
        from_hidden=_gates(op.inputs[RECURRENT_WEIGHTS], None),
        time_major=attributes.time_major,
        cell_clip=attributes.cell_clip,
        last_only=attributes.last_only,
    )
    return [_dense(source, gates, from_input, Activation.NONE), recurrence]


@lowers("SVDF", floats=True)
def svdf(op: Op) -> Lowered:
    (source, features, time, _, state), output, bias = op.inputs, op.outputs[0], op.optional(3)
    newest = _temporary(output, (source.shape[0], len(features.values)))
    weights = _weights(features.values, None, _scales(features, len(features.values)))
    offsets = bias.values.ravel() if bias else np.zeros(output.shape[-1], np.float32)
    return [
        _dense(source, newest, weights, Activation.NONE),
        FloatSvdf(newest, output, state, time.values, offsets, Fused.of(op).activation),
    ]
