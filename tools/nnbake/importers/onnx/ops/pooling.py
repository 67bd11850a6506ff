"""Max and average pooling, on signals and images."""

from functools import partial, reduce

import numpy as np

from nnbake.importers.onnx.node import Importer, Node
from nnbake.importers.onnx.ops.arithmetic import number, times
from nnbake.importers.onnx.ops.reductions import reduced
from nnbake.importers.onnx.ops.windows import (
    FIRST_SPATIAL_AXIS,
    as_pair,
    is_same,
    sliding_axes,
    stated_margins,
    windowed_input,
)
from nnbake.importers.onnx.values import Value, View, image_layout
from nnbake.ir.ops.operator import require
from nnbake.ir.sliding import Axis


def _pool_axes(node: Node) -> list[Axis]:
    axes = sliding_axes(node, node.attributes["kernel_shape"])
    require(all(axis.reach == axis.taps for axis in axes), "a dilated window is not supported")
    require(all(axis.before < axis.taps for axis in axes), "its pads must be smaller than its window")
    return axes


def _pool(node: Node, kind: str, axes: list[Axis], pad_with: str, implicit: bool) -> Value:
    image, settings = windowed_input(node, axes, pad_with, implicit)
    pooled = node.emit(kind, image, size=as_pair([axis.taps for axis in axes]), **settings)
    return View.of(pooled, image_layout(len(node.input(0).shape)))


def _max_pool(node: Node) -> Value:
    """Repeating the edge changes no maximum. Unlike padding with minus infinity, it also suits a quantizer."""
    return _pool(node, "MAX_POOL_2D", _pool_axes(node), "edge", implicit=True)


def _average_pool(node: Node) -> Value:
    """TFLite's own margins count for nothing and a PAD's zeros count fully. A factor corrects for any other count."""
    axes = _pool_axes(node)
    inside = _cells_counted(axes, [(0, 0)] * len(axes))
    wanted = _cells_counted(axes, stated_margins(node, axes)) if node.attributes.get("count_include_pad") else inside
    implicit = is_same(axes) and np.array_equal(wanted, inside)
    pooled = _pool(node, "AVERAGE_POOL_2D", axes, "constant", implicit)
    return pooled if implicit else times(node, pooled, number(np.prod([axis.taps for axis in axes]) / wanted))


def _cells_counted(axes: list[Axis], margins: list[tuple[int, int]]) -> np.ndarray:
    """Return, for each window, how many of its cells lie in the input or in these margins."""
    counts = []
    for axis, (before, after) in zip(axes, margins, strict=True):
        starts = np.arange(axis.outputs) * axis.stride - axis.before
        counts.append(np.minimum(starts + axis.taps, axis.length + after) - np.maximum(starts, -before))
    return reduce(np.multiply.outer, counts)


def _global_pool(kind: str, node: Node) -> Value:
    x = node.input(0)
    return reduced(node, kind, x, range(FIRST_SPATIAL_AXIS, len(x.shape)))


IMPORTERS: dict[str, Importer] = {
    "MaxPool": _max_pool,
    "AveragePool": _average_pool,
    "GlobalAveragePool": partial(_global_pool, "MEAN"),
    "GlobalMaxPool": partial(_global_pool, "REDUCE_MAX"),
}
