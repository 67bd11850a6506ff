"""Moving a TRANSPOSE that only reorders channels into the weights of the layer before it or after it.

A decoder that reshapes a dense layer's output to an image has one, and so do a pixel shuffle and a channel shuffle.
"""

from dataclasses import replace

import numpy as np

from nnbake.importers.onnx.tidy import become_reshape
from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.ops import UNARY
from nnbake.ir.ops.checks import data_input
from nnbake.ir.ops.weighted import bias_of
from nnbake.ir.origins import origins

_INDIFFERENT = ("RESHAPE", *UNARY)  # to the order of elements


def fold_transposes(graph: Graph) -> None:
    readers, writers = graph.consumers(), graph.producers()

    def is_private(tensor: Tensor) -> bool:
        return len(readers[tensor]) == 1 and tensor not in graph.outputs

    def before(op: Op) -> Op | None:
        earlier = writers.get(op.inputs[0]) if is_private(op.inputs[0]) else None
        return before(earlier) if earlier and earlier.kind in _INDIFFERENT else earlier

    def after(op: Op) -> Op | None:
        later = readers[op.outputs[0]][0] if is_private(op.outputs[0]) else None
        return after(later) if later and later.kind in _INDIFFERENT else later

    for op in graph.ops:
        if op.kind == "TRANSPOSE" and (_reorder_filters(before(op), op) or _reorder_columns(after(op), op)):
            become_reshape(op, op.inputs[0])


def _reorder_filters(layer: Op | None, transpose: Op) -> bool:
    if not layer or not _mixes_all_channels(layer):
        return False
    order = _channel_order(transpose, layer.outputs[0].shape[-1])
    if order is not None:
        constants = layer.inputs[1], bias_of(layer)
        layer.inputs = [_rows(tensor, order) if tensor in constants else tensor for tensor in layer.inputs]
    return order is not None


def _reorder_columns(layer: Op | None, transpose: Op) -> bool:
    if not layer or not _mixes_all_channels(layer):
        return False
    weights = layer.inputs[1]
    order = _channel_order(transpose, weights.shape[-1])
    if order is not None:
        layer.inputs[1] = replace(weights, data=weights.values.take(np.argsort(order), -1))
    return order is not None


def _mixes_all_channels(layer: Op) -> bool:
    dense = layer.kind in ("CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")
    return dense and layer.inputs[1].shape[-1] == data_input(layer).shape[-1]


def _channel_order(transpose: Op, channels: int) -> np.ndarray | None:
    """Return the source of each channel, if the operator reorders every vector of this length in the same way."""
    sources = origins(transpose)[0].reshape(-1, channels)
    within = sources - np.arange(0, sources.size, channels)[:, None]
    return within[0] if (within == within[0]).all() else None


def _rows(constant: Tensor, order: np.ndarray) -> Tensor:
    grid = constant.quantization
    if grid and len(grid.scales) > 1:
        grid = replace(grid, scales=tuple(grid.scales[row] for row in order))
    return replace(constant, data=constant.values[order], quantization=grid)
