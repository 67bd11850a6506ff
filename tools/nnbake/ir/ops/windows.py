"""What convolutions and pools share: a window that slides over an image of (batch, height, width, channels)."""

from dataclasses import dataclass, replace
from enum import Enum

from nnbake.ir import Fused, Op, Shape
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.ops.operator import require
from nnbake.ir.sliding import Axis

Pair = tuple[int, int]  # for the height and the width
Margins = tuple[Pair, Pair]  # (top, bottom) and (left, right)

NO_MARGINS = (0, 0), (0, 0)
_LONGEST = 1 << 15


class Padding(Enum):
    """Model files give one of these rules in place of margins."""

    VALID = "valid"  # no margins
    SAME = "same"  # just enough for one output for each stride, with any odd cell at the end


@dataclass(frozen=True, kw_only=True)
class Windowed(Fused):
    strides: Pair = (1, 1)
    dilations: Pair = (1, 1)
    margins: Margins = NO_MARGINS  # the cells of padding; a negative bottom or right margin leaves inputs unread

    def taps(self, op: Op) -> Shape:
        """Return the window's height and width, before dilation."""
        return spatial(op.inputs[1].shape)

    def image(self, op: Op) -> Shape:
        """Return the shape of the tensor that the window slides over."""
        return op.inputs[0].shape


def spatial(shape: Shape) -> Shape:
    """Return the height and width. After an unsupported operator, a file may not even state a tensor's rank."""
    return shape[1:3] if len(shape) == 4 else (1, 1)


def window_axes(op: Op) -> tuple[Axis, Axis]:
    """Return how the window moves down and across the image."""
    window = Windowed.of(op)
    settings = spatial(window.image(op)), window.taps(op), window.strides, window.dilations, window.margins
    y, x = (_axis(*along) for along in zip(*settings, strict=True))
    return y, x


def _axis(length: int, taps: int, stride: int, dilation: int, margins: Pair) -> Axis:
    require(min(taps, stride, dilation) > 0, "its strides, dilations and window must be positive")
    require(max(taps, stride, dilation) < _LONGEST, f"its strides, dilations and window must be below {_LONGEST}")
    axis = Axis(length, 0, taps, stride, dilation, before=margins[0])
    return replace(axis, outputs=(length + sum(margins) - axis.reach) // stride + 1)


def margins_of(y: Axis, x: Axis) -> Margins:
    """Return the margins under which a window moves as these axes say."""
    return (y.before, y.width - y.before - y.length), (x.before, x.width - x.before - x.length)


def margins_for(op: Op, padding: Padding) -> Margins:
    """Return the margins that a rule gives at the present shapes."""
    if padding is Padding.VALID:
        return NO_MARGINS

    def same(axis: Axis) -> Pair:
        total = max(axis.span(ceil_div(axis.length, axis.stride)) - axis.length, 0)
        return total // 2, total - total // 2

    y, x = window_axes(op)
    return same(y), same(x)


def apply_padding(op: Op, padding: Padding) -> None:
    op.attributes = replace(Windowed.of(op), margins=margins_for(op, padding))


def window_positions(op: Op) -> Shape:
    """Return the batch size, and the numbers of places that the window takes down and across the image."""
    y, x = window_axes(op)
    require(y.outputs > 0 and x.outputs > 0, "its window is larger than its input")
    return Windowed.of(op).image(op)[0], y.outputs, x.outputs


def short_window(op: Op) -> bool:
    """the dilated window must span at most 32768 cells each way"""
    return all(axis.reach <= _LONGEST for axis in window_axes(op))
