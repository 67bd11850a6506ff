"""Two products in one 32-bit multiply.

With two inputs in one word, and their weights crosswise in another,

    (x0 + 2^16 x1) * (w1 + 2^16 w0) = x0 w1 + 2^16 (x0 w0 + x1 w1)    modulo 2^32.

Adding 2^15 keeps the stray product x0 w1 from borrowing, so the upper half is exactly the wanted sum, if that fits in
16 bits. Inputs are signed bytes, so it does while the weights' magnitudes add up to no more than 255.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from nnbake.backends.machine import Machine
from nnbake.backends.portable.tiles import Tile, offset_with_zero, side_by_side
from nnbake.ir import Tensor
from nnbake.ir.arithmetic import ceil_div

MOST_MAGNITUDE = 255
UNPACK_BYTES = 170

_UNPACK_WORD_CYCLES = 10.5  # for a word of four weights
_UNPACK_TURN_CYCLES = 12
_UNPACK_CALL_CYCLES = 30


def signed_zero_point(source: Tensor) -> int:
    """Return the zero point of the inputs as they are paired: 128 is taken off unsigned ones first."""
    return source.zero_point - (128 if source.dtype == "uint8" else 0)


def can_pair(matrix: np.ndarray, starts: np.ndarray) -> bool:
    """Whether every two neighbouring weights of a row are small enough to share a multiply.

    The sums are signed, so they must also not overflow on the way. That has to hold with a zero point's share in them,
    and for a tile that reaches past the last vector, where it may read any words at all.
    """
    magnitudes = np.pad(np.abs(matrix.astype(np.int16)), ((0, 0), (0, 1)))
    largest = int(np.abs(starts).max()) + (matrix.shape[1] << 18)
    return largest < 1 << 31 and bool((magnitudes[:, 1:] + magnitudes[:, :-1]).max() <= MOST_MAGNITUDE)


@dataclass(frozen=True)
class PairTile(Tile):
    """Each operand is a word of two inputs, and meets a word of two weights.

    To keep each weight to a byte of flash, a group can also be stored compactly, and unpacked into scratch.
    """

    product_instructions: int = 2

    terms: ClassVar[int] = 2

    @property
    def weight_words(self) -> int:
        return len(self.body) * self.channels

    @property
    def compact_words(self) -> int:
        return self.channels * (1 + self.word_count) + self.turns * ceil_div(self.weight_words, 2)

    def unpack_cycles(self, machine: Machine, tile_bytes: int) -> float:
        """The cycles to unpack a group. Its code alternates with the tile's, and the two may overflow the cache."""
        code_bytes = tile_bytes + UNPACK_BYTES
        refetching = machine.fetch_cycles_per_byte * code_bytes if code_bytes > machine.code_cache_bytes else 0
        words = self.compact_words * (_UNPACK_WORD_CYCLES + 4 * machine.flash_cycles_per_byte)
        return words + _UNPACK_TURN_CYCLES * self.turns + _UNPACK_CALL_CYCLES + refetching

    def compact_groups(self, starts: np.ndarray, weights: np.ndarray, words: np.ndarray) -> np.ndarray:
        """Like `groups`, but with a byte a weight and no steps. A word's even bytes are one pair, its odd another."""
        biased = self._encoded(self._by_turn(weights)) + pair_bias(weights)
        halves = np.pad(biased, ((0, 0), (0, 0), (0, self.weight_words % 2)))
        return side_by_side(starts, halves[..., ::2] + (halves[..., 1::2] << 8), words)

    def _encoded(self, weights: np.ndarray) -> np.ndarray:
        return np.asarray(weights[..., 1] + (weights[..., 0] << 16))


def pair_bias(weights: np.ndarray) -> int:
    """Return what to add to a pair of these weights to bring both of its halves within 0..255."""
    return (128 - offset_with_zero(weights)) * 0x10001
