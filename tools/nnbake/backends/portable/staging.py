"""Copying a band of input into scratch as int16, less its zero point and with its padding written out.

The loops that follow then need no border cases, and the output is free to overwrite the input.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from nnbake.ir import Tensor
from nnbake.ir.arithmetic import round_up
from nnbake.ir.problems import pitch_of
from nnbake.ir.sliding import Axis

_CALL_CYCLES = 35


class StagingCost(NamedTuple):
    """These are the cycles of a back end's routines."""

    element: float
    padding: float  # for each element of it
    pixel: float  # where the input is a part, whose pixels lie apart


@dataclass(frozen=True)
class Staging:
    """These are the values for stage.j2. Lengths count elements."""

    dtype: str  # of the input
    zero_point: int
    depth: int
    pixel_pitch: int  # in the input
    source_pitch: int  # from row to row in the input
    before: int
    used: int
    pitch: int  # from row to row in scratch
    shuffled: bool  # each four elements are in the order 0 2 1 3

    @staticmethod
    def of(source: Tensor, x: Axis, depth: int, pitch: int, shuffled: bool = False) -> "Staging":
        pixel, before = pitch_of(source, depth), min(x.before, x.width) * depth
        return Staging(
            source.dtype, source.zero_point, depth, pixel, x.length * pixel, before, x.used * depth, pitch, shuffled
        )

    def skipping(self, rows: int, pixels: int, length: int) -> "Staging":
        """Only one in so many rows and pixels is taken, of an input whose rows are `length` pixels long."""
        return replace(self, pixel_pitch=pixels * self.pixel_pitch, source_pitch=rows * length * self.pixel_pitch)

    @property
    def is_dense(self) -> bool:
        """Rows follow on without gaps, both in the input and in scratch."""
        return self.used == self.pitch and self.source_pitch * self.depth == self.used * self.pixel_pitch

    def bytes_for(self, rows: int) -> int:
        return round_up(2 * rows * self.pitch, 4)

    def cycles(self, rows: int, cost: StagingCost) -> float:
        row = cost.element * self.used + cost.padding * (self.pitch - self.used)
        if self.pixel_pitch > self.depth:
            row += cost.pixel * self.used / self.depth
        calls_each_row = 2 if self.used < self.pitch else 1
        return rows * row + _CALL_CYCLES * (1 if self.is_dense else rows * calls_each_row)


IN_C = StagingCost(element=4.5, padding=1, pixel=2)
