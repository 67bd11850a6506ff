"""How the window of a convolution or a pool slides, in ONNX's terms and in TFLite's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nnbake.importers.onnx.node import Node
from nnbake.importers.onnx.ops.padding import padded
from nnbake.importers.onnx.values import Value, View, image_layout
from nnbake.ir import Tensor
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.ops.operator import require
from nnbake.ir.ops.windows import NO_MARGINS, Pair
from nnbake.ir.sliding import Axis

FIRST_SPATIAL_AXIS = 2


def unpadded_axes(node: Node, lengths: Sequence[int], taps: Sequence[int]) -> list[Axis]:
    """Return each spatial axis with its taps, stride and dilation. Its margins and outputs are left to settle."""
    image_layout(FIRST_SPATIAL_AXIS + len(lengths))
    strides, dilations = (node.attributes.get(name) or [1] * len(lengths) for name in ("strides", "dilations"))
    require(min(*taps, *strides, *dilations) > 0, "its strides, dilations and window must be positive")
    return [Axis(length, 0, *rest) for length, *rest in zip(lengths, taps, strides, dilations, strict=True)]


def stated_margins(node: Node, axes: Sequence[Axis]) -> list[Pair]:
    rule = node.attributes.get("auto_pad", "NOTSET")
    if rule.startswith("SAME"):
        return [same_margins(axis)[:: -1 if rule == "SAME_LOWER" else 1] for axis in axes]  # type: ignore[misc]
    amounts = node.attributes.get("pads") or [0] * 2 * len(axes)
    require(min(amounts) >= 0, "its pads must not be negative")
    return list(zip(amounts[: len(axes)], amounts[len(axes) :], strict=True))


def sliding_axes(node: Node, taps: Sequence[int]) -> list[Axis]:
    """Return how the node's window moves along each spatial axis of its first input."""
    axes = unpadded_axes(node, node.input(0).shape[FIRST_SPATIAL_AXIS:], taps)
    placed = []
    for axis, (before, after) in zip(axes, stated_margins(node, axes), strict=True):
        room = before + axis.length + after - axis.reach
        outputs = room // axis.stride + 1
        # With ceil_mode a last window may hang over the end, as long as it does not start in the margin.
        hangs_over = room % axis.stride and outputs * axis.stride < before + axis.length
        if hangs_over and node.attributes.get("ceil_mode") and node.attributes.get("auto_pad") != "VALID":
            outputs += 1
        require(outputs > 0, "its window is larger than its input")
        placed.append(replace(axis, outputs=outputs, before=before))
    return placed


def same_margins(axis: Axis) -> Pair:
    total = max(axis.span(ceil_div(axis.length, axis.stride)) - axis.length, 0)
    return total // 2, total - total // 2


def read_margins(axis: Axis) -> Pair:
    """Return the cells outside the input that some window covers."""
    return axis.before, max(axis.span(axis.outputs) - axis.before - axis.length, 0)


def is_same(axes: Sequence[Axis]) -> bool:
    """Say whether TFLite's SAME rule moves the window in this way."""
    return all(
        axis.outputs == ceil_div(axis.length, axis.stride) and axis.before == same_margins(axis)[0] for axis in axes
    )


def as_pair(values: Sequence[Any], for_one_row: Any = 1) -> tuple[Any, Any]:
    """Return the settings for the height and the width. A signal is an image of one row."""
    return (for_one_row, *values)[-2], values[-1]


def windowed_input(
    node: Node, axes: Sequence[Axis], pad_with: str = "constant", implicit: bool = True
) -> tuple[Tensor, dict[str, Any]]:
    """Return the image, and the operator's strides and margins. Margins that are not `implicit` become a PAD."""
    x: Value = node.input(0)
    margins = [read_margins(axis) for axis in axes]
    settings: dict[str, Any] = {"strides": as_pair([axis.stride for axis in axes]), "margins": NO_MARGINS}
    image = node.tensor(x, image_layout(len(x.shape)))
    if implicit and is_same(axes):
        return image, settings | {"margins": as_pair(margins, (0, 0))}
    spatial = dict(enumerate(as_pair(margins, (0, 0)), 1))
    return node.stored(padded(node, View.of(image), spatial, pad_with)), settings
