"""Operators that join or repeat values."""

import math
from collections.abc import Sequence

import numpy as np

from nnbake.importers.onnx.node import Importer, Node
from nnbake.importers.onnx.ops.slices import as_rows, flat_positions, taken
from nnbake.importers.onnx.values import Constant, Layout, Value, View, with_rank
from nnbake.ir.ops.operator import require


def concatenated(node: Node, parts: Sequence[Value], axis: int) -> Value:
    parts = [part for part in parts if math.prod(part.shape)]
    views = [part for part in parts if isinstance(part, View)]
    if not views:
        return Constant(np.concatenate([part.array for part in parts if isinstance(part, Constant)], axis))
    if len(parts) == 1:
        return parts[0]
    require(len({len(part.shape) for part in parts}) == 1, "its inputs differ in their number of axes")
    layout = _growing(max(views, key=lambda view: (view.tensor.size, len(view.runs))), [axis])
    tensors = [node.tensor(part, layout) for part in parts]
    require(len({(x.dtype, x.quantization) for x in tensors}) == 1, "its inputs differ in type or scale")
    return View.of(node.emit("CONCATENATION", *tensors, axis=layout.index(axis)), layout)


def _growing(x: View, axes: Sequence[int]) -> Layout:
    """Return a layout for a result that is longer along these axes.

    One that a reshape has just added is stored after the axis before it, with which a later reshape may merge it.
    """
    layout = list(x.layout())
    for axis in axes:
        if x.shape[axis] == 1 and not x.known_layout:
            layout.remove(axis)
            earlier = [other for other in range(axis) if x.shape[other] > 1]
            layout.insert(layout.index(earlier[-1]) + 1 if earlier else min(axis, 1), axis)
    return tuple(layout)


def _tiled(node: Node, x: Value, repeats: Sequence[int]) -> Value:
    require(len(repeats) == len(x.shape) and min(repeats, default=1) > 0, "it needs a positive count for each axis")
    if math.prod(repeats) == 1:
        return x
    layout = _growing(node.view(x), [axis for axis, count in enumerate(repeats) if count > 1])
    counts = [1 if axis is None else repeats[axis] for axis in layout]
    return View.of(node.emit("TILE", node.tensor(x, layout), counts), layout)


def _expand(node: Node) -> Value:
    shape = np.broadcast_shapes(node.input(0).shape, tuple(node.setting("shape", 1)))
    x = with_rank(node.input(0), len(shape))
    return _tiled(node, x, [wanted // length for wanted, length in zip(shape, x.shape, strict=True)])


def _scatter_nd(node: Node) -> Value:
    """An assignment to constant positions picks each row either from the old ones or from the new."""
    require(node.attributes.get("reduction", "none") == "none", "a reduction is not supported")
    x = node.input(0)
    positions, axes = flat_positions(node, x)
    old, new = as_rows(x, axes), as_rows(node.input(2), positions.ndim)
    sources = np.arange(old.shape[0])
    sources[positions.ravel()] = old.shape[0] + np.arange(positions.size)
    return taken(node, concatenated(node, [old, new], 0), sources, 0).reshaped(x.shape)


IMPORTERS: dict[str, Importer] = {
    "Concat": lambda node: concatenated(node, [node.input(place) for place in range(len(node.inputs))], node.axis(0)),
    "Tile": lambda node: _tiled(node, node.input(0), node.setting("repeats", 1)),
    "Expand": _expand,
    "ScatterND": _scatter_nd,
}
