"""How a convolution's band of input lies in scratch, with its padding written out, and where its windows then are."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from nnbake.backends.portable.pairs import signed_zero_point
from nnbake.backends.portable.staging import IN_C, Staging
from nnbake.backends.portable.tiles import Runs
from nnbake.ir.arithmetic import ceil_div, round_up
from nnbake.ir.problems import Convolution

_DEEPEST_OVERLAPPED = 7  # channels
_WORD_CYCLES = 6.3
_OVERLAPPED_WORD_CYCLES = 5.5
_PADDING_WORD_CYCLES = 5
_PIXEL_CYCLES = 8
_ROW_CYCLES = 45
_CALL_CYCLES = 30


@dataclass(frozen=True)
class Widened:
    """Each operand is one input as int16, less the zero point."""

    conv: Convolution
    step: int = 1  # inputs from the start of one operand to that of the next
    by_pixel: bool = False  # pixels are copied one at a time, and each fills whole operands

    terms: ClassVar[int] = 1  # the inputs in an operand
    operand_bytes: ClassVar[int] = 2

    @cached_property
    def depth(self) -> int:
        """The number of inputs in a staged pixel."""
        return round_up(self.conv.depth, self.terms) if self.by_pixel else self.conv.depth

    @cached_property
    def pitch(self) -> int:
        """The number of operands in a staged row."""
        return ceil_div(self.conv.x.width * self.depth, self.step)

    @cached_property
    def pixel_step(self) -> int:
        """The distance in operands between the windows of neighbouring outputs."""
        return self.conv.x.stride * self.depth // self.step if self.conv.x.outputs > 1 else self.row_step

    @property
    def row_step(self) -> int:
        return self.conv.y.stride * self.pitch

    @cached_property
    def is_flat(self) -> bool:
        """The windows of a whole band are evenly spaced, so that a tile may run on from one row into the next."""
        return self.conv.x.outputs * self.pixel_step == self.row_step

    @cached_property
    def runs(self) -> Runs:
        y, x = self.conv.y, self.conv.x
        rows = [tap * y.dilation * self.pitch for tap in range(y.taps)]
        if x.dilation > 1:
            columns = [tap * x.dilation * self.depth // self.terms for tap in range(x.taps)]
            return Runs(tuple(row + column for row in rows for column in columns), self.depth // self.terms, 1)
        if y.dilation == 1 and x.taps * self.depth == self.terms * self.pitch:  # the window's rows follow on
            return Runs((0,), y.taps * self.pitch, 1)
        return Runs(tuple(rows), ceil_div(x.taps * self.depth, self.terms), self.terms // self.step)

    @property
    def padding(self) -> int:
        """The staged value of the zero point, with which the padding is filled."""
        return 0

    @cached_property
    def copying(self) -> Staging:
        return Staging.of(self.conv.source, self.conv.x, self.depth, self.pitch)

    def operands(self, rows: int) -> int:
        return rows * self.pitch + self.copying.before

    def cycles(self, rows: int) -> float:
        return self.copying.cycles(rows, IN_C)


@dataclass(frozen=True)
class Paired(Widened):
    """Each operand is a word of two inputs, as in pairs.py, so each window has to start at the start of a word.

    With an odd number of channels, there are three ways to get that: the stride is even, or a word starts at every
    input, or a spare input follows each pixel.
    """

    terms: ClassVar[int] = 2
    operand_bytes: ClassVar[int] = 4

    @staticmethod
    def of(conv: Convolution) -> "Paired":
        x, depth = conv.x, conv.depth
        if conv.source_pitch > depth or (depth % 2 and (x.dilation > 1 or x.taps == 1)):
            return Paired(conv, step=2, by_pixel=True)
        if depth % 2 == 0 or x.stride % 2 == 0 or x.outputs == 1:
            return Paired(conv, step=2)
        return Paired(conv, step=1) if depth <= _DEEPEST_OVERLAPPED else Paired(conv, step=2, by_pixel=True)

    @property
    def padding(self) -> int:
        return signed_zero_point(self.conv.source)

    @cached_property
    def is_dense(self) -> bool:
        """Rows follow on without gaps, both in the input and in scratch."""
        x = self.conv.x
        return not self.by_pixel and x.length == x.used == x.width and 2 * self.pitch == x.length * self.depth

    def operands(self, rows: int) -> int:
        return rows * self.pitch

    def cycles(self, rows: int) -> float:
        used = self.conv.x.used * self.depth / self.step
        row = used * (_WORD_CYCLES if self.step == 2 else _OVERLAPPED_WORD_CYCLES)
        if not self.is_dense:
            row += (self.pitch - used) * _PADDING_WORD_CYCLES + (0 if self.by_pixel else _ROW_CYCLES)
        if self.by_pixel:
            row += self.conv.x.used * (_PIXEL_CYCLES if self.depth <= 8 else _ROW_CYCLES)
        return rows * row + _CALL_CYCLES
