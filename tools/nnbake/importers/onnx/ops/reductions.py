"""Operators that reduce a value along some axes."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from nnbake.importers.onnx.node import Importer, Node
from nnbake.importers.onnx.ops.arithmetic import binary, number, plus
from nnbake.importers.onnx.ops.products import dense
from nnbake.importers.onnx.values import Value, View, unfolded
from nnbake.ir.ops.movement import check_size
from nnbake.ir.ops.operator import require

# The function on each element, the reduction, and the function on its result.
_REDUCTIONS = {
    "ReduceMean": (None, "MEAN", None),
    "ReduceSum": (None, "SUM", None),
    "ReduceMax": (None, "REDUCE_MAX", None),
    "ReduceMin": (None, "REDUCE_MIN", None),
    "ReduceL1": ("ABS", "SUM", None),
    "ReduceL2": ("SQUARE", "SUM", "SQRT"),
    "ReduceSumSquare": ("SQUARE", "SUM", None),
    "ReduceLogSum": (None, "SUM", "LOG"),
}


def reduced(node: Node, kind: str, x: Value, axes: Iterable[int]) -> Value:
    """Reduce the value as it is stored. The axes stay, with length 1."""
    axes = {axis for axis in axes if x.shape[axis] > 1}
    if not axes:
        return x
    factors = node.view(x).factors()
    owners = [axis for axis, parts in enumerate(factors) for _ in parts]
    source = node.view(unfolded(x, factors))
    layout = source.layout()
    places = [place for place, axis in enumerate(layout) if axis is not None and owners[axis] in axes]
    result = node.emit(kind, node.tensor(source, layout), places, keep_dims=True)
    return View.of(result, layout).reshaped([1 if axis in axes else length for axis, length in enumerate(x.shape)])


def _axes(node: Node) -> tuple[int, ...]:
    rank = len(node.input(0).shape)
    unstated = () if node.attributes.get("noop_with_empty_axes") else range(rank)
    return normalize_axis_tuple(node.setting("axes", 1) or tuple(unstated), rank, allow_duplicate=True)


def _with_kept_axes(node: Node, result: Value, axes: tuple[int, ...]) -> Value:
    if node.attributes.get("keepdims", 1):
        return result
    return result.reshaped([length for axis, length in enumerate(result.shape) if axis not in axes])


def _reduce(node: Node) -> Value:
    (before, kind, after), x, axes = _REDUCTIONS[node.kind], node.input(0), _axes(node)
    result = reduced(node, kind, node.elementwise(before, x) if before else x, axes)
    return _with_kept_axes(node, node.elementwise(after, result) if after else result, axes)


def _log_sum_exp(node: Node) -> Value:
    x, axes = node.input(0), _axes(node)
    largest = reduced(node, "REDUCE_MAX", x, axes)
    total = reduced(node, "SUM", node.elementwise("EXP", binary(node, "SUB", x, largest)), axes)
    return _with_kept_axes(node, plus(node, node.elementwise("LOG", total), largest), axes)


def _position(kind: str, node: Node) -> Value:
    require(not node.attributes.get("select_last_index"), "select_last_index is not supported")
    x, axis = node.view(node.input(0)), node.axis(0)
    layout = x.layout()
    place = layout.index(axis)
    positions = node.emit(kind, node.tensor(x, layout), place)
    positions.dtype = "int64"
    kept = node.stored(View.of(positions), (*positions.shape[:place], 1, *positions.shape[place:]))
    return _with_kept_axes(node, View.of(kept, layout), (axis,))


def _cumulative_sum(node: Node) -> Value:
    """The sums are a product with a triangle of ones."""
    x = node.input(0)
    (axis,) = normalize_axis_tuple(node.setting("axis", 1), len(x.shape))
    check_size([x.shape[axis]] * 2)
    triangle = np.tri(x.shape[axis], k=-1 if node.attributes.get("exclusive") else 0)
    return dense(node, x, number(triangle.T if node.attributes.get("reverse") else triangle), axis)


IMPORTERS: dict[str, Importer] = {
    **dict.fromkeys(_REDUCTIONS, _reduce),
    "ReduceLogSumExp": _log_sum_exp,
    "ArgMax": partial(_position, "ARG_MAX"),
    "ArgMin": partial(_position, "ARG_MIN"),
    "CumSum": _cumulative_sum,
}
