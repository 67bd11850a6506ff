"""A matrix times one vector of bytes, with four products in two multiplies and each weight read once as a byte.

This builds on pairs.py. A word of weights W holds two pairs A and B, in its even and its odd bytes, each byte being its
weight plus 128. Only B is taken out, because for the two pairs of inputs P and Q

    A P + B Q = W P + B (Q - 2^8 P).

A quad of inputs is staged as P, Q - 2^8 P, and an addend that takes off the 128s. All four products share one upper
half, so their weights' magnitudes may add up to 255. In trained layers they seldom exceed that. Where they do, the
weights are cut down to fit, and the excess goes into a list of corrections, which are multiplied one at a time.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnbake.backends.machine import Machine
from nnbake.backends.portable.pairs import MOST_MAGNITUDE
from nnbake.backends.portable.weights import LANES, is_wide
from nnbake.ir.arithmetic import ceil_div, round_up

QUAD_WORDS = 3  # for four staged inputs
STAGE_BYTES = 110

_MOST_COLUMNS = 1 << 16  # a correction has 16 bits for its column, and 8 for its row in the panel
_INPUT_CYCLES = 4.3  # to load a staged quad
_ROW_CYCLES = 6.3  # for its products with one row
_TURN_CYCLES = 6
_GROUP_CYCLES = 17
_CORRECTION_CYCLES = 13
_STAGE_CYCLES = 19  # for a quad
_PANEL_CYCLES = 70
_QUAD_BYTES = 90
_CODE_BYTES = 170


def suits(matrix: np.ndarray) -> bool:
    return matrix.shape[1] <= _MOST_COLUMNS and not is_wide(matrix)


@dataclass(frozen=True, eq=False)
class Split:
    """The matrix is the sum of one whose quads all fit, and the corrections."""

    matrix: np.ndarray

    @cached_property
    def excess(self) -> np.ndarray:
        """The matrix of corrections. A quad's largest weights are taken out first, so that few need to be."""
        rows, columns = self.matrix.shape
        quads = np.pad(self.matrix.astype(np.int16), ((0, 0), (0, -columns % 4))).reshape(-1, 4)
        excess, over = np.zeros_like(quads), np.abs(quads) @ np.ones(4, np.int16) - MOST_MAGNITUDE
        while len(at := np.flatnonzero(over > 0)):
            kept = quads[at] - excess[at]
            largest = np.abs(kept).argmax(1)
            excess[at, largest] = kept[np.arange(len(at)), largest]
            over[at] -= np.abs(excess[at, largest])
        return excess.reshape(rows, -1)[:, :columns]

    @cached_property
    def corrections(self) -> int:
        return int(np.count_nonzero(self.excess))


@dataclass(frozen=True, eq=False)
class Panels:
    """The rows are taken a panel at a time, whose sums lie in scratch, and the columns a chunk at a time.

    A panel is stored as each chunk's weights, by groups of four rows; then, if the matrix has any corrections, their
    number and a word for each.
    """

    split: Split
    machine: Machine
    panel_rows: int  # a multiple of four
    chunks: int

    @property
    def rows(self) -> int:
        return len(self.split.matrix)

    @property
    def columns(self) -> int:
        return self.split.matrix.shape[1]

    @property
    def lanes(self) -> int:
        """The number of rows in a group."""
        return min(self.rows, LANES)

    @property
    def count(self) -> int:
        return ceil_div(self.rows, self.panel_rows)

    @property
    def quads(self) -> int:
        """The number of quads in a chunk."""
        return ceil_div(self.columns, 4 * self.chunks)

    @cached_property
    def body(self) -> int:
        """The number of quads in one turn of the loop. Those that are left over follow the loop."""
        longest = self.machine.unrolled_bytes // _QUAD_BYTES
        if self.quads <= longest:
            return self.quads
        return min(range(longest // 2 + 1, longest + 1), key=lambda body: (self.quads % body + body, -body))

    @property
    def code_bytes(self) -> int:
        return _CODE_BYTES + _QUAD_BYTES * (self.body + self.quads % self.body) * self.lanes // LANES

    @property
    def stream_bytes(self) -> int:
        words = round_up(self.rows, self.lanes) * self.chunks * self.quads
        return 4 * (words + (self.split.corrections + self.count if self.split.corrections else 0))

    @property
    def stage_cycles(self) -> float:
        """The cycles to stage the whole vector once."""
        return _STAGE_CYCLES * self.quads * self.chunks + 25 * self.chunks

    def cycles(self, in_ram: bool = False) -> float:
        """The cycles for all of the sums, and for the stalls of the whole stream."""
        quad = _INPUT_CYCLES + _ROW_CYCLES * self.lanes
        group = self.quads * quad + self.quads // self.body * _TURN_CYCLES + _GROUP_CYCLES
        sums = self.chunks * (ceil_div(self.rows, LANES) * group + self.count * _PANEL_CYCLES)
        stalls = 0 if in_ram else self.machine.flash_cycles_per_byte * self.stream_bytes
        return sums + _CORRECTION_CYCLES * self.split.corrections + stalls

    def stream(self) -> np.ndarray:
        excess = self.split.excess.astype(np.int64)
        margins = (0, -self.rows % self.lanes), (0, 4 * self.quads * self.chunks - self.columns)
        biased = np.pad(self.split.matrix - excess, margins).reshape(-1, self.lanes, self.chunks, self.quads, 4) + 128
        words = biased @ np.array([1 << 16, 1, 1 << 24, 1 << 8])
        parts = []
        for first in range(0, self.rows, self.panel_rows):
            panel = slice(first, first + self.panel_rows)
            parts.append(words[panel.start // LANES : panel.stop // LANES].transpose(2, 0, 3, 1))
            if self.split.corrections:
                row, column = np.nonzero(excess[panel])
                parts += [np.array([len(row)]), (excess[panel][row, column] << 24) + (row << 16) + column]
        return np.concatenate([part.ravel().astype(np.int32) for part in parts])
