"""The geometry of a window that slides over an image: convolutions and pooling."""

from dataclasses import dataclass, replace

from nnbake.ir.arithmetic import ceil_div


@dataclass(frozen=True)
class Axis:
    """Output i reads the inputs at i * stride - before + tap * dilation."""

    length: int
    outputs: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0

    @property
    def reach(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def span(self, outputs: int) -> int:
        """Count the inputs, padding included, under this many outputs."""
        return (outputs - 1) * self.stride + self.reach

    @property
    def width(self) -> int:
        return self.span(self.outputs)

    @property
    def used(self) -> int:
        """This many real inputs are read, from the first."""
        return max(min(self.length, self.width - self.before), 0)

    @property
    def after(self) -> int:
        """So much padding follows them."""
        return self.width - self.before - self.used

    @property
    def is_single(self) -> bool:
        """The axis might as well not be there."""
        return self.length == self.width == 1

    @property
    def is_padded(self) -> bool:
        return self.used < self.width

    def cropped(self) -> tuple["Axis", slice]:
        """Return the axis without the outer taps that only ever see padding, and which taps are left."""
        last_start = (self.outputs - 1) * self.stride - self.before
        first = min(max(ceil_div(-last_start, self.dilation), 0), self.taps - 1)
        end = max(min((self.length - 1 + self.before) // self.dilation + 1, self.taps), first + 1)
        first = min(first, self.before // self.dilation)
        stride = self.stride if self.outputs > 1 else 1
        before = self.before - first * self.dilation
        return replace(self, taps=end - first, stride=stride, before=before), slice(first, end)
