"""Conv and ConvTranspose, on signals and images."""

from dataclasses import replace

import numpy as np

from nnbake.importers.onnx.node import Importer, Node
from nnbake.importers.onnx.ops.arithmetic import number
from nnbake.importers.onnx.ops.slices import sliced
from nnbake.importers.onnx.ops.windows import (
    FIRST_SPATIAL_AXIS,
    as_pair,
    is_same,
    same_margins,
    sliding_axes,
    stated_margins,
    unpadded_axes,
    windowed_input,
)
from nnbake.importers.onnx.values import Constant, Value, View, image_layout
from nnbake.ir import Tensor
from nnbake.ir.ops.movement import check_size
from nnbake.ir.ops.operator import require
from nnbake.ir.ops.windows import NO_MARGINS
from nnbake.ir.sliding import Axis


def _bias(node: Node, filters: int) -> Tensor:
    return node.stored(node.constant(2, "bias") if node.optional(2) else number(np.zeros(filters)), (filters,))


def _convolution(node: Node) -> Value:
    x, weights, groups = node.input(0), node.constant(1, "weights"), node.attributes.get("group", 1)
    filters, depth, *taps = weights.shape
    require(x.shape[1] == groups * depth, f"its weights take {groups * depth} channels, and its input has {x.shape[1]}")
    axes, layout = sliding_axes(node, taps), image_layout(len(x.shape))
    image, settings = windowed_input(node, axes)
    depthwise = groups > 1 and depth == 1
    kernel = node.tensor(weights, (1, *layout[1:3], 0) if depthwise else layout)
    dilations = as_pair([axis.dilation for axis in axes])
    kind = "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D"
    return View.of(node.emit(kind, image, kernel, _bias(node, filters), dilations=dilations, **settings), layout)


def _transposed_convolution(node: Node) -> Value:
    """TFLite crops the result only as its SAME rule does. Any other cropping is a slice of the whole result."""
    x, weights = node.input(0), _plain_filters(node)
    filters, _, *taps = weights.shape
    axes, layout = _transposed_axes(node, taps), image_layout(len(x.shape))
    same = is_same(axes)
    lengths = [axis.length if same else max(axis.span(axis.outputs), axis.before + axis.length) for axis in axes]
    margins = as_pair([same_margins(axis) for axis in axes], (0, 0)) if same else NO_MARGINS
    operands = node.tensor(weights, layout), node.tensor(x, layout), _bias(node, filters)
    shape, strides = (x.shape[0], *as_pair(lengths), filters), as_pair([axis.stride for axis in axes])
    result = View.of(node.emit("TRANSPOSE_CONV", shape, *operands, strides=strides, margins=margins), layout)
    kept = [range(axis.before, axis.before + axis.length) for axis in axes]
    return result if same else sliced(node, result, dict(enumerate(kept, FIRST_SPATIAL_AXIS)))


def _plain_filters(node: Node) -> Constant:
    """Return (filters, channels, taps...), with zeros in place of the groups and dilation that TFLite lacks."""
    weights, groups = node.constant(1, "weights"), node.attributes.get("group", 1)
    channels, per_group, *taps = weights.shape
    axes = unpadded_axes(node, taps, taps)
    require(groups > 0 and channels % groups == 0, "its groups do not divide its channels")
    shape = (per_group * groups, channels, *(axis.reach for axis in axes))
    check_size(shape)
    spread, cells = np.zeros(shape, np.float32), [slice(None, None, axis.dilation) for axis in axes]
    for rows, columns, block in zip(*_blocks(shape[:2], groups), np.split(weights.array, groups), strict=True):
        spread[rows, columns, *cells] = block.swapaxes(0, 1)
    return replace(weights, array=spread)


def _blocks(lengths: tuple[int, ...], count: int) -> list[list[slice]]:
    """Cut each length into `count` equal parts."""
    return [[slice(part * n // count, (part + 1) * n // count) for part in range(count)] for n in lengths]


def _transposed_axes(node: Node, taps: list[int]) -> list[Axis]:
    """Return the axes of the convolution from the node's output to its input."""
    inputs = node.input(0).shape[FIRST_SPATIAL_AXIS:]
    axes = [replace(axis, outputs=axis.length, dilation=1) for axis in unpadded_axes(node, inputs, taps)]
    rule = node.attributes.get("auto_pad", "NOTSET")
    extras = node.attributes.get("output_padding") or [0] * len(axes)
    wanted = node.attributes.get("output_shape", [])[-len(axes) :]
    if rule.startswith("SAME") and not wanted:
        wanted = [axis.outputs * axis.stride for axis in axes]
    placed = []
    for place, (axis, extra, (before, after)) in enumerate(zip(axes, extras, stated_margins(node, axes), strict=True)):
        whole = axis.span(axis.outputs) + extra
        if wanted:
            cropped = max(whole - wanted[place], 0)
            before = cropped // 2 if rule == "SAME_UPPER" else cropped - cropped // 2
        length = wanted[place] if wanted else whole - before - after
        require(length > 0, "its pads leave no output")
        placed.append(replace(axis, length=length, before=before))
    return placed


IMPORTERS: dict[str, Importer] = {"Conv": _convolution, "ConvTranspose": _transposed_convolution}
