"""Rewrites that need the whole graph, after the last node is imported."""

import math
from collections.abc import Mapping

import numpy as np

from nnbake.importers.builder import floats
from nnbake.importers.folding import fold_into_earlier_layers
from nnbake.importers.recurrent import without_unread
from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.ops.joins import JoinAttributes
from nnbake.ir.ops.movement import JOINS, moved
from nnbake.ir.ops.reshapes import reshaping

_BROADCASTING = ("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM")
_MASKED = -1e4  # The softmax of a score that is this far below another is exactly 0.


def simplify(graph: Graph) -> None:
    writers = graph.producers()
    for op in graph.ops:
        _take_the_part_itself(op, writers)
        _broadcast_in_place_of_tiling(op, writers)
        _bound_mask(op, writers)
    drop_unread(graph)
    fold_into_earlier_layers(graph)


def drop_unread(graph: Graph) -> None:
    graph.ops = without_unread(graph.ops, graph.outputs)


def drop_needless_reshapes(graph: Graph) -> None:
    """Join each chain of reshapes into one, and drop a reshape that changes nothing unless it keeps two ends apart."""
    sources: dict[Tensor, Tensor] = {}  # of each reshape's output
    same: dict[Tensor, Tensor] = {}
    taken = set(graph.inputs)
    for op in graph.ops:
        op.inputs = [same.get(tensor, tensor) for tensor in op.inputs]
        if op.kind != "RESHAPE":
            continue
        output = op.outputs[0]
        source = op.inputs[0] = sources[output] = sources.get(op.inputs[0], op.inputs[0])
        is_output = output in graph.outputs
        if source.shape == output.shape and not source.constant and not (is_output and source in taken):
            same[output] = source
            if is_output:
                source.name = output.name
                taken.add(source)
    graph.outputs = [same.get(tensor, tensor) for tensor in graph.outputs]
    drop_unread(graph)


def share_constants(graph: Graph) -> None:
    """Store equal weights once. A layer that is called twice, or in a loop, was given a copy for each call."""
    first: dict[tuple[object, ...], Tensor] = {}
    for op in graph.ops:
        for place, tensor in enumerate(op.inputs):
            if tensor.constant and tensor.values.any():
                key = op.kind, place, tensor.shape, tensor.dtype, tensor.quantization, tensor.values.tobytes()
                op.inputs[place] = first.setdefault(key, tensor)


def become_reshape(op: Op, source: Tensor) -> None:
    reshape = reshaping(source, op.outputs[0], op.layers)
    op.kind, op.inputs, op.attributes = reshape.kind, reshape.inputs, reshape.attributes


def _take_the_part_itself(op: Op, writers: Mapping[Tensor, Op]) -> None:
    """A slice that undoes a join, as in taking a GRU's last step, need not wait for the other parts."""
    if op.kind != "SLICE":
        return
    source, size = op.inputs[0], op.outputs[0].size
    corner = op.inputs[1].values
    start, last = (np.ravel_multi_index(cell, source.shape) for cell in (corner, corner + op.outputs[0].shape - 1))
    if last - start + 1 != size:  # Its elements do not follow one another.
        return
    while (writer := writers.get(source)) and (writer.kind == "RESHAPE" or _joins_end_to_end(writer)):
        for source in moved(writer):
            if start < source.size:
                break
            start -= source.size
        if start + size > source.size:
            return
        if size == source.size:
            become_reshape(op, source)
            return


def _joins_end_to_end(op: Op) -> bool:
    return op.kind in JOINS and math.prod(op.outputs[0].shape[: JoinAttributes.of(op).axis]) == 1


def _broadcast_in_place_of_tiling(op: Op, writers: Mapping[Tensor, Op]) -> None:
    for place, tensor in enumerate(op.inputs if op.kind in _BROADCASTING else ()):
        tile = writers.get(tensor)
        if tile and tile.kind == "TILE" and op.inputs[1 - place].shape == tensor.shape:
            source = tile.inputs[0]
            if all(length in (1, tiled) for length, tiled in zip(source.shape, tensor.shape, strict=True)):
                op.inputs[place] = source


def _bound_mask(op: Op, writers: Mapping[Tensor, Op]) -> None:
    """An attention mask of minus infinity would leave the scores with no range that integers could hold."""
    addition = writers.get(op.inputs[0]) if op.kind == "SOFTMAX" else None
    if addition and addition.kind == "ADD" and (mask := addition.inputs[1]).constant:
        every_row_is_open = (mask.values.max(-1) == 0).all()
        if every_row_is_open and mask.values.min() < _MASKED:
            addition.inputs[1] = floats(mask.name, np.maximum(mask.values, _MASKED))
