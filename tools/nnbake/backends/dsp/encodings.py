"""How a tile's weights are stored, so that SMLAD can multiply them with little widening.

A byte of weight fills only half of an SMLAD operand, so three multiplies can do the work of four rows a, b, c and d.
They accumulate the chain of sums A + 256 B, B + 256 C and C + 256 D. The first, less 256 times the second, plus 65536
times the third, is A + 2^24 D. Its low 24 bits are A, and each link of the chain then gives the next row.
"""

from enum import Enum, auto

import numpy as np

from nnbake.backends.portable.weights import is_wide

PAIRED_LIMIT = 1 << 23  # an odd row's sum, or in a chain any row's, is held times 256
CHAIN_ROWS, CHAIN_LINKS = 4, 3
CHAIN_OFFSET = 128  # which CHAINED adds to the weights of each chain's first row
HIGH_BYTES = 0xFF00FF00


class Encoding(Enum):
    """This is what a word of weights holds for a pair of inputs."""

    # Two rows, with 256 * odd + even in each half. One SMLAD on the word itself and one on its SXTB16 give both
    # rows, so half of the widening is never done. The even sum is subtracted from the odd one at the end.
    PAIRED = auto()
    BYTES = auto()  # two rows, a byte each
    HALFWORDS = auto()  # one row
    # One link of a chain, so three words hold four rows. That is the fastest form. It is never stored: a kernel makes
    # it from CHAINED as it copies the weights to RAM.
    LINKS = auto()
    # The first or the last link of a chain. The middle one is made from their bytes, with a register for the mask.
    # The first link's high byte is only b if a is not negative, so a has CHAIN_OFFSET added. The caller takes that
    # many times the sum of the inputs off the first link.
    CHAINED = auto()

    @property
    def is_chain(self) -> bool:
        return self in (Encoding.LINKS, Encoding.CHAINED)

    @staticmethod
    def of(paired: bool, wide: bool) -> "Encoding":
        return Encoding.HALFWORDS if wide else Encoding.PAIRED if paired else Encoding.BYTES


def can_pair(weights: np.ndarray) -> bool:
    """256 * -128 plus a negative neighbour would not fit in a halfword."""
    return bool(weights.min() > -128) and not is_wide(weights)


def encode(weights: np.ndarray, encoding: Encoding) -> np.ndarray:
    """From [group, row, input] to each group's halfwords, in the order in which a tile reads them."""
    groups, _, inputs = weights.shape
    halves = weights.astype(np.int16)
    if encoding is not Encoding.HALFWORDS:
        even, odd = halves[:, ::2], halves[:, 1::2]
        halves = 256 * odd + (even & 0xFF if encoding is Encoding.BYTES else even)
    if encoding is Encoding.CHAINED:
        halves[:, ::2] += CHAIN_OFFSET
    return np.ascontiguousarray(halves.reshape(groups, -1, inputs // 2, 2).swapaxes(1, 2)).reshape(groups, -1)


def encode_starts(starts: np.ndarray, encoding: Encoding) -> np.ndarray:
    """From the first value of each [group, row] to what the group's accumulators have to start as."""
    encoded = starts.astype(np.int64)
    if encoding.is_chain:
        chains = encoded.reshape(len(starts), -1, CHAIN_ROWS)
        encoded = (chains[:, :, :-1] + 256 * chains[:, :, 1:]).reshape(len(starts), -1)
    elif encoding is Encoding.PAIRED:
        encoded[:, 1::2] = 256 * encoded[:, 1::2] + encoded[:, ::2]
    return encoded.astype(np.int32)


def sxtb16_order(values: np.ndarray) -> np.ndarray:
    """SXTB16 takes every other byte, so each whole four along the last axis come in the order 0 2 1 3."""
    order = np.arange(values.shape[-1])
    fours = order[: len(order) // 4 * 4].reshape(-1, 4)
    fours[:] = fours[:, [0, 2, 1, 3]]
    return values[..., order]
