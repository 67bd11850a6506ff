"""3x3 convolution by Winograd's F(2x2, 3x3), in integers: 16 multiplies for four outputs instead of 36.

The usual halves in the filter transform are left out and made up for in the output transform, so every step is
exact and the result is 4 times the sum. Filters stay 3x3 in flash and are transformed four at a time.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnbake.ir.sliding import bands
from nnbake.kernels.conv import Conv
from nnbake.kernels.kernel import Code, Variant, call_cycles
from nnbake.kernels.staging import Staging, shuffle

_LONGEST_BODY = 8  # pairs of input channels, unrolled beside the output transform in the instruction cache
_WIDEST_ROW = 1300  # elements: three rows of them must be within reach of a load
_SUMS_BYTES = 16 * 8 * 4


def winograd_variants(conv: Conv, band: int) -> list[Variant]:
    y, x, form = conv.y, conv.x, conv.form
    plain_3x3 = all((axis.taps, axis.stride, axis.dilation) == (3, 1, 1) and axis.outputs > 1 for axis in (y, x))
    count, depth = len(conv.filters), conv.filters.shape[3]
    if not plain_3x3 or conv.source.itemsize > 1 or min(count, depth) < 4 or max(count, 3 * depth) > _WIDEST_ROW:
        return []
    if form.kind not in ("scaled", "twice") or form.largest.max() >= 1 << 29:
        return []
    return [Winograd(conv, band).variant()]


@dataclass(frozen=True, eq=False)
class Winograd:
    """Scratch holds the transformed input, two tiles side by side; then either four staged rows, or the
    transformed filters and the 16 sums of each tile and channel."""

    conv: Conv
    band: int

    @property
    def depth(self) -> int:
        return self.conv.filters.shape[3]

    @property
    def turns(self) -> int:
        return -(-self.depth // (2 * _LONGEST_BODY))

    @property
    def body(self) -> int:
        return -(-self.depth // (2 * self.turns))

    @property
    def pairs(self) -> int:
        return self.turns * self.body

    @property
    def couple_bytes(self) -> int:
        """Two tiles: where the two output rows of each start, then their transformed inputs."""
        return 16 + 128 * self.pairs

    @cached_property
    def staging(self) -> Staging:
        pitch = self.conv.x.width * self.depth
        return Staging.of(self.conv.source, self.conv.x, self.depth, pitch + pitch % 2, may_shuffle=True)

    def couples(self, rows: int) -> int:
        return -(-(-(-rows // 2) * -(-self.conv.x.outputs // 2)) // 2)

    @property
    def filters_at(self) -> int:
        return self.couples(self.band) * self.couple_bytes

    def variant(self) -> Variant:
        conv = self.conv
        staged = 2 * (4 * self.staging.pitch + self.staging.before + 2 * self.pairs)
        scratch = self.filters_at + max(staged, 256 * self.pairs + _SUMS_BYTES)
        code_bytes = 1250 + 56 * self.body
        cycles = sum(times * self._band_cycles(rows) for rows, times in bands(conv.y.outputs, self.band))
        flash = len(conv.tiles.channels) * (72 * self.pairs + 48) + code_bytes
        return Variant(self._code, conv.batches * cycles, flash, scratch, overwrites=(0,))

    def _band_cycles(self, rows: int) -> float:
        couples = self.couples(rows)
        inputs = -(-rows // 2) * (self.staging.cycles(4) + 300) + 2 * couples * (
            60 + (75 + 8 * (self.depth % 2)) * self.pairs
        )
        products = 16 * (16 * self.pairs + 18 + (7 * self.turns + 1) * (self.turns > 1))
        outputs = 8 * (58 + 4 * self.conv.form.cycles) + 50
        group = 550 + 4 * 66 * self.pairs + couples * (products + outputs)
        return inputs + len(self.conv.tiles.channels) * group + call_cycles(400)

    def _code(self) -> Code:
        """For each group: 18 bytes for each channel and pair of inputs; then each channel's bias and words."""
        conv, groups = self.conv, len(self.conv.tiles.channels)
        taps = conv.filters.reshape(-1, 9, self.depth).astype(np.int8)
        taps = shuffle(taps) if self.staging.shuffled else taps
        taps = np.pad(taps, ((0, 0), (0, 0), (0, 2 * self.pairs - self.depth)))[conv.tiles.channels]
        # Two channels' 18 taps make 9 words, each of two taps for two inputs, as SXTB16 takes them apart.
        taps = taps.reshape(groups, 2, 9, 2, self.pairs, 2).transpose(0, 4, 1, 2, 5, 3)
        words = np.column_stack([4 * conv.form.bias, conv.form.words])
        if conv.form.kind == "scaled":
            words[:, 2] *= 4
        parts = (
            np.ascontiguousarray(taps).reshape(groups, -1).view(np.int32),
            words[conv.tiles.channels].reshape(groups, -1),
        )
        return Code(
            "kernels/winograd.c.j2", {"layer": self, "conv": conv}, {"stream": np.hstack(parts).astype(np.int32)}
        )
