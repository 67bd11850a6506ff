"""The geometry of a window that slides over an image: convolutions and pooling."""

from dataclasses import dataclass, replace

from nnbake.ir import Op
from nnbake.kernels.kernel import Rows, Window
from nnbake.tflite import Padding

CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
POOLS = ("MAX_POOL_2D", "AVERAGE_POOL_2D")
_LONGEST = 1 << 15


@dataclass(frozen=True)
class Axis:
    """Output i reads the inputs at i * stride - before + tap * dilation."""

    length: int
    outputs: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0

    @staticmethod
    def padded(length: int, taps: int, stride: int, dilation: int, padding: int) -> "Axis":
        reach = (taps - 1) * dilation + 1
        outputs = -(-length // stride) if padding == Padding.SAME else (length - reach) // stride + 1
        before = max((outputs - 1) * stride + reach - length, 0) // 2
        return Axis(length, outputs, taps, stride, dilation, before)

    @property
    def reach(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def span(self, outputs: int) -> int:
        """The inputs, padding included, under this many outputs."""
        return (outputs - 1) * self.stride + self.reach

    @property
    def width(self) -> int:
        return self.span(self.outputs)

    @property
    def used(self) -> int:
        """The real inputs that are read, from the first."""
        return max(min(self.length, self.width - self.before), 0)

    @property
    def is_single(self) -> bool:
        """The axis might as well not be there."""
        return self.length == self.width == 1

    @property
    def is_windowed(self) -> bool:
        """As the row axis, it makes the kernel take `above` and `present`."""
        return self.window != Window(self.outputs)

    @property
    def window(self) -> Window:
        return Window(self.length, self.reach, self.stride, self.before)

    @property
    def is_padded(self) -> bool:
        return self.used < self.width

    def cropped(self) -> tuple["Axis", slice]:
        """Without the outer taps that only ever see padding, and which taps those left are."""
        last_start = (self.outputs - 1) * self.stride - self.before
        first = min(max(-(last_start // self.dilation), 0), self.taps - 1)
        end = max(min((self.length - 1 + self.before) // self.dilation + 1, self.taps), first + 1)
        first = min(first, self.before // self.dilation)
        stride = self.stride if self.outputs > 1 else 1
        return replace(self, taps=end - first, stride=stride, before=self.before - first * self.dilation), slice(
            first, end
        )


@dataclass(frozen=True)
class Sliding:
    """What the passes put in place of the schema's options."""

    y: Axis
    x: Axis
    activation: int

    @staticmethod
    def of(op: Op) -> "Sliding":
        options, (_, height, width, _) = op.options, op.inputs[0].shape
        if op.kind in POOLS:
            taps, dilations = (options.filterHeight, options.filterWidth), (1, 1)
        else:
            taps = op.inputs[1].shape[1], op.inputs[1].shape[2]
            dilations = options.dilationHFactor, options.dilationWFactor
        y = Axis.padded(height, taps[0], options.strideH, dilations[0], options.padding)
        x = Axis.padded(width, taps[1], options.strideW, dilations[1], options.padding)
        return Sliding(y, x, options.fusedActivationFunction)


def sliding_fits(op: Op) -> bool:
    """input and output must be images of the shapes that the window, its strides and its padding imply"""
    source, output, sliding = op.inputs[0], op.outputs[0], Sliding.of(op)
    sound = all(
        min(a.taps, a.stride, a.dilation, a.outputs) > 0 and a.reach <= _LONGEST for a in (sliding.y, sliding.x)
    )
    return sound and source.size > 0 and output.shape[:3] == (source.shape[0], sliding.y.outputs, sliding.x.outputs)


def rows_of(y: Axis, batches: int) -> Rows:
    return Rows(y.outputs, (y.window,), batches)


def bands(rows: int, band: int) -> list[tuple[int, int]]:
    """The heights of the bands that cover `rows`, each with how often it occurs."""
    return [(height, times) for height, times in ((band, rows // band), (rows % band, 1)) if height and times]
