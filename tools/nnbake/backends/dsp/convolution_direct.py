"""Convolution as a matrix product over a staged band of the input."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from nnbake.backends.dsp.convolution_loops import Reduction, Repeat, reductions
from nnbake.backends.dsp.convolution_tiles import GROUP, Step, Tiles, Walk
from nnbake.backends.dsp.staging import staging_cycles, staging_of
from nnbake.backends.dsp.thumb import C_SLOWDOWN, GREATEST_OFFSET, LDM_BYTES
from nnbake.backends.kernel import Code, Variant, bands
from nnbake.backends.machine import Machine
from nnbake.backends.portable.rescale_forms import Form
from nnbake.backends.portable.staging import Staging
from nnbake.ir.arithmetic import round_up
from nnbake.ir.problems import Convolution
from nnbake.ir.sliding import Axis

_DRIVER_BYTES = 120
_STAGING_BYTES = 200  # shared between layers, but fetched again for each call
_SHORT_BODIES = (12, 6, 2)  # pairs, for variants that save flash
_MOVE_BLOCK = 16  # bytes
_MOVE_CYCLES = 35
_DOUBLING_CYCLES = 2  # for each element
_GREATEST_LAG = 260  # bytes by which the input's pointer may run behind


def is_pointwise(conv: Convolution) -> bool:
    """Its tiles could then read halfwords where they lie, as whole words and without reading past them."""
    one_to_one = all(axis.taps == axis.stride == 1 and axis.length == axis.outputs for axis in (conv.y, conv.x))
    is_plain = not conv.y.is_padded and not conv.x.is_padded and conv.source_pitch == conv.depth
    return one_to_one and is_plain and conv.depth % 2 == 0 and conv.x.outputs > 1


def skipping(layer: "Direct") -> list["Direct"]:
    """A strided 1x1 convolution is one without strides, over just the pixels that it reads."""
    conv = layer.conv
    y, x = conv.y, conv.x
    if y.taps > 1 or x.taps > 1 or y.is_padded or x.is_padded or y.stride == x.stride == 1:
        return []
    taken = replace(conv, y=Axis(y.outputs, y.outputs), x=Axis(x.outputs, x.outputs))
    return [replace(layer, conv=taken, strided=conv)]


def _is_in_reach(walk: Walk, reduction: Reduction) -> bool:
    farthest_input = walk.second + 2 * reduction.body[-1] + _GREATEST_LAG
    return max(farthest_input, 2 * (2 * walk.pixel.output + GROUP)) <= GREATEST_OFFSET


@dataclass(frozen=True, eq=False)
class Direct:
    """This holds what the methods for one layer have in common."""

    conv: Convolution
    machine: Machine
    form: Form
    doubled: bool = False  # each staged row is followed by a copy that starts between two words, for the odd pixels
    doubled_rows: int = 0  # or a band of so many is copied whole, where each row gives one pixel, as in a Conv1D
    strided: Convolution | None = None  # the real layer, if `conv` is what is left of it after staging skips pixels

    @cached_property
    def tiles(self) -> Tiles:
        """Staging takes the zero point off bytes. Halfwords keep theirs, which the biases make up for."""
        source = self.conv.source
        zero_point = source.zero_point if source.itemsize > 1 else 0
        return Tiles(self.machine, self.conv.filters, self.form, zero_point, 0, self.conv.channels)

    @cached_property
    def splits(self) -> list[tuple[Tiles, ...]]:
        """One or two channels left over can have narrower tiles, at the cost of more code."""
        count, rest = self.conv.channels, self.conv.channels % GROUP
        apart = replace(self.tiles, count=count - rest), replace(self.tiles, first=count - rest, count=rest)
        return [(self.tiles,), apart] if count > GROUP and rest in (1, 2) else [(self.tiles,)]

    @property
    def straddles_words(self) -> bool:
        """Every other pixel along a row starts between two words."""
        x = self.conv.x
        return x.stride * self.conv.depth % 2 == 1 and x.dilation == 1 and x.outputs > 1

    @property
    def rows_straddle_words(self) -> bool:
        """Each row gives one pixel, and every other one starts between two words."""
        y = self.conv.y
        return self.conv.x.outputs == 1 and y.stride * self.staging.pitch % 2 == 1 and y.dilation == 1

    @property
    def doubled_elements(self) -> int:
        """So many of a row or a band are copied, which `move` does in whole blocks."""
        return round_up((self.doubled_rows or 1) * self.conv.x.width * self.conv.depth, _MOVE_BLOCK // 2)

    @property
    def _copy_at(self) -> int:
        return 2 * (self.doubled_elements + 1) if self.doubled or self.doubled_rows else 0

    @cached_property
    def staging(self) -> Staging:
        """Rows start on a word, unless a run or a line of pixels goes on from one row into the next."""
        if self.doubled:
            return staging_of(self.conv, 2 * self.doubled_elements + 2)
        y, x = self.conv.y, self.conv.x
        pitch = x.width * self.conv.depth
        runs_on = x.width == x.taps or (x.taps, y.taps, x.stride) == (1, 1, 1)
        staging = staging_of(self.conv, pitch if runs_on else round_up(pitch, 2))
        if real := self.strided:
            return staging.skipping(real.y.stride, real.x.stride, real.x.length)
        return staging

    @cached_property
    def walks(self) -> list[Walk]:
        conv, y, x = self.conv, self.conv.y, self.conv.x
        across = Step(2 * x.stride * conv.depth, conv.output_pitch)
        down = Step(2 * y.stride * self.staging.pitch, x.outputs * conv.output_pitch)
        if self.doubled:
            return [Walk("x", across, down, steps_back=True, copy_at=self._copy_at)]
        if x.outputs == 1:
            return [Walk("all", down, Step(0, 0), steps_back=False, copy_at=self._copy_at)]
        if y.outputs == 1 or down.scratch == x.outputs * across.scratch:
            return [Walk("all", across, Step(0, 0), steps_back=True)]
        if x.outputs % 2:  # a line along x would end in half a tile
            return [Walk("x", across, down, steps_back=True), Walk("y", down, across, steps_back=False)]
        return [Walk("x", across, down, steps_back=True)]

    @cached_property
    def chained_splits(self) -> list[tuple[Tiles, ...]]:
        return [(replace(first, chained=True), *rest) for first, *rest in self.splits if first.can_chain]

    def _reductions(self, tiles: Tiles, walk: Walk) -> list[Reduction]:
        """The quickest that fits the instruction cache comes first, and then smaller ones."""
        y, x, depth = self.conv.y, self.conv.x, self.conv.depth
        options = reductions(
            depth, (Repeat(x.taps, x.dilation * depth), Repeat(y.taps, y.dilation * self.staging.pitch))
        )
        options = sorted(options, key=lambda option: (tiles.tile_cycles(walk, option), option.unrolled))
        in_reach = (option for option in options if _is_in_reach(walk, option))
        fitting = (option for option in in_reach if tiles.line_bytes(walk, option) <= self.machine.code_cache_bytes)
        quickest = next(fitting, min(options, key=lambda option: option.unrolled))
        limits = (limit for limit in _SHORT_BODIES if limit < quickest.unrolled)
        shorter = (next(option for option in options if option.unrolled <= limit) for limit in limits)
        return list(dict.fromkeys((quickest, *shorter)))

    @cached_property
    def methods(self) -> list["Method"]:
        """Chains are for speed, so the shortest loops are left to the other tiles."""
        ways = [
            (split, walk, reduction, copied)
            for walk in self.walks
            for reduction in self._reductions(self.tiles, walk)
            for split in self.splits
            for copied in (False, True)
        ]
        ways += [
            (split, walk, reduction, True)
            for split in self.chained_splits
            for walk in self.walks
            for reduction in self._reductions(split[0], walk)[:2]
        ]
        is_staged_already = self.conv.source.itemsize > 1 and is_pointwise(self.strided or self.conv)
        return [
            Method(self, split, walk, reduction, copied, staged)
            for split, walk, reduction, copied in ways
            for staged in (True, False)
            if staged or (is_staged_already and not reduction.overrun)
        ]


@dataclass(frozen=True, eq=False)
class Method:
    layer: Direct
    split: tuple[Tiles, ...]
    walk: Walk
    reduction: Reduction
    copied: bool  # each group's weights go to RAM first, after the staged input
    staged: bool  # or else the input is halfwords already, and is read where it lies

    @cached_property
    def has_assembly(self) -> bool:
        return _is_in_reach(self.walk, self.reduction) and self.layer.tiles.rescaling.has_assembly

    @property
    def is_aligned(self) -> bool:
        steps_between = self.layer.doubled and self.layer.conv.x.outputs % 2  # as an odd line's last tile steps back
        return (
            self.reduction.is_aligned and self.walk.second % 4 == self.walk.line.scratch % 4 == 0 and not steps_between
        )

    @cached_property
    def _code_bytes(self) -> int:
        return _DRIVER_BYTES + sum(tiles.code_bytes(self.walk, self.reduction) for tiles in self.split)

    def variant(self, band: int) -> Variant:
        conv, staging, reduction = self.layer.conv, self.layer.staging, self.reduction
        staged = overrun = 0
        if self.staged:
            staged = 2 * self.walk.copy_at if self.layer.doubled_rows else staging.bytes_for(conv.y.span(band))
            # The second pixel of an odd line's last tile may read on past the band, as do zero weights.
            beyond = 0 if self.walk.steps_back else self.walk.pixel.scratch
            overrun = max(beyond + 2 * reduction.overrun, 2 * staging.before)
        copy = max(tiles.copy_bytes(reduction) for tiles in self.split) if self.copied else 0
        cycles = conv.batches * sum(times * self._cycles(rows) for rows, times in bands(conv.y.outputs, band))
        flash = self._code_bytes + sum(len(tiles.channels) * tiles.stream_bytes(reduction) for tiles in self.split)
        return Variant(
            partial(self._code, staged), cycles, flash, staged + max(copy, overrun), (0,) if self.staged else ()
        )

    def _cycles(self, rows: int) -> float:
        layer, width = self.layer, self.layer.conv.x.outputs
        lines, length = {"all": (1, rows * width), "x": (rows, width), "y": (width, rows)}[self.walk.along]
        cycles = sum(tiles.cycles(lines, length, self.walk, self.reduction, self.copied) for tiles in self.split)
        if not self.has_assembly:
            cycles *= C_SLOWDOWN
        if self.staged:
            cycles += staging_cycles(layer.staging, layer.conv.y.span(rows))
        if self.walk.copy_at:
            copies = 1 if layer.doubled_rows else layer.conv.y.span(rows)
            cycles += copies * (_MOVE_CYCLES + _DOUBLING_CYCLES * layer.doubled_elements)
        return cycles + layer.machine.call(self._code_bytes + _STAGING_BYTES * self.staged)

    def _code(self, staged: int) -> Code:
        streams = [tiles.stream(self.reduction, self.layer.staging.shuffled).ravel() for tiles in self.split]
        if self.copied:  # the last group's copy is rounded up too
            streams.append(np.zeros(LDM_BYTES // 4, np.int32))
        values = {"method": self, "copy_at": staged}
        return Code("conv", values, {"stream": np.concatenate(streams)})
