"""A tile is 2, 4 or 8 rows of weights times 1 or 2 vectors. Its shape decides which registers hold its sums."""

from itertools import chain
from typing import NamedTuple

from nnbake.backends.dsp.encodings import CHAIN_LINKS, CHAIN_ROWS, Encoding

REGISTERS = ("r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "lr")
_FOR_SUMS = ("r8", "r9", "r10", "r11", "r6", "r7", "r12", "lr")  # operands get the low ones, whose loads are short
_FOR_LINKS = ("r8", "r9", "r10", "r11", "r12", "lr")
_FOR_FIRST_ROWS = ("r6", "r7")  # these hold operands until the chain is undone


class Shape(NamedTuple):
    rows: int
    vectors: int
    encoding: Encoding
    byte_inputs: bool = False  # a word of inputs holds two pairs, which are widened here
    unsigned_inputs: bool = False

    @property
    def paired(self) -> bool:
        return self.encoding is Encoding.PAIRED

    @property
    def words_each_pair(self) -> int:
        return self.multiplies if self.encoding in (Encoding.HALFWORDS, Encoding.LINKS) else self.rows // 2

    @property
    def multiplies(self) -> int:
        """Each vector takes so many for a pair of inputs."""
        return self.rows // CHAIN_ROWS * CHAIN_LINKS if self.encoding.is_chain else self.rows

    @property
    def accumulators(self) -> list[list[str]]:
        """Each vector's multiplies add to these. They ascend, as STM needs them."""
        count = self.multiplies * self.vectors
        taken = sorted((_FOR_LINKS if self.encoding.is_chain else _FOR_SUMS)[:count], key=REGISTERS.index)
        return in_runs(taken, self.multiplies)

    @property
    def sums(self) -> list[list[str]]:
        """These hold each vector's rows after `smlad.unpair`."""
        if not self.encoding.is_chain:
            return self.accumulators
        chains = in_runs(list(chain(*self.accumulators)), CHAIN_LINKS)
        rows = [row for first, links in zip(_FOR_FIRST_ROWS, chains, strict=False) for row in (first, *links)]
        return in_runs(rows, self.rows)

    @property
    def mask(self) -> str | None:
        """The caller puts HIGH_BYTES in this register. Its lowest byte may hold anything."""
        return _FOR_FIRST_ROWS[-1] if self.encoding is Encoding.CHAINED else None

    @property
    def free(self) -> list[str]:
        taken = {*chain(*self.accumulators), self.mask}
        return [register for register in REGISTERS if register not in taken]

    def gains(self, keep_gain: bool) -> list[int]:
        """`smlad.unpair` leaves each row shifted left by so many bits."""
        return [
            8 if keep_gain and (self.encoding.is_chain or (self.paired and row % 2)) else 0 for row in range(self.rows)
        ]

    @property
    def spare(self) -> str:
        """This register is unused during the first load of inputs. With BYTES, it takes the odd row's weights."""
        return self.free[-1]


def in_runs(registers: list[str], length: int) -> list[list[str]]:
    return [registers[start : start + length] for start in range(0, len(registers), length)]
