"""Depthwise convolution, a channel at a time, in tiles of neighbouring outputs that share their loads.

Without padding, the tiles can read the input where it lies. Otherwise a band is first copied, with its padding.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnbake.backends.kernel import Code, Kernel, Rows, Variant, bands
from nnbake.backends.machine import Machine
from nnbake.backends.portable import padded_band
from nnbake.backends.portable.padded_band import PaddedBand
from nnbake.backends.portable.rescale_forms import Form, cheapest_in_c
from nnbake.backends.portable.weights import byte_offset, in_words
from nnbake.ir.arithmetic import ceil_div, round_up
from nnbake.ir.problems import Depthwise

_FREE_REGISTERS = 10  # of Arm's, for the sums and some weights
_MOST_BODY_INSTRUCTIONS = 170  # with the rescaling, the loop has to stay in the instruction cache
_LOAD_CYCLES = 1.65
_LONG_SUM_INSTRUCTIONS = 3  # for each product, where the sums take 64 bits
_WORDS_SAVED_CYCLES = 3  # for each output, as a tile loads the rescaling words once
_TURN_CYCLES = 7
_TILE_CYCLES = 12
_STEP_BACK_CYCLES = 6
_ROW_CYCLES = 5
_CHANNEL_CYCLES = 24
_INLINED_CHANNEL_CYCLES = -6  # the narrowest rows need no call, and no loop along them
_INSTRUCTION_BYTES = 3.9
_LOOP_BYTES = 130


def depthwise(problem: Depthwise, machine: Machine) -> Kernel:
    form, x = cheapest_in_c(problem.rescale), problem.x
    counts = [n for n in range(1, min(x.outputs, _FREE_REGISTERS) + 1) if n + min(3, x.taps) <= _FREE_REGISTERS]
    # A sum starts with the zero point's share, so each byte counts as up to 256, or 512 if it is unsigned.
    sum_type = form.sum_type(problem.filters, 1 << (9 if problem.source.itemsize == 1 else 15))
    tiles = [Tile(problem, form, sum_type, outputs) for outputs in (counts[:2] if form.kind == "plain" else counts)]
    tile = min(tiles, key=lambda tile: tile.row_cycles)
    ways = [Pass(problem, machine, tile, PaddedBand(problem))]
    if not (problem.y.is_padded or x.is_padded):
        ways.append(Pass(problem, machine, tile, band=None))
    return Kernel(problem, lambda band: [way.variant(band) for way in ways], Rows.sliding(problem.y, problem.batches))


@dataclass(frozen=True, eq=False)
class Tile:
    """The unrolled body takes either the whole filter, or some taps of one of its rows."""

    problem: Depthwise
    form: Form
    sum_type: str
    outputs: int

    def spans(self, taps: int) -> list[list[int]]:
        """Split a row's taps into groups whose weights fit in the registers that the sums leave."""
        groups = ceil_div(taps, _FREE_REGISTERS - self.outputs)
        return [span.tolist() for span in np.array_split(np.arange(taps), groups)]

    def uses(self, span: list[int]) -> dict[int, list[tuple[int, int]]]:
        """Map each column of the input, in order, to the (output, tap) pairs that read it."""
        x, found = self.problem.x, dict[int, list[tuple[int, int]]]()
        for output in range(self.outputs):
            for tap in span:
                found.setdefault(output * x.stride + tap * x.dilation, []).append((output, tap))
        return dict(sorted(found.items()))

    def _loads(self, taps: int) -> int:
        return taps + sum(len(self.uses(span)) for span in self.spans(taps))

    @property
    def _product_instructions(self) -> int:
        return _LONG_SUM_INSTRUCTIONS if self.sum_type == "uint64_t" else 1

    def _instructions(self, taps: int) -> int:
        return self._loads(taps) + taps * self.outputs * self._product_instructions

    @cached_property
    def taps(self) -> int:
        count = self.problem.x.taps
        divisors = [n for n in range(min(count, _MOST_BODY_INSTRUCTIONS), 0, -1) if count % n == 0]
        return next(n for n in divisors if self._instructions(n) <= _MOST_BODY_INSTRUCTIONS)

    @cached_property
    def rows(self) -> int:
        y, x = self.problem.y, self.problem.x
        fits = self.taps == x.taps and y.taps * self._instructions(x.taps) <= _MOST_BODY_INSTRUCTIONS
        return y.taps if fits else 1

    @cached_property
    def code_bytes(self) -> int:
        body = _INSTRUCTION_BYTES * self.rows * self._instructions(self.taps)
        return round(body) + self.form.bytes_in_c * self.outputs

    @cached_property
    def row_cycles(self) -> float:
        """The cycles for one channel of one row of the output."""
        y, x = self.problem.y, self.problem.x
        pieces = y.taps * x.taps // self.taps
        tile = pieces * (self._instructions(self.taps) + (_LOAD_CYCLES - 1) * self._loads(self.taps))
        if byte_offset(self.problem.filters):
            tile += y.taps * x.taps
        if pieces > self.rows:
            tile += pieces * _TURN_CYCLES
        tile += self.outputs * (self.form.cycles_in_c - _WORDS_SAVED_CYCLES) + _TILE_CYCLES
        tile += _STEP_BACK_CYCLES if x.outputs % self.outputs else 0
        return ceil_div(x.outputs, self.outputs) * tile + _ROW_CYCLES


@dataclass(frozen=True, eq=False)
class Pass:
    """Each channel is stored as its sum's first value, its rescaling words, and a byte for each weight."""

    problem: Depthwise
    machine: Machine
    tile: Tile
    band: PaddedBand | None

    @property
    def pitch(self) -> int:
        """The distance in elements between the rows that the tiles read."""
        return self.band.pitch if self.band else self.problem.x.length * self.problem.source_pitch

    @property
    def weight_offset(self) -> int:
        return byte_offset(self.problem.filters)

    @property
    def channel_words(self) -> int:
        return 1 + self.tile.form.word_count + ceil_div(self.problem.filters[0].size, 4)

    @cached_property
    def form(self) -> Form:
        """The sums start with the zero point's share, because inputs are multiplied as they are stored."""
        return self.tile.form.adding(-self.problem.source.zero_point * self.problem.filters.sum((1, 2), dtype=np.int64))

    @property
    def _code_bytes(self) -> int:
        return self.tile.code_bytes + _LOOP_BYTES + (padded_band.CODE_BYTES if self.band else 0)

    def variant(self, band: int) -> Variant:
        problem = self.problem
        cycles = problem.batches * sum(times * self._band_cycles(n) for n, times in bands(problem.y.outputs, band))
        flash = 4 * self.channel_words * problem.channels + self._code_bytes
        if not self.band:
            return Variant(self._code, cycles, flash)
        scratch = round_up(self.band.bytes_for(problem.y.span(band)), 4)
        return Variant(self._code, cycles, flash, scratch, overwrites=(0,))

    def _band_cycles(self, rows: int) -> float:
        problem, machine, size = self.problem, self.machine, 4 * self.channel_words
        reads = 1 if size <= machine.data_cache_bytes else rows * ceil_div(problem.x.outputs, self.tile.outputs)
        overhead = _CHANNEL_CYCLES if problem.x.outputs > 2 else _INLINED_CHANNEL_CYCLES
        channel = rows * self.tile.row_cycles + overhead + reads * machine.flash_cycles_per_byte * size
        staging = self.band.cycles(problem.y.span(rows)) if self.band else 0
        return problem.channels * channel + staging + machine.call(self._code_bytes)

    def _code(self) -> Code:
        taps = (self.problem.filters.reshape(self.problem.channels, -1) - self.weight_offset).astype(np.int8)
        stream = np.column_stack([self.form.bias.astype(np.int32), self.form.words, in_words(taps)])
        return Code("depthwise", {"layer": self}, {"stream": stream})
