"""Convolution as a matrix product over a staged band of the input."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from nnbake.ir import Tensor
from nnbake.ir.arithmetic.rescale import Rescale
from nnbake.ir.sliding import Axis, bands, rows_of
from nnbake.kernels.conv_loops import Loop, Reduction, reductions
from nnbake.kernels.conv_tiles import Tiles, Walk
from nnbake.kernels.kernel import CACHE_BYTES, GREATEST_OFFSET, Code, Kernel, Variant, call_cycles, row_count
from nnbake.kernels.rescale_forms import Form, cheapest_form
from nnbake.kernels.staging import Staging

_COPY_CHUNK = 32


def pointwise_conv(source: Tensor, output: Tensor, matrix: np.ndarray, rescale: Rescale) -> "Conv":
    """The same matrix times each of several input vectors."""
    vectors = output.size // len(matrix)
    rows = math.gcd(row_count(output), vectors)
    y, x = Axis(rows, rows), Axis(vectors // rows, vectors // rows)
    return Conv(source, output, matrix[:, None, None, :], rescale, y, x)


@dataclass(frozen=True, eq=False)
class Conv:
    source: Tensor
    output: Tensor
    filters: np.ndarray  # output channel, y tap, x tap, input channel
    rescale: Rescale
    y: Axis
    x: Axis

    def kernel(self, *others: Callable[[int], list[Variant]]) -> Kernel:
        """`others` offer further variants for a band, where they apply."""

        def variants(band: int) -> list[Variant]:
            own = [method.variant(band) for method in self.methods]
            return own + [variant for other in others for variant in other(band)]

        return Kernel([self.source], self.output, variants, rows_of(self.y, self.batches))

    @property
    def batches(self) -> int:
        return self.output.size // (self.y.outputs * self.x.outputs * len(self.filters))

    @cached_property
    def form(self) -> Form:
        return cheapest_form(self.rescale)

    @cached_property
    def tiles(self) -> Tiles:
        return Tiles(self.filters, self.form, 0, len(self.filters))

    @cached_property
    def splits(self) -> list[tuple[Tiles, ...]]:
        """One or two channels left over can have narrower tiles, at the cost of more code."""
        count, rest = len(self.filters), len(self.filters) % 4
        apart = replace(self.tiles, count=count - rest), replace(self.tiles, first=count - rest, count=rest)
        return [(self.tiles,), apart] if count > 4 and rest in (1, 2) else [(self.tiles,)]

    @cached_property
    def staging(self) -> Staging:
        depth = self.filters.shape[3]
        pitch = self.x.width * depth
        runs_on = self.x.width == self.x.taps or (self.x.taps, self.y.taps, self.x.stride) == (1, 1, 1)
        return Staging.of(self.source, self.x, depth, pitch + (0 if runs_on else pitch % 2), may_shuffle=True)

    def staged_bytes(self, band: int) -> int:
        """Of the input under a band, as int16 in whole words."""
        return -(-self.y.span(band) * self.staging.pitch // 2) * 4

    @cached_property
    def walks(self) -> list[Walk]:
        count, depth = len(self.filters), self.filters.shape[3]
        across = 2 * self.x.stride * depth, count
        down = 2 * self.y.stride * self.staging.pitch, self.x.outputs * count
        if self.x.outputs == 1:
            return [Walk("all", down, (0, 0))]
        if self.y.outputs == 1 or down[0] == self.x.outputs * across[0]:
            return [Walk("all", across, (0, 0))]
        return [Walk("x", across, down)] + [Walk("y", down, across)] * (self.x.outputs % 2)

    @cached_property
    def methods(self) -> list["Method"]:
        _, height, width, depth = self.filters.shape
        taps = [Loop(width, self.x.dilation * depth), Loop(height, self.y.dilation * self.staging.pitch)]
        return [
            Method(self, split, walk, reduction, copied)
            for walk in self.walks
            for reduction in reductions(
                depth, taps, (CACHE_BYTES - self.tiles.fixed_bytes) // self.tiles.pair_bytes(walk)
            )
            for split in self.splits
            for copied in (False, True)
        ]


@dataclass(frozen=True, eq=False)
class Method:
    conv: Conv
    split: tuple[Tiles, ...]
    walk: Walk
    reduction: Reduction
    copied: bool  # each group's weights go to RAM first, after the staged input

    @cached_property
    def assembly(self) -> bool:
        scratch_step, output_step = self.walk.pixel
        farthest = max(scratch_step + 2 * self.reduction.body[-1] + 260, 2 * output_step + 8)
        return farthest <= GREATEST_OFFSET and self.conv.form.kind != "plain"

    @cached_property
    def _code_bytes(self) -> int:
        return 120 + sum(t.fixed_bytes + t.pair_bytes(self.walk) * len(self.reduction.body) for t in self.split)

    def variant(self, band: int) -> Variant:
        conv, reduction = self.conv, self.reduction
        staged = conv.staged_bytes(band)
        # The second pixel of an odd line's last tile reads on past the band, as do zero weights.
        overrun = max(self.walk.pixel[0] + 2 * reduction.overrun, 2 * conv.staging.before)
        copy = -(-self.split[0].stream_bytes(reduction) // _COPY_CHUNK) * _COPY_CHUNK * self.copied
        cycles = conv.batches * sum(times * self._cycles(rows) for rows, times in bands(conv.y.outputs, band))
        flash = self._code_bytes + sum(len(tiles.channels) * tiles.stream_bytes(reduction) for tiles in self.split)
        return Variant(partial(self._code, staged), cycles, flash, staged + max(copy, overrun), overwrites=(0,))

    def _cycles(self, rows: int) -> float:
        conv, width = self.conv, self.conv.x.outputs
        lines, length = {"all": (1, rows * width), "x": (rows, width), "y": (width, rows)}[self.walk.along]
        tiles = sum(tiles.cycles(lines, length, self.walk, self.reduction, self.copied) for tiles in self.split)
        staging = conv.staging.cycles(conv.y.span(rows))
        return tiles * (1 if self.assembly else 4) + staging + call_cycles(self._code_bytes + 200)

    def _code(self, staged: int) -> Code:
        streams = [tiles.stream(self.reduction, self.conv.staging.shuffled).ravel() for tiles in self.split]
        spare = np.zeros(_COPY_CHUNK // 4 * self.copied, np.int32)  # the last group's copy is rounded up too
        values = {"conv": self.conv, "method": self, "copy_at": staged * self.copied}
        return Code("kernels/conv.c.j2", values, {"stream": np.concatenate([*streams, spare])})
