"""Copying a band of input into scratch as it is stored, with its padding written out as the zero point."""

from dataclasses import dataclass

from nnbake.backends.portable.copies import move_cycles
from nnbake.ir.problems import Sliding

CODE_BYTES = 120

_FILL_CYCLES = 45
_FILL_CYCLES_PER_BYTE = 0.5


@dataclass(frozen=True)
class PaddedBand:
    """These are the values for padded_band.j2. Lengths count elements, and the pixels of a part keep their gaps."""

    problem: Sliding

    @property
    def pitch(self) -> int:
        return self.problem.x.width * self.problem.source_pitch

    @property
    def used(self) -> int:
        """The elements to copy from a row. A part's last gap is left out, as it may lie outside the arena."""
        return max((self.problem.x.used - 1) * self.problem.source_pitch + self.problem.depth, 0)

    @property
    def is_dense(self) -> bool:
        """Rows follow on without gaps, both in the input and in scratch."""
        return self.used == self.pitch == self.problem.x.length * self.problem.source_pitch

    def bytes_for(self, rows: int) -> int:
        return rows * self.pitch * self.problem.source.itemsize

    def cycles(self, rows: int) -> float:
        itemsize = self.problem.source.itemsize
        if self.is_dense:
            return move_cycles(self.bytes_for(rows), aligned=self.bytes_for(1) % 4 == 0)
        row = move_cycles(self.used * itemsize, aligned=self.problem.source_pitch * itemsize % 4 == 0)
        if self.problem.x.is_padded:
            row += _FILL_CYCLES + _FILL_CYCLES_PER_BYTE * (self.pitch - self.used) * itemsize
        return rows * row
