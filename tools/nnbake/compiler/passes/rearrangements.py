"""Removing copies that a neighbour's addressing can do for nothing."""

from collections import Counter
from dataclasses import replace

import numpy as np

from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.ops.reshapes import RESHAPES, reshaping
from nnbake.ir.origins import origins

_PERMUTATIONS = (*RESHAPES, "TRANSPOSE", "REVERSE_V2", "SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
_LONGEST_CHAIN = 8


def pad_after_reshaping(graph: Graph) -> None:
    """Conv1D pads, then adds an axis. In the other order, the padding can fold into the convolution."""
    producers, ops = graph.producers(), []
    for op in graph.ops:
        pad = producers.get(op.inputs[0]) if op.kind in RESHAPES else None
        if pad and pad.kind == "PAD" and _only_adds_axes(op) and pad.outputs[0].zero_point == op.outputs[0].zero_point:
            amounts = np.zeros((len(op.outputs[0].shape), 2), np.int32)
            long_after, long_before = np.array(op.outputs[0].shape) > 1, np.array(pad.outputs[0].shape) > 1
            amounts[long_after] = pad.inputs[1].values[long_before]
            shape = tuple((op.outputs[0].shape - amounts.sum(1)).tolist())
            source = replace(pad.inputs[0], shape=shape, data=None, variable=False, index=None)
            ops.append(reshaping(pad.inputs[0], source, op.layers))
            op = replace(pad, inputs=[source, Tensor("", amounts.shape, "int32", data=amounts)], outputs=op.outputs)
        ops.append(op)
    graph.ops = ops


def _only_adds_axes(op: Op) -> bool:
    before, after = ([length for length in tensor.shape if length > 1] for tensor in (op.inputs[0], op.outputs[0]))
    return before == after and len(op.outputs[0].shape) == 4


def absorb_permutations(graph: Graph) -> None:
    """Permutations that undo each other go, and a dense layer takes one into the order of its weights."""
    producers, uses, ops = graph.producers(), Counter(tensor for op in graph.ops for tensor in op.inputs), []
    for op in graph.ops:
        if op.kind in _PERMUTATIONS and op.kind not in RESHAPES:
            root, order = _traced(op.outputs[0], producers)
            if _is_identity(order):
                op = reshaping(root, op.outputs[0], op.layers)
        elif (
            op.kind == "FULLY_CONNECTED"
            and op.inputs[1].constant
            and uses[op.inputs[1]] == 1
            and op.inputs[0].size == op.inputs[1].shape[1]
        ):
            root, order = _traced(op.inputs[0], producers)
            if not _is_identity(order):
                source, weights = replace(op.inputs[0], index=None), op.inputs[1]
                ops.append(reshaping(root, source, op.layers))
                op.inputs[:2] = source, replace(weights, data=weights.values[:, np.argsort(order)])
        ops.append(op)
    graph.ops = ops


def _traced(tensor: Tensor, producers: dict[Tensor, Op]) -> tuple[Tensor, np.ndarray]:
    """Return the tensor that this one is a permutation of, and the position there of each element."""
    order = np.arange(tensor.size)
    for _ in range(_LONGEST_CHAIN):
        if tensor in producers and (op := producers[tensor]).kind in _PERMUTATIONS:
            tensor, order = op.inputs[0], origins(op)[0].ravel()[order]
    return tensor, order


def _is_identity(order: np.ndarray) -> bool:
    return np.array_equal(order, np.arange(order.size))
