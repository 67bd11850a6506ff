"""3x3 convolution by Winograd's F(2x4, 3x3) or F(2x2, 3x3), in integers: 3 or 4 multiplies an output instead of 9.

The transforms leave out their fractions, so every step is exact and the result is a whole multiple of the sum.
Filters stay 3x3 in flash and are transformed four at a time.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from nnbake.backends.dsp import smlad, winograd_transforms
from nnbake.backends.dsp.convolution_tiles import GROUP
from nnbake.backends.dsp.encodings import Encoding, sxtb16_order
from nnbake.backends.dsp.rescaling import Rescaling
from nnbake.backends.dsp.smlad import Load, Start, load
from nnbake.backends.dsp.staging import staging_cycles, staging_of
from nnbake.backends.dsp.thumb import GREATEST_OFFSET, cycles_of
from nnbake.backends.dsp.tile_shapes import Shape
from nnbake.backends.dsp.winograd_algorithms import ACROSS, DOWN, Algorithm
from nnbake.backends.kernel import Code, Variant, bands
from nnbake.backends.machine import Machine
from nnbake.backends.portable.rescale_forms import Form
from nnbake.backends.portable.staging import Staging
from nnbake.backends.portable.weights import stepping_back
from nnbake.backends.portable.winograd import has_winograd_form
from nnbake.ir.arithmetic import ceil_div, round_up
from nnbake.ir.problems import Convolution

_SHAPE = Shape(rows=GROUP, vectors=2, encoding=Encoding.HALFWORDS)
_LONGEST_BODY = 32  # pairs of input channels
_DEEPEST = 432  # input channels
_INPUT_RANGE = 255

# A batch is the two tiles whose sums are in registers together.
_BATCH_HEADER_BYTES = 16  # where the two output rows of each tile start
_SUMS_BYTES = 4 * GROUP * _SHAPE.vectors  # for each position, after its filters

_LOOPS_BYTES = 112  # of the products' routine
_TURN_BYTES = 20
_ENTRIES_BYTES = 90
_DRIVER_BYTES = 400
_TILE_ROW_CYCLES = 300
_INPUT_CALL_CYCLES = 60
_POSITION_CYCLES = 16
_TURN_CYCLES = 7
_COLUMN_CYCLES = 8
_ROW_INSTRUCTIONS = 4  # to load a channel's words, for each row of outputs
_LANE_CYCLES = 8
_BATCH_CYCLES = 50
_GROUP_CYCLES = 80


def winograd_methods(conv: Convolution, machine: Machine, form: Form) -> list["Winograd"]:
    if not has_winograd_form(conv) or conv.depth > _DEEPEST or form.kind not in ("scaled", "twice"):
        return []
    largest_sum = _INPUT_RANGE * int(np.abs(conv.filters.astype(np.int32)).sum((1, 2, 3)).max())
    return [
        Winograd(conv, machine, form, across)
        for across in ACROSS
        if across.tile <= conv.x.outputs
        and across.tile * conv.output_pitch <= GREATEST_OFFSET
        and DOWN.gain * across.gain * largest_sum < 1 << 31
    ]


@dataclass(frozen=True)
class _Transformed:
    """r0 points at a position in the batch's inputs, and r1 at the same position in the group's filters."""

    first_pair: int

    def load(self, run: Load) -> list[str]:
        pointer, words = ("r1", GROUP) if run.of_weights else ("r0", _SHAPE.vectors)
        first = self.first_pair * words + run.first
        return [load(register, pointer, 4 * word) for word, register in enumerate(run.registers, first)]


@dataclass(frozen=True, eq=False)
class Winograd:
    """Scratch holds the transformed input, batch by batch; then either four staged rows, or the transformed filters.

    Both hold each position's pairs of channels in a run.
    """

    conv: Convolution
    machine: Machine
    form: Form
    across: Algorithm

    @cached_property
    def _finish_instructions(self) -> int:
        """These lead from one row of a tile's transformed sums to its stored results."""
        zero_point = self.form.kind == "twice"
        return self.across.tile * (self.rescaling.instructions + 2) + _ROW_INSTRUCTIONS + zero_point

    def _products_bytes(self, turns: int) -> int:
        body = ceil_div(self.conv.depth, 2 * turns)
        rows = winograd_transforms.outputs(self.across, self._filter_pitch(ceil_div(self.conv.depth, 2)))
        outputs = 4 * sum(len(code) + self._finish_instructions for code, _ in rows)
        return outputs + smlad.code_bytes(_SHAPE, body + 1) + _LOOPS_BYTES + (_TURN_BYTES if turns > 1 else 0)

    @cached_property
    def turns(self) -> int:
        """The unrolled body shares the instruction cache with the output transform."""
        pairs = ceil_div(self.conv.depth, 2)
        options = range(ceil_div(pairs, _LONGEST_BODY), pairs + 1)
        fitting = [turns for turns in options if self._products_bytes(turns) <= self.machine.code_cache_bytes]
        return min(fitting or options, key=self._position_cycles)

    @property
    def body(self) -> int:
        return ceil_div(self.conv.depth, 2 * self.turns)

    @property
    def pairs(self) -> int:
        return self.turns * self.body

    @property
    def positions(self) -> int:
        return DOWN.size * self.across.size

    @property
    def input_pitch(self) -> int:
        return 4 * _SHAPE.vectors * self.pairs

    @staticmethod
    def _filter_pitch(pairs: int) -> int:
        return 4 * GROUP * pairs + _SUMS_BYTES

    @property
    def filter_pitch(self) -> int:
        return self._filter_pitch(self.pairs)

    @property
    def batch_bytes(self) -> int:
        return _BATCH_HEADER_BYTES + self.positions * self.input_pitch

    @cached_property
    def staging(self) -> Staging:
        return staging_of(self.conv, round_up(self.conv.x.width * self.conv.depth, 2))

    @cached_property
    def rescaling(self) -> Rescaling:
        return Rescaling(self.form)

    @property
    def input_transform(self) -> list[str]:
        return winograd_transforms.inputs(self.across, self.input_pitch, 2 * self.staging.pitch, 2 * self.conv.depth)

    @property
    def filter_transform(self) -> list[str]:
        return winograd_transforms.filters(self.across, self.filter_pitch)

    @property
    def output_transform(self) -> list[tuple[list[str], list[str]]]:
        return winograd_transforms.outputs(self.across, self.filter_pitch)

    def products(self, first: int, count: int, from_zero: bool) -> str:
        return smlad.products(_SHAPE, count, _Transformed(first), Start.NOTHING if from_zero else Start.OWN)

    def _batches(self, rows: int) -> int:
        tiles = ceil_div(rows, DOWN.tile) * ceil_div(self.conv.x.outputs, self.across.tile)
        return ceil_div(tiles, _SHAPE.vectors)

    def variant(self, band: int) -> Variant:
        conv, filters_at = self.conv, self._batches(band) * self.batch_bytes
        staged = 2 * (DOWN.size * self.staging.pitch + self.staging.before + 2 * self.pairs)
        scratch = filters_at + max(staged, self.positions * self.filter_pitch)
        cycles = sum(times * self._band_cycles(rows) for rows, times in bands(conv.y.outputs, band))
        channel_bytes = 2 * 9 * self.pairs + 4 * (1 + self.form.word_count)
        flash = round_up(conv.channels, GROUP) * channel_bytes + self._code_bytes
        return Variant(partial(self._code, filters_at), conv.batches * cycles, flash, scratch, overwrites=(0,))

    @cached_property
    def _group_code_bytes(self) -> int:
        return self._products_bytes(self.turns) + 4 * len(self.filter_transform)

    @cached_property
    def _code_bytes(self) -> int:
        return self._group_code_bytes + 4 * len(self.input_transform) + _ENTRIES_BYTES + _DRIVER_BYTES

    def _position_cycles(self, turns: int) -> float:
        body = smlad.cycles(_SHAPE, ceil_div(self.conv.depth, 2 * turns), from_flash=False)
        looping = _TURN_CYCLES * turns + self.machine.loop_exit_cycles if turns > 1 else 0
        return turns * body + looping + _POSITION_CYCLES

    @cached_property
    def _tile_input_cycles(self) -> float:
        straddles = self.positions if self.conv.depth % 2 else 0  # half of the loads are then not aligned
        return _INPUT_CALL_CYCLES + self.pairs * (cycles_of(self.input_transform) + straddles + _TURN_CYCLES / 2)

    @cached_property
    def _group_cycles(self) -> float:
        machine = self.machine
        two_filters = cycles_of(self.filter_transform) + _TURN_CYCLES + machine.stream_cycles_per_byte * 36
        return _GROUP_CYCLES + 2 * self.pairs * two_filters + machine.fetch_cycles_per_byte * self._group_code_bytes

    @cached_property
    def _batch_cycles(self) -> float:
        column = DOWN.size * self._position_cycles(self.turns) + _COLUMN_CYCLES + self.machine.loop_exit_cycles
        lane = sum(cycles_of(code) + self._finish_instructions for code, _ in self.output_transform) + _LANE_CYCLES
        return self.across.size * column + _SHAPE.vectors * GROUP * lane + _BATCH_CYCLES

    def _band_cycles(self, rows: int) -> float:
        batches = self._batches(rows)
        inputs = ceil_div(rows, DOWN.tile) * (staging_cycles(self.staging, DOWN.size) + _TILE_ROW_CYCLES)
        inputs += batches * _SHAPE.vectors * self._tile_input_cycles
        groups = ceil_div(self.conv.channels, GROUP) * (self._group_cycles + batches * self._batch_cycles)
        return inputs + groups + self.machine.call(_DRIVER_BYTES)

    def _code(self, filters_at: int) -> Code:
        """Each group gets 18 bytes for each channel and pair of inputs, and then each channel's bias and words."""
        conv, channels = self.conv, stepping_back(self.conv.channels, GROUP)
        taps = conv.filters.reshape(-1, 9, conv.depth).astype(np.int8)
        taps = sxtb16_order(taps) if self.staging.shuffled else taps
        taps = np.pad(taps, ((0, 0), (0, 0), (0, 2 * self.pairs - conv.depth)))[channels]
        # Two channels' 18 taps make 9 words, each of two taps for two inputs, as SXTB16 takes them apart.
        taps = taps.reshape(len(channels), 2, 9, 2, self.pairs, 2).transpose(0, 4, 1, 2, 5, 3)
        words = np.column_stack([self.form.bias, self.form.words])
        weights = np.ascontiguousarray(taps).reshape(len(channels), -1).view(np.int32)
        stream = np.hstack([weights, words[channels].reshape(len(channels), -1)]).astype(np.int32)
        return Code("winograd", {"layer": self, "down": DOWN, "filters_at": filters_at}, {"stream": stream})
