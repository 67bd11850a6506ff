"""Depthwise convolution: four channels of a band are staged as planes, and each is filtered along its rows."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from nnbake.backends.dsp.depthwise_taps import Taps, plan_taps
from nnbake.backends.dsp.rescaling import Rescaling
from nnbake.backends.dsp.staging import staging_cycles
from nnbake.backends.dsp.thumb import C_SLOWDOWN, GREATEST_OFFSET
from nnbake.backends.kernel import Code, Variant, bands
from nnbake.backends.machine import Machine
from nnbake.backends.portable.rescale_forms import Form
from nnbake.backends.portable.staging import Staging
from nnbake.backends.portable.weights import is_wide
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.problems import Depthwise

_PLANES = 4
_WIDEST_TILE = 8
_WIDEST_LONG_TILE = 6  # the long form of rescaling needs two more registers

_GATHER_BYTES = 260
_DRIVER_BYTES = 100
_LOOPS_BYTES = 150
_UNCACHED_SLOWDOWN = 2.5  # for a loop that does not fit in the instruction cache
_FILTER_ROW_CYCLES = 7  # where rows are not unrolled
_ROW_LOOP_CYCLES = 5
_TILE_CYCLES = 10
_LINE_CYCLES = 7
_CHANNEL_CYCLES = 15
_GROUP_CYCLES = 50
_GATHER_CALL_CYCLES = 45
_GATHER_ROW_CYCLES = 7
_GATHER_WORD_CYCLES = 14.5  # for two pixels of all planes
_CLEAR_WORD_CYCLES = 2


@dataclass(frozen=True)
class Tiling:
    taps: Taps
    byte_weights: bool  # they stay int8 in flash, for a cycle more on each two words
    unrolled: bool  # over the filter's rows

    @property
    def row_words(self) -> int:
        """One row of one filter is stored in so many."""
        return ceil_div(len(self.taps.words), 2) if self.byte_weights else len(self.taps.words)

    @property
    def tap_positions(self) -> list[int]:
        """This is where each tap is among a row's stored elements."""
        found = {
            tap: number // 2 * 4 + number % 2 + 2 * half if self.byte_weights else 2 * number + half
            for number, word in enumerate(self.taps.words)
            for half, tap in enumerate(word)
        }
        return [found[tap] for tap in sorted(found)]

    @property
    def _widenings(self) -> int:
        return self.row_words if self.byte_weights else 0

    @property
    def row_cycles(self) -> int:
        return self.taps.cycles + self._widenings + (0 if self.unrolled else _FILTER_ROW_CYCLES)

    @property
    def row_bytes(self) -> int:
        return 4 * (self.taps.loads + self.taps.multiplies + len(self.taps.words) + self._widenings)


@dataclass(frozen=True, eq=False)
class Planes:
    problem: Depthwise
    machine: Machine
    form: Form

    @cached_property
    def rescaling(self) -> Rescaling:
        return Rescaling(self.form)

    @property
    def planes(self) -> int:
        return min(self.problem.depth, _PLANES)

    @property
    def plane_words(self) -> int:
        """One row of one plane takes so many. A staged row holds the planes side by side."""
        return ceil_div(self.problem.x.width, 2)

    @cached_property
    def staging(self) -> Staging:
        """A single channel is a plane already, and is staged as for a convolution."""
        return Staging.of(self.problem.source, self.problem.x, 1, 2 * self.plane_words)

    def _loop_bytes(self, tiling: Tiling) -> int:
        finish = 4 * tiling.taps.tile * (self.rescaling.instructions + 1)
        return tiling.row_bytes * (self.problem.y.taps if tiling.unrolled else 1) + finish + _LOOPS_BYTES

    def _channel_bytes(self, tiling: Tiling) -> int:
        return 4 * (1 + self.problem.y.taps * tiling.row_words + self.form.word_count)

    def _has_assembly(self, tiling: Tiling) -> bool:
        problem = self.problem
        rows_below = problem.y.reach - 1 if tiling.unrolled else 0
        offsets = (
            4 * (rows_below * self.planes * self.plane_words + tiling.taps.last_word),
            tiling.taps.tile * problem.output_pitch * problem.output.itemsize,
            self._channel_bytes(tiling),
            8 * problem.source_pitch,
            4 * _PLANES * self.plane_words,
        )
        return self.rescaling.has_assembly and max(offsets) <= GREATEST_OFFSET

    def _line_cycles(self, tiling: Tiling) -> float:
        machine, width, tiles = self.machine, tiling.taps.tile, ceil_div(self.problem.x.outputs, tiling.taps.tile)
        tile: float = self.problem.y.taps * tiling.row_cycles + (0 if tiling.unrolled else _ROW_LOOP_CYCLES)
        tile += width * (self.rescaling.instructions + 1) + self.form.word_count + _TILE_CYCLES
        if self._loop_bytes(tiling) > machine.code_cache_bytes:
            tile *= _UNCACHED_SLOWDOWN
        if self._channel_bytes(tiling) > machine.data_cache_bytes:
            tile += machine.flash_cycles_per_byte * self._channel_bytes(tiling)
        line = tiles * tile + (_LINE_CYCLES if tiles > 1 else 0)
        return line if self._has_assembly(tiling) else C_SLOWDOWN * line

    @cached_property
    def tilings(self) -> list[Tiling]:
        """These are the quickest of each kind. A line's tiles must each start on a word."""
        y, x = self.problem.y, self.problem.x
        widest = _WIDEST_LONG_TILE if self.form.kind == "long" else _WIDEST_TILE
        widths = [n for n in range(1, widest + 1) if n == x.outputs or (n < x.outputs + 2 and n * x.stride % 2 == 0)]
        plans = [plan_taps(x.taps, x.stride, x.dilation, width) for width in widths]
        kinds = [{"byte_weights": False, "unrolled": True}, {"byte_weights": True, "unrolled": True}]
        if y.taps > 1:
            kinds.append({"byte_weights": True, "unrolled": False})
        if y.taps > 3:
            kinds.append({"byte_weights": False, "unrolled": False})
        if is_wide(self.problem.filters):
            kinds = [{"byte_weights": False, "unrolled": unrolled} for unrolled in (True, False)[: y.taps]]
        return [min((Tiling(plan, **kind) for plan in plans), key=self._line_cycles) for kind in kinds]

    def variants(self, band: int) -> list[Variant]:
        return [self._variant(tiling, band) for tiling in self.tilings]

    def _variant(self, tiling: Tiling, band: int) -> Variant:
        problem, y, x = self.problem, self.problem.y, self.problem.x
        code_bytes = self._loop_bytes(tiling) + _GATHER_BYTES + _DRIVER_BYTES
        cycles = sum(times * self._band_cycles(rows, tiling, code_bytes) for rows, times in bands(y.outputs, band))
        # A line's last tile may be wider than what is left of the line, and read on.
        overrun = 2 * max(tiling.taps.tile * x.stride, x.before) + 2
        scratch = 4 * y.span(band) * self.planes * self.plane_words + overrun
        flash = problem.channels * self._channel_bytes(tiling) + code_bytes
        overwrites = (0,) if problem.depth <= _PLANES else ()  # one gather then takes all that the band needs
        return Variant(partial(self._code, tiling), problem.batches * cycles, flash, scratch, overwrites)

    def _band_cycles(self, rows: int, tiling: Tiling, code_bytes: int) -> float:
        problem, machine, y, x = self.problem, self.machine, self.problem.y, self.problem.x
        staged_rows = min(y.span(rows), y.length)
        if problem.depth == 1:
            group = staging_cycles(self.staging, staged_rows)
        else:
            words = ceil_div(x.before % 2 + x.used, 2)
            group = _GATHER_CALL_CYCLES + staged_rows * (_GATHER_ROW_CYCLES + _GATHER_WORD_CYCLES * words)
        group += machine.call(code_bytes) if code_bytes > machine.code_cache_bytes else _GROUP_CYCLES
        channel = _CHANNEL_CYCLES + machine.flash_cycles_per_byte * self._channel_bytes(tiling)
        group += self.planes * problem.multiplier * (channel + rows * self._line_cycles(tiling))
        cycles = ceil_div(problem.depth, _PLANES) * group + machine.call(code_bytes)
        if x.is_padded or y.is_padded:
            cycles += _CLEAR_WORD_CYCLES * y.span(rows) * self.planes * self.plane_words
        return cycles

    def _code(self, tiling: Tiling) -> Code:
        """Each output channel gets its bias, the words of each row of its filter, and its rescaling words."""
        count, form = self.problem.channels, self.form
        halves = self.problem.filters[:, :, np.array(tiling.taps.words)]  # channel, row, word, half
        if tiling.byte_weights:
            halves = np.pad(halves, ((0, 0), (0, 0), (0, halves.shape[2] % 2), (0, 0)))
            halves = halves.reshape(count, self.problem.y.taps, -1, 2, 2).swapaxes(3, 4)
        weights = np.ascontiguousarray(halves, np.int8 if tiling.byte_weights else np.int16).reshape(count, -1)
        stream = np.hstack([form.bias[:, None].astype(np.int32), weights.view(np.int32), form.words])
        values = {"layer": self, "tiling": tiling, "has_assembly": self._has_assembly(tiling), "words": stream.shape[1]}
        return Code("depthwise_band", values, {"stream": stream})
