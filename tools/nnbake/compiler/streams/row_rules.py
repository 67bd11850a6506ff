"""The operators whose output rows each depend on a few input rows alone, and how to ask one for only some rows."""

import math
from dataclasses import replace

import numpy as np

from nnbake.ir import Op, Tensor
from nnbake.ir.graph import ABSENT
from nnbake.ir.ops import activations, binary
from nnbake.ir.ops.convolution import CONVOLUTIONS
from nnbake.ir.ops.fusions import PooledExpansionAttributes
from nnbake.ir.ops.joins import JoinAttributes
from nnbake.ir.ops.pooling import POOLS
from nnbake.ir.ops.reshapes import RESHAPES
from nnbake.ir.ops.windows import Windowed, margins_of, window_axes
from nnbake.ir.sliding import Axis
from nnbake.ir.stream import row_axis, rows_in

_SLIDING = {*CONVOLUTIONS, *POOLS, "L2_POOL_2D", "pooled_expansion"}
_ELEMENT_WISE = {*activations.OPERATORS, *binary.OPERATORS, "QUANTIZE", "DEQUANTIZE", "CAST", "table"}
_ALONG_LAST_AXIS = {"SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION"}


def computed_inputs(op: Op) -> list[Tensor]:
    return [tensor for tensor in op.inputs if tensor is not ABSENT and not tensor.constant]


def along_rows(op: Op) -> Axis | None:
    """Return which rows of its computed inputs each row of the output reads, or None if that may be any of them."""
    sources = computed_inputs(op)
    if len(op.outputs) != 1 or not sources or not op.outputs[0].size:
        return None
    output, rows = op.outputs[0], rows_in(sources[0])
    if op.kind in _SLIDING:
        axis = row_axis(sources[0])
        slides = sources == op.inputs[:1] and axis in (1, 2) and row_axis(output) == axis
        return window_axes(_window_of(op))[axis - 1] if slides else None
    if op.kind in RESHAPES:  # A flat input often becomes a spectrogram, each of whose rows is a run of its own.
        run, remainder = divmod(rows, rows_in(output))
        return None if remainder else Axis(rows, rows_in(output), taps=run, stride=run)
    in_step = all(rows_in(tensor) == rows for tensor in (*sources, output))
    return Axis(rows, rows) if in_step and _keeps_rows_apart(op, sources, output) else None


def _keeps_rows_apart(op: Op, sources: list[Tensor], output: Tensor) -> bool:
    axis = row_axis(output)
    if op.kind in _ELEMENT_WISE:
        row = output.shape[axis + 1 :]
        constants = [tensor for tensor in op.inputs if tensor.constant]
        same_axis = all(len(tensor.shape) - row_axis(tensor) - 1 == len(row) for tensor in sources)
        return same_axis and all(math.prod(tensor.shape[: -len(row) or None]) == 1 for tensor in constants)
    if op.kind == "FULLY_CONNECTED":
        return sources == op.inputs[:1] and axis < len(output.shape) - 1 and _holds_whole_vectors(op)
    if op.kind == "CONCATENATION":
        return sources == op.inputs and JoinAttributes.of(op).axis % len(output.shape) > axis
    return op.kind in _ALONG_LAST_AXIS and axis < len(output.shape) - 1


def _holds_whole_vectors(dense: Op) -> bool:
    source, weights = dense.inputs[:2]
    return source.size // rows_in(source) % weights.shape[1] == 0


def _window_of(op: Op) -> Op:
    return PooledExpansionAttributes.of(op).pool if op.kind == "pooled_expansion" else op


def rows_read(axis: Axis, rows: range) -> range:
    """Return the real input rows under some output rows."""
    start = rows.start * axis.stride - axis.before
    return range(max(start, 0), min(start + axis.span(len(rows)), axis.length))


def some_rows(tensor: Tensor, rows: range) -> Tensor:
    """Return a tensor that stands for some rows of another, and knows where the interpreter has its values."""
    axis = row_axis(tensor)
    elements = np.arange(tensor.size, dtype=np.int32) if tensor.elements is None else tensor.elements
    taken = elements.reshape(rows_in(tensor), -1)[rows.start : rows.stop].ravel()
    return replace(tensor, shape=(*tensor.shape[:axis], len(rows), *tensor.shape[axis + 1 :]), elements=taken)


def distance_of_rows(tensor: Tensor, rows: int) -> int:
    """Return how many elements of the interpreter's tensor lie between a row of this one and that so many further."""
    position = rows * (tensor.size // rows_in(tensor))
    if tensor.elements is None:
        return position
    return int(tensor.elements[position] - tensor.elements[0]) if position < tensor.size else 0


def on_rows(op: Op, rows: range, sources: dict[Tensor, Tensor], output: Tensor) -> Op:
    """Return the operator that makes some rows of this one's output. `sources` hold the rows that those read."""
    macs = op.macs * len(rows) // rows_in(op.outputs[0])
    piece = replace(op, inputs=[sources.get(tensor, tensor) for tensor in op.inputs], outputs=[output], macs=macs)
    if op.kind not in _SLIDING:
        return piece
    window, which = _window_of(op), row_axis(op.inputs[0]) - 1
    axes = list(window_axes(window))
    axis, read = axes[which], rows_read(axes[which], rows)
    before = read.start - (rows.start * axis.stride - axis.before)
    axes[which] = replace(axis, length=len(read), outputs=len(rows), before=before)
    attributes = replace(Windowed.of(window), margins=margins_of(*axes))
    if window is op:
        return replace(piece, attributes=attributes)
    pool = replace(window, inputs=[some_rows(window.inputs[0], read)], outputs=[output], attributes=attributes)
    return replace(piece, attributes=replace(PooledExpansionAttributes.of(op), pool=pool))
