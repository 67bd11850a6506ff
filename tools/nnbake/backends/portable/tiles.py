"""Tiles: the sums of some vectors and channels, which stay in registers through turns of an unrolled body.

tile.j2 emits them. A group of channels is stored as its sums' first values; then each turn's weights, followed, if
there are several turns, by the step to the next one's inputs or by 0; and then each channel's rescaling words. The
steps spare the loop a counter and a second level, for which there are no registers left.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from nnbake.backends.machine import Machine
from nnbake.backends.portable.weights import byte_offset, in_words
from nnbake.ir.arithmetic import ceil_div

_SHORT_BODY_BYTES = 400
_INSTRUCTION_BYTES = 3.85
_TURN_CYCLES = 8
_SPILL_CYCLES = 2  # for each operand, as eight sums leave GCC no register for one of the pointers


class Runs(NamedTuple):
    """The operands under one vector's weights lie in runs of one length. Offsets count operands."""

    starts: tuple[int, ...]
    length: int
    stride: int  # from one operand to the next in a run


@dataclass(frozen=True)
class Tile:
    """Each operand of this plain tile is one input, and each weight is a byte."""

    vectors: int
    channels: int
    runs: Runs
    word_count: int  # the words that rescale one channel
    body_limit: int  # bytes of code
    product_instructions: int = 1

    terms: ClassVar[int] = 1  # the inputs in an operand

    @property
    def _operand_instructions(self) -> int:
        return self.vectors + self.channels + self.product_instructions * self.vectors * self.channels

    @cached_property
    def _longest_body(self) -> int:
        return max(int(self.body_limit / _INSTRUCTION_BYTES) // self._operand_instructions, 1)

    @property
    def _is_one_turn(self) -> bool:
        return len(self.runs.starts) * self.runs.length <= self._longest_body

    @cached_property
    def piece(self) -> int:
        """The number of a run's operands that one turn takes. Zero weights fill up the run's last turn."""
        length = self.runs.length

        def cycles(operands: int) -> float:
            return ceil_div(length, operands) * (operands * self._operand_instructions + 2 * _TURN_CYCLES)

        return length if self._is_one_turn else min(range(1, min(length, self._longest_body) + 1), key=cycles)

    @cached_property
    def body(self) -> list[int]:
        """These are the offsets of the operands that one turn reads."""
        starts = self.runs.starts if self._is_one_turn else (0,)
        return [start + operand * self.runs.stride for start in starts for operand in range(self.piece)]

    @cached_property
    def turns(self) -> int:
        return 1 if self._is_one_turn else len(self.runs.starts) * ceil_div(self.runs.length, self.piece)

    @cached_property
    def turn_starts(self) -> list[int]:
        if self.turns == 1:
            return [0]
        firsts = range(0, self.runs.length, self.piece)
        return [start + first * self.runs.stride for start in self.runs.starts for first in firsts]

    @property
    def steps(self) -> np.ndarray:
        return np.diff(self.turn_starts, append=self.turn_starts[-1]).astype(np.int32)

    @property
    def overrun(self) -> int:
        """The number of operands that the last turn may read past the end of its run."""
        return -self.runs.length % self.piece * self.runs.stride

    @property
    def weight_words(self) -> int:
        """The number of words that hold one turn's weights."""
        return ceil_div(len(self.body) * self.channels, 4)

    @property
    def turn_words(self) -> int:
        return self.weight_words + (self.turns > 1)

    @property
    def group_words(self) -> int:
        return self.channels * (1 + self.word_count) + self.turns * self.turn_words

    @property
    def body_bytes(self) -> int:
        return round(_INSTRUCTION_BYTES * len(self.body) * self._operand_instructions)

    @cached_property
    def cycles(self) -> float:
        """The cycles for one tile's products. A load costs an extra cycle unless it follows another load."""
        operand = self._operand_instructions + max(self.vectors, self.channels)
        operand += _SPILL_CYCLES if self.vectors * self.channels > 6 else 0
        return self.turns * (len(self.body) * operand + (_TURN_CYCLES if self.turns > 1 else 0))

    def groups(self, starts: np.ndarray, weights: np.ndarray, words: np.ndarray) -> np.ndarray:
        """Lay out the stream, with a row of words for each group.

        Each argument starts with the axes (groups, channels). The weights go on with (runs, length of a run).
        """
        turns = self._encoded(self._by_turn(weights))
        if self.turns > 1:
            turns = np.dstack([turns, np.broadcast_to(self.steps, turns.shape[:2])])
        return side_by_side(starts, turns, words)

    def _encoded(self, weights: np.ndarray) -> np.ndarray:
        return in_words((weights[..., 0] - offset_with_zero(weights)).astype(np.int8))

    def _by_turn(self, weights: np.ndarray) -> np.ndarray:
        """The axes are groups, turns, each operand of a turn with each channel, and an operand's terms."""
        length = self.terms * ceil_div(self.runs.length, self.piece) * self.piece
        padded = np.pad(weights.astype(np.int64), ((0, 0), (0, 0), (0, 0), (0, length - weights.shape[3])))
        operands = padded.reshape(len(weights), self.channels, self.turns, len(self.body), self.terms)
        return operands.transpose(0, 2, 3, 1, 4).reshape(len(weights), self.turns, -1, self.terms)


def short_body(machine: Machine) -> int:
    """Return a limit on the body's bytes that leaves room in the instruction cache for the code around the tile."""
    return min(machine.unrolled_bytes, _SHORT_BODY_BYTES)


def offset_with_zero(weights: np.ndarray) -> int:
    """Return the weights' `byte_offset`, allowing for the zeros that will pad them."""
    return byte_offset(np.array([min(weights.min(), 0), max(weights.max(), 0)]))


def side_by_side(*parts: np.ndarray) -> np.ndarray:
    """Join each group's share of the parts into one row of words."""
    return np.hstack([part.reshape(len(part), -1).astype(np.int32) for part in parts])
