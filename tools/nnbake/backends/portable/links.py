"""Four rows times one vector of bytes, with four products in three multiplies, whatever the weights are.

A word W holds the four weights of a column as unsigned bytes. With a, b, c and d for the sums of their products, an
input is multiplied into three links, which may wrap:

    with W,                    a + 2^8 b + 2^16 c + 2^24 d
    with its middle bytes,     b + 2^8 c
    with its upper bytes,      c + 2^8 d

The four sums can be worked out from the links while each fits in 24 bits, so a long row is taken in chunks. quads.py
is a little quicker where it needs few corrections, but it needs scratch.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnbake.backends.machine import Machine
from nnbake.backends.portable.weights import LANES, byte_offset, interleaved
from nnbake.ir.arithmetic import ceil_div

_LARGEST_SUM = (1 << 23) - 1
_LARGEST_WEIGHT = 255
_LINKS_EACH_WORD = 3

_WORD_CYCLES = {1: 7.8, 2: 7.3}  # by the words of a column, which share the load of its input
_TURN_CYCLES = 7
_CHUNK_CYCLES = 16  # for each word of a column
_OFFSET_CYCLES = 4  # for each input, once for all rows
_WORD_BYTES = 26
_CHUNK_BYTES = 60
_CODE_BYTES = 70


def offered_links(matrix: np.ndarray, largest_input: int, machine: Machine) -> list["Links"]:
    """A group has eight rows where there are registers for their links."""
    widths = (1, 2) if len(matrix) > LANES and machine.tile_sums >= 2 * _LINKS_EACH_WORD else (1,)
    return [Links(matrix, largest_input, machine, width) for width in widths]


@dataclass(frozen=True, eq=False)
class Links:
    matrix: np.ndarray
    largest_input: int  # as a magnitude
    machine: Machine
    width: int  # the words in a column of a group

    @property
    def lanes(self) -> int:
        """A group has so many rows."""
        return LANES * self.width

    @property
    def groups(self) -> int:
        return ceil_div(len(self.matrix), self.lanes)

    @property
    def columns(self) -> int:
        return self.matrix.shape[1]

    @cached_property
    def offset(self) -> int:
        """Each weight is stored less this, and the sums start with its share."""
        return byte_offset(self.matrix) - 128

    @cached_property
    def body(self) -> int:
        """A turn of the loop takes so many columns, and those that are left over follow it."""
        longest = self.machine.unrolled_bytes // (_WORD_BYTES * self.width)
        if self.columns <= longest:
            return self.columns
        return min(range(longest * 2 // 3, longest + 1), key=lambda body: (self.columns % body, -body))

    @property
    def chunk_turns(self) -> int:
        """A chunk takes so many turns, which leaves it room for the columns that are left over."""
        most_columns = _LARGEST_SUM // (_LARGEST_WEIGHT * self.largest_input)
        return (most_columns - self.columns % self.body) // self.body

    @property
    def code_bytes(self) -> int:
        return _CODE_BYTES + self.width * (_CHUNK_BYTES + _WORD_BYTES * (self.body + self.columns % self.body))

    @property
    def weight_bytes(self) -> int:
        return self.groups * self.lanes * self.columns

    @property
    def cycles(self) -> float:
        """The cycles for all of the sums, without the stalls of their weights."""
        turns = self.columns // self.body
        each_word = self.columns * _WORD_CYCLES[self.width] + ceil_div(turns, self.chunk_turns) * _CHUNK_CYCLES
        group = self.width * each_word + (turns * _TURN_CYCLES if turns > 1 else 0)
        return self.groups * group + self.columns * _OFFSET_CYCLES

    def words(self) -> np.ndarray:
        """Return a row of words for each group."""
        return interleaved(self.matrix.astype(np.int16) - self.offset, self.lanes)
