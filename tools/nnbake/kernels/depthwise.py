"""Depthwise convolution: four channels of a band are staged as planes, and each is filtered along its rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from nnbake.ir import Tensor
from nnbake.ir.arithmetic.rescale import Rescale
from nnbake.ir.sliding import Axis, bands, rows_of
from nnbake.kernels.depthwise_taps import Taps, plan_taps
from nnbake.kernels.kernel import CACHE_BYTES, DATA_CACHE_BYTES, GREATEST_OFFSET, Code, Kernel, Variant, call_cycles
from nnbake.kernels.rescale_forms import Form, cheapest_form
from nnbake.kernels.staging import Staging

_WIDEST_TILE = 8
_GATHER_BYTES = 260


def depthwise_kernel(source: Tensor, output: Tensor, filters: np.ndarray, rescale: Rescale, y: Axis, x: Axis) -> Kernel:
    """`filters` is [output channel, y tap, x tap]."""
    depthwise = Depthwise(source, output, filters, rescale, y, x)
    return Kernel([source], output, depthwise.variants, rows_of(y, source.shape[0]))


@dataclass(frozen=True)
class Tiling:
    taps: Taps
    narrow: bool  # weights stay int8 in flash, for a cycle more on each two words
    unrolled: bool  # over the filter's rows

    @property
    def row_words(self) -> int:
        """Stored, for one row of one filter."""
        return -(-len(self.taps.words) // 2) if self.narrow else len(self.taps.words)

    @property
    def tap_positions(self) -> list[int]:
        """Where each tap is among a row's stored elements."""
        found = {
            tap: number // 2 * 4 + number % 2 + 2 * half if self.narrow else 2 * number + half
            for number, word in enumerate(self.taps.words)
            for half, tap in enumerate(word)
        }
        return [found[tap] for tap in sorted(found)]

    @property
    def row_cycles(self) -> int:
        return self.taps.cycles + self.narrow * self.row_words + 7 * (not self.unrolled)

    @property
    def row_bytes(self) -> int:
        return 4 * (self.taps.loads + self.taps.multiplies + len(self.taps.words) + self.narrow * self.row_words)


@dataclass(frozen=True, eq=False)
class Depthwise:
    source: Tensor
    output: Tensor
    filters: np.ndarray
    rescale: Rescale
    y: Axis
    x: Axis

    @cached_property
    def form(self) -> Form:
        return cheapest_form(self.rescale)

    @property
    def depth(self) -> int:
        return self.source.shape[3]

    @property
    def planes(self) -> int:
        return min(self.depth, 4)

    @property
    def multiplier(self) -> int:
        return len(self.filters) // self.depth

    @property
    def plane_words(self) -> int:
        """In one row of one plane. A staged row holds the planes side by side."""
        return -(-self.x.width // 2)

    @cached_property
    def staging(self) -> Staging:
        return Staging.of(self.source, self.x, 1, 2 * self.plane_words, may_shuffle=False)

    def _code_bytes(self, tiling: Tiling) -> int:
        finish = 4 * tiling.taps.tile * (self.form.cycles + 1)
        return tiling.row_bytes * (self.y.taps if tiling.unrolled else 1) + finish + 150

    def _has_assembly(self, tiling: Tiling) -> bool:
        rows = (self.y.reach - 1) * self.planes * self.plane_words * tiling.unrolled
        stores = tiling.taps.tile * len(self.filters) * self.output.itemsize
        farthest = max(4 * (rows + tiling.taps.last_word), stores, self._channel_bytes(tiling), 8 * self.depth)
        return self.form.kind != "plain" and max(farthest, 16 * self.plane_words) <= GREATEST_OFFSET

    def _channel_bytes(self, tiling: Tiling) -> int:
        return 4 * (1 + self.y.taps * tiling.row_words + self.form.words.shape[1])

    def _line_cycles(self, tiling: Tiling) -> float:
        tile, tiles = tiling.taps.tile, -(-self.x.outputs // tiling.taps.tile)
        finish = tile * (self.form.cycles + 1) + self.form.words.shape[1] + 10 + 5 * (not tiling.unrolled)
        cycles: float = self.y.taps * tiling.row_cycles + finish
        if self._code_bytes(tiling) > CACHE_BYTES:
            cycles *= 2.5
        if self._channel_bytes(tiling) > DATA_CACHE_BYTES:
            cycles += self._channel_bytes(tiling) / 2
        return (tiles * cycles + 7 * (tiles > 1)) * (1 if self._has_assembly(tiling) else 4)

    @cached_property
    def tilings(self) -> list[Tiling]:
        """The quickest of each kind. A line's tiles must each start on a word."""
        x = self.x
        widest = _WIDEST_TILE - 2 * (self.form.kind == "long")
        tiles = [n for n in range(1, widest + 1) if n == x.outputs or (n < x.outputs + 2 and n * x.stride % 2 == 0)]
        plans = [plan_taps(x.taps, x.stride, x.dilation, tile) for tile in tiles]
        kinds = [(False, True), (True, True), (True, False)] + [(False, False)] * (self.y.taps > 3)
        return [
            min((Tiling(plan, narrow, unrolled) for plan in plans), key=self._line_cycles)
            for narrow, unrolled in kinds
            if unrolled or self.y.taps > 1
        ]

    def variants(self, band: int) -> list[Variant]:
        return list(self._variants(band))

    def _variants(self, band: int) -> Iterator[Variant]:
        for tiling in self.tilings:
            code_bytes = self._code_bytes(tiling) + _GATHER_BYTES + 100
            cycles = sum(
                times * (self._band_cycles(rows, tiling, code_bytes) + call_cycles(code_bytes))
                for rows, times in bands(self.y.outputs, band)
            )
            # A line's last tile may be wider than what is left of the line, and read on.
            overrun = 2 * max(tiling.taps.tile * self.x.stride, self.x.before) + 2
            scratch = 4 * self.y.span(band) * self.planes * self.plane_words + overrun
            flash = len(self.filters) * self._channel_bytes(tiling) + code_bytes
            in_place = (0,) * (self.depth <= 4)  # one gather then takes all that the band needs
            yield Variant(partial(self._code, tiling), self.source.shape[0] * cycles, flash, scratch, in_place)

    def _band_cycles(self, rows: int, tiling: Tiling, code_bytes: int) -> float:
        staged = min(self.y.span(rows), self.y.length)
        if self.depth == 1:
            gather = self.staging.cycles(staged)
        else:
            gather = 45 + staged * (7 + 14.5 * -(-(self.x.used + self.x.before % 2) // 2))
        refill = call_cycles(code_bytes) if code_bytes > CACHE_BYTES else 50
        channel = 15 + self._channel_bytes(tiling) / 2 + rows * self._line_cycles(tiling)
        clearing = 2 * self.y.span(rows) * self.planes * self.plane_words * (self.x.is_padded or self.y.is_padded)
        return -(-self.depth // 4) * (gather + refill + self.planes * self.multiplier * channel) + clearing

    def _code(self, tiling: Tiling) -> Code:
        """For each output channel: its bias, the words of each row of its filter, and its rescaling words."""
        count = len(self.filters)
        halves = self.filters[:, :, np.array(tiling.taps.words)]  # channel, row, word, half
        if tiling.narrow:
            halves = np.pad(halves, ((0, 0), (0, 0), (0, halves.shape[2] % 2), (0, 0)))
            halves = halves.reshape(count, self.y.taps, -1, 2, 2).swapaxes(3, 4)
        weights = np.ascontiguousarray(halves, np.int8 if tiling.narrow else np.int16).reshape(count, -1)
        stream = np.concatenate([self.form.bias[:, None].astype(np.int32), weights.view(np.int32), self.form.words], 1)
        values = {"layer": self, "tiling": tiling, "assembly": self._has_assembly(tiling), "words": stream.shape[1]}
        return Code("kernels/depthwise.c.j2", values, {"stream": stream})
