"""Weights with few distinct values, stored as indices into a table. unpack.s.j2 restores them exactly.

The unit is a halfword, two neighbouring weights in whatever order and encoding a kernel reads them. With up to 16
values there are up to 256 such halfwords, and an index is a byte; with up to 4 values, an index is 4 bits.
A weight that is too wide for a byte has a halfword to itself, and one of at most 256 values.
"""

from dataclasses import dataclass

import numpy as np

from nnbake.backends.machine import Machine
from nnbake.backends.portable.weights import is_wide
from nnbake.ir.arithmetic import round_up

UNPACK_BYTES = 100
_MOST_VALUES = 16
_CHUNK = 16  # bytes that one turn of the unpacking loop writes
_CALL_CYCLES = 30
_CYCLES_PER_BYTE = {8: 2.07, 4: 2.2}  # by the bits of an index
_TABLE_CALL_CYCLES = 40


@dataclass(frozen=True, eq=False)
class Packing:
    table: np.ndarray  # int16, sorted, in whole words

    @staticmethod
    def of(halfwords: np.ndarray) -> "Packing | None":
        table = np.unique(halfwords)
        return Packing(np.pad(table, (0, len(table) % 2), "edge")) if len(table) <= _MOST_VALUES**2 else None

    @property
    def bits(self) -> int:
        return 4 if len(self.table) <= 16 else 8

    def packed_bytes(self, size: int) -> int:
        """The indices take so many for `size` bytes of weights, which must be a multiple of 4."""
        return size * self.bits // 16

    def pack(self, halfwords: np.ndarray) -> np.ndarray:
        """Spare indices follow at the end, as unpacking works in whole chunks."""
        indices = np.searchsorted(self.table, halfwords.ravel()).astype(np.uint8)
        if self.bits == 4:
            indices = (indices[::2] + 16 * indices[1::2]).astype(np.uint8)
        return np.pad(indices, (0, self.packed_bytes(_CHUNK)))

    def stored_bytes(self, size: int) -> int:
        return self.packed_bytes(size + _CHUNK) + self.table.nbytes

    def cycles(self, size: int, machine: Machine) -> float:
        """Unpacking `size` bytes in one call takes so many."""
        return _CALL_CYCLES + round_up(size, _CHUNK) * _CYCLES_PER_BYTE[self.bits] * machine.unordered_slowdown

    def table_cycles(self, machine: Machine) -> float:
        """A kernel first copies the table to scratch: in flash, it would not stay in the data cache."""
        return _TABLE_CALL_CYCLES + machine.copy_from_flash(self.table.nbytes)

    def scratch(self, size: int) -> int:
        """Scratch holds the table, and then has room to unpack `size` bytes."""
        return self.table.nbytes + round_up(size, _CHUNK)


def has_few_values(weights: np.ndarray) -> bool:
    """This test is quick, so it comes before laying the weights out."""
    return is_wide(weights) or int(np.count_nonzero(np.bincount(weights.astype(np.uint8).ravel()))) <= _MOST_VALUES
