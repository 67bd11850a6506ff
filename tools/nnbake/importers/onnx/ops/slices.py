"""Operators that take parts of a value."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from nnbake.importers.onnx.node import Importer, Node
from nnbake.importers.onnx.values import Constant, Value, View
from nnbake.ir import Tensor
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.ops.operator import INDEX_TYPES, require


def sliced(node: Node, x: Value, kept: Mapping[int, range]) -> Value:
    """Keep these positions along these axes."""
    if all(positions == range(x.shape[axis]) for axis, positions in kept.items()):
        return x
    if isinstance(x, Constant):
        return replace(x, array=x.array[np.ix_(*(kept.get(axis, range(n)) for axis, n in enumerate(x.shape)))])
    if not all(kept.values()):
        return Constant(np.empty([len(kept.get(axis, range(n))) for axis, n in enumerate(x.shape)], x.dtype))
    layout = x.layout()
    tensor = node.tensor(x, layout)
    ranges = [range(1) if axis is None else kept.get(axis, range(x.shape[axis])) for axis in layout]
    for place, along in enumerate(ranges):
        if along[0] > along[-1]:
            tensor, last = node.emit("REVERSE_V2", tensor, [place]), tensor.shape[place] - 1
            ranges[place] = range(last - along[0], last - along[-1] + 1, -along.step)
    starts, lengths = [along[0] for along in ranges], tuple(map(len, ranges))
    steps = [along.step if len(along) > 1 else 1 for along in ranges]
    if max(steps) > 1:
        tensor = node.emit("STRIDED_SLICE", tensor, starts, [along[-1] + 1 for along in ranges], steps)
    elif lengths != tensor.shape:
        tensor = node.emit("SLICE", tensor, starts, lengths)
    return View.of(tensor, layout)


def taken(node: Node, x: Value, positions: np.ndarray, axis: int) -> Value:
    """Take a vector of positions along an axis. Evenly spaced ones are a slice."""
    length = x.shape[axis]
    require(bool(((positions >= -length) & (positions < length)).all()), "its indices leave its input")
    wanted = (positions % length).tolist()
    step = wanted[1] - wanted[0] if len(wanted) > 1 else 1
    if step and wanted == list(evenly := range(wanted[0], wanted[0] + step * len(wanted), step)):
        return sliced(node, x, {axis: evenly})
    layout = node.view(x).layout()
    return View.of(node.emit("GATHER", node.tensor(x, layout), wanted, axis=layout.index(axis)), layout)


def _slice(node: Node) -> Value:
    x, starts, ends = node.input(0), node.setting("starts", 1), node.setting("ends", 2)
    axes = normalize_axis_tuple(node.setting("axes", 3) or range(len(starts)), len(x.shape))
    kept = {}
    for axis, start, end, step in zip(axes, starts, ends, node.setting("steps", 4) or [1] * len(axes), strict=True):
        length = x.shape[axis]
        kept[axis] = range(length)[max(start, -length) : end : step]  # Going backwards, ONNX starts at 0 at the least.
    return sliced(node, x, kept)


def _reverse_sequence(node: Node) -> Value:
    x, axis = node.input(0), node.attributes.get("time_axis", 0)
    whole = all(length == x.shape[axis] for length in node.setting("sequence lengths", 1))
    require(whole, "each sequence must have the input's full length")
    return sliced(node, x, {axis: range(x.shape[axis])[::-1]})


def _split(node: Node) -> list[Value | None]:
    x, axis = node.input(0), node.axis(0)
    length, count = x.shape[axis], len(node.used)
    each = ceil_div(length, count)
    sizes = node.setting("split", 1) or [each] * (count - 1) + [length - each * (count - 1)]
    require(sum(sizes) == length and min(sizes) >= 0, "its parts do not add up to its input")
    parts = zip(pairwise(accumulate(sizes, initial=0)), node.used, strict=True)
    return [sliced(node, x, {axis: range(*bounds)}) if used else None for bounds, used in parts]


def part_of_split(node: Node, position: int) -> Value:
    """Return one tensor of the sequence that this SplitToSequence node gives."""
    x, axis, sizes = node.input(0), node.axis(0), node.setting("split", 1)
    length = x.shape[axis]
    starts = accumulate(sizes[:-1], initial=0) if isinstance(sizes, list) else range(0, length, sizes or 1)
    part = sliced(node, x, {axis: range(*list(pairwise([*starts, length]))[position])})
    keeps_axis = sizes is not None or node.attributes.get("keepdims", 1)
    return part if keeps_axis else part.reshaped(x.shape[:axis] + x.shape[axis + 1 :])


def gathered(node: Node) -> Value:
    x, indices, axis = node.input(0), node.input(1), node.axis(0)
    require(indices.dtype in INDEX_TYPES, "its indices must be integers")
    if isinstance(indices, Constant):
        result = taken(node, x, indices.array.ravel(), axis)
    else:
        positions = _from_the_start(node, node.stored(indices, indices.shape or (1,)), x.shape[axis])
        result = View.of(node.emit("GATHER", node.stored(x), positions, axis=axis))
    return result.reshaped((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


def _from_the_start(node: Node, indices: Tensor, length: int) -> Tensor:
    """ONNX counts a negative index from the end, and LiteRT has none."""
    if indices.dtype != "int32":
        indices = node.emit("CAST", indices)
        indices.dtype = "int32"
    wrapped = node.emit("FLOOR_MOD", indices, length)
    wrapped.dtype = "int32"
    return wrapped


def flat_positions(node: Node, x: Value) -> tuple[np.ndarray, int]:
    """Return the rows that the node's indices name, with the leading axes that they cover flattened, and how many."""
    require(not node.attributes.get("batch_dims"), "batch_dims is not supported")
    indices = node.constant(1, "indices").array
    covered = x.shape[: indices.shape[-1]]
    coordinates = np.moveaxis(np.where(indices < 0, indices + covered, indices), -1, 0)
    return np.asarray(np.ravel_multi_index(tuple(coordinates), covered)), len(covered)


def as_rows(x: Value, axes: int) -> Value:
    return x.reshaped((math.prod(x.shape[:axes]), *x.shape[axes:]))


def _gather_nd(node: Node) -> Value:
    x = node.input(0)
    positions, axes = flat_positions(node, x)
    return taken(node, as_rows(x, axes), positions.ravel(), 0).reshaped(positions.shape + x.shape[axes:])


IMPORTERS: dict[str, Importer] = {
    "Slice": _slice,
    "ReverseSequence": _reverse_sequence,
    "Split": _split,
    "Gather": gathered,
    "GatherND": _gather_nd,
}
