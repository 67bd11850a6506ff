"""3x3 convolution by Winograd's F(2x2, 3x3), in integers: 16 multiplies for four outputs instead of 36.

The usual halves in the filter transform are left out and made up for in the output transform, so every step is
exact and the result is 4 times the sum. Filters stay 3x3 in flash, and are transformed a group at a time.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnbake.backends.kernel import Code, Variant, bands
from nnbake.backends.machine import Machine
from nnbake.backends.portable import padded_band
from nnbake.backends.portable.padded_band import PaddedBand
from nnbake.backends.portable.rescale_forms import Form
from nnbake.backends.portable.tiles import side_by_side
from nnbake.backends.portable.weights import in_words, is_wide, stepping_back
from nnbake.ir.arithmetic import ceil_div, round_up
from nnbake.ir.problems import Convolution

POSITIONS = 16  # in a transformed tile

_TILES = 3  # in a batch, whose sums are in registers together
_DEEPEST = 1024  # channels, so that no sum of transformed products overflows
_MOST_MAGNITUDE = 1 << 21  # of a filter's weights together, so that 4 times its sum does not overflow

_INPUT_CYCLES = 88  # for one tile and input channel
_TILE_CYCLES = 45
_FILTER_CYCLES = 70  # for one filter and input channel
_TURN_CYCLES = 6
_POSITION_CYCLES = 30
_OUTPUT_CYCLES = 80  # for one tile and channel, without rescaling
_BATCH_CYCLES = 100
_GROUP_CYCLES = 60
_INSTRUCTION_BYTES = 3.9
_TRANSFORM_BYTES = 520
_OUTPUT_BYTES = 250
_LOOP_BYTES = 240


def has_winograd_form(conv: Convolution) -> bool:
    """With fewer than four channels on either side, the transforms would cost more than they save."""
    is_3x3 = all((axis.taps, axis.stride, axis.dilation) == (3, 1, 1) and axis.outputs > 1 for axis in (conv.y, conv.x))
    return is_3x3 and min(conv.channels, conv.depth) >= 4 and conv.source.itemsize == 1 and not is_wide(conv.filters)


def winograd_methods(conv: Convolution, machine: Machine, form: Form) -> list["Winograd"]:
    if not has_winograd_form(conv) or conv.depth > _DEEPEST or form.kind == "plain":
        return []
    magnitudes = np.abs(conv.filters.astype(np.int16)).sum((1, 2, 3))
    return [Winograd(conv, machine, form)] if magnitudes.max() < _MOST_MAGNITUDE else []


@dataclass(frozen=True, eq=False)
class Winograd:
    """Scratch holds the transformed input, by batch, input channel, position and tile. After it comes either the
    padded band, or a batch's sums by position and a group's transformed filters by input channel and position."""

    conv: Convolution
    machine: Machine
    form: Form

    tiles = _TILES

    @property
    def channels(self) -> int:
        """The number of channels in a group."""
        return self.machine.tile_sums // _TILES

    @property
    def band(self) -> PaddedBand:
        return PaddedBand(self.conv)

    @property
    def _instructions(self) -> int:
        """The number of instructions for one input channel at one position."""
        return _TILES + self.channels + _TILES * self.channels

    @cached_property
    def body(self) -> int:
        """The number of input channels to unroll. The output transform must fit in the cache beside that loop."""
        room = min(self.machine.unrolled_bytes, self.machine.code_cache_bytes - self._output_bytes - _LOOP_BYTES)
        longest = max(int(room / _INSTRUCTION_BYTES) // self._instructions, 1)
        return min(range(1, longest + 1), key=self._position_cycles)

    def _position_cycles(self, body: int) -> float:
        return ceil_div(self.conv.depth, body) * (body * (self._instructions + 1) + _TURN_CYCLES) + _POSITION_CYCLES

    @cached_property
    def depth(self) -> int:
        """The number of input channels, rounded up to whole turns of the loop. The spare ones get weights of zero."""
        return round_up(self.conv.depth, self.body)

    @property
    def across(self) -> int:
        """The number of tiles in a row."""
        return ceil_div(self.conv.x.outputs, 2)

    @property
    def batch_length(self) -> int:
        return self.depth * POSITIONS * _TILES

    @property
    def group_words(self) -> int:
        """A group is stored as each channel's first sum and rescaling words, and then its taps."""
        return self.channels * (1 + self.form.word_count) + ceil_div(9 * self.depth * self.channels, 4)

    @cached_property
    def _output_bytes(self) -> int:
        return _OUTPUT_BYTES + 4 * self.form.bytes_in_c

    @cached_property
    def _code_bytes(self) -> int:
        body = round(_INSTRUCTION_BYTES * self.body * self._instructions)
        return body + _LOOP_BYTES + self._output_bytes + _TRANSFORM_BYTES + padded_band.CODE_BYTES

    def _batches(self, rows: int) -> int:
        return ceil_div(ceil_div(rows, 2) * self.across, _TILES)

    def variant(self, band: int) -> Variant:
        # Tiles that reach past an odd row or column read what lies there, for outputs that are not stored.
        staged = self.band.bytes_for(round_up(band, 2) + 2) + self.conv.source_pitch
        work = POSITIONS * self.channels * (4 * _TILES + 2 * self.depth)
        scratch = 2 * self._batches(band) * self.batch_length + round_up(max(staged, work), 4)
        flash = 4 * self.group_words * ceil_div(self.conv.channels, self.channels) + self._code_bytes
        return Variant(self._code, self.cycles(band), flash, scratch, overwrites=(0,))

    def cycles(self, band: int) -> float:
        return self.conv.batches * sum(times * self._band_cycles(n) for n, times in bands(self.conv.y.outputs, band))

    def _band_cycles(self, rows: int) -> float:
        conv, machine, batches = self.conv, self.machine, self._batches(rows)
        inputs = self.band.cycles(rows + 2) + batches * _TILES * (_TILE_CYCLES + _INPUT_CYCLES * conv.depth)
        position = self._position_cycles(self.body)
        outputs = ceil_div(rows, 2) * self.across * self.channels * (_OUTPUT_CYCLES + 4 * self.form.cycles_in_c)
        filters = self.channels * self.depth * _FILTER_CYCLES + 4 * machine.flash_cycles_per_byte * self.group_words
        refetching = machine.fetch_cycles_per_byte * machine.code_cache_bytes
        group = batches * (POSITIONS * position + _BATCH_CYCLES) + outputs + filters + refetching + _GROUP_CYCLES
        return inputs + ceil_div(conv.channels, self.channels) * group + machine.call(self._code_bytes)

    def _code(self) -> Code:
        conv, channels = self.conv, stepping_back(self.conv.channels, self.channels)
        form = self.form.adding(-conv.source.zero_point * conv.filters.sum((1, 2, 3), dtype=np.int64))
        taps = np.pad(conv.filters.reshape(-1, 9, conv.depth), ((0, 0), (0, 0), (0, self.depth - conv.depth)))
        taps = taps[channels].transpose(0, 1, 3, 2).reshape(len(channels), -1).astype(np.int8)
        stream = side_by_side(np.column_stack([form.bias, form.words])[channels], in_words(taps))
        return Code("convolution_winograd", {"layer": self}, {"stream": stream})
