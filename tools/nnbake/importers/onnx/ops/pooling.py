"""Max and average pooling, on signals, images and volumes."""

from collections.abc import Callable
from dataclasses import replace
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
    if all(axis.taps == axis.stride == 1 and axis.outputs == axis.length for axis in axes):
        return node.input(0)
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


def _in_any_rank(pool: Callable[[Node], Value], node: Node) -> Value:
    """A volume is pooled along its depth, and then as images. PyTorch's LocalResponseNorm pools one."""
    x = node.input(0)
    if len(x.shape) != 5:
        return pool(node)
    batch, channels, depth, height, width = x.shape
    columns = x.reshaped((batch, channels, depth, height * width))
    # Each list has an entry for each of the three axes, and that of the pads has two such rows.
    lists = {name: np.reshape(values, (-1, 3)) for name, values in node.attributes.items() if isinstance(values, list)}
    deep = {name: np.insert(rows[:, :1], 1, 0 if name == "pads" else 1, axis=1) for name, rows in lists.items()}

    def along(image: Value, settings: dict[str, np.ndarray]) -> Value:
        attributes = node.attributes | {name: rows.ravel().tolist() for name, rows in settings.items()}
        return pool(replace(node, inputs=[image], attributes=attributes))

    thinned = along(columns, deep)
    depth = thinned.shape[2]
    images = thinned.reshaped((batch, channels * depth, height, width))
    pooled = along(images, {name: rows[:, 1:] for name, rows in lists.items()})
    return pooled.reshaped((batch, channels, depth, *pooled.shape[2:]))


def _global_pool(kind: str, node: Node) -> Value:
    x = node.input(0)
    return reduced(node, kind, x, range(FIRST_SPATIAL_AXIS, len(x.shape)))


IMPORTERS: dict[str, Importer] = {
    "MaxPool": partial(_in_any_rank, _max_pool),
    "AveragePool": partial(_in_any_rank, _average_pool),
    "GlobalAveragePool": partial(_global_pool, "MEAN"),
    "GlobalMaxPool": partial(_global_pool, "REDUCE_MAX"),
}
