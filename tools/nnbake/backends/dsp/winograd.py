"""3x3 convolution by Winograd's F(2x2, 3x3), in integers: 16 multiplies for four outputs instead of 36.

The usual halves in the filter transform are left out and made up for in the output transform, so every step is
exact and the result is 4 times the sum. Filters stay 3x3 in flash and are transformed four at a time.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnbake.backends.dsp import smlad
from nnbake.backends.dsp.convolution_tiles import GROUP
from nnbake.backends.dsp.rescaling import Rescaling
from nnbake.backends.dsp.smlad import Encoding, Load, Shape, Start, load
from nnbake.backends.dsp.staging import staging_cycles, staging_of
from nnbake.backends.kernel import Code, Variant, bands
from nnbake.backends.machine import Machine
from nnbake.backends.portable.rescale_forms import Form
from nnbake.backends.portable.staging import Staging
from nnbake.backends.portable.weights import is_wide, stepping_back
from nnbake.ir.arithmetic import ceil_div, round_up
from nnbake.ir.problems import Convolution

_SHAPE = Shape(rows=GROUP, vectors=2, encoding=Encoding.HALFWORDS)
_POSITIONS = 16  # in a transformed tile
_LONGEST_BODY = 8  # pairs of input channels, unrolled beside the output transform in the instruction cache
_WIDEST_ROW = 1300  # elements: three rows of them must be within reach of a load

# A batch is the two tiles whose sums are in registers together.
_BATCH_HEADER_BYTES = 16  # where the two output rows of each tile start
_INPUT_BYTES = 4 * _POSITIONS * _SHAPE.vectors  # for each pair of channels, in a batch
_FILTER_BYTES = 4 * _POSITIONS * GROUP  # for each pair of channels, in a group
_SUMS_BYTES = 4 * _POSITIONS * GROUP * _SHAPE.vectors

_CODE_BYTES = 1250  # besides the unrolled body
_DRIVER_BYTES = 400
_TILE_ROW_CYCLES = 300
_INPUT_CALL_CYCLES = 60
_INPUT_PAIR_CYCLES = 75
_UNALIGNED_PAIR_CYCLES = 8
_FILTER_PAIR_CYCLES = 66
_POSITION_CYCLES = 18
_TURN_CYCLES = 7
_OUTPUT_TRANSFORM_CYCLES = 58  # for one tile and channel
_BATCH_CYCLES = 50
_GROUP_CYCLES = 550


def winograd_variants(conv: Convolution, machine: Machine, form: Form, band: int) -> list[Variant]:
    is_3x3 = all((axis.taps, axis.stride, axis.dilation) == (3, 1, 1) and axis.outputs > 1 for axis in (conv.y, conv.x))
    fits = min(conv.channels, conv.depth) >= 4 and max(conv.output_pitch, 3 * conv.depth) <= _WIDEST_ROW
    if not is_3x3 or not fits or conv.source.itemsize > 1 or is_wide(conv.filters):
        return []
    if form.kind not in ("scaled", "twice") or form.largest.max() >= 1 << 29:  # the sums come out times 4
        return []
    return [Winograd(conv, machine, form, band).variant()]


@dataclass(frozen=True)
class _Transformed:
    """r0 points at a position in the batch's inputs, and r1 at the same position in the group's filters."""

    first_pair: int

    def load(self, run: Load) -> list[str]:
        pointer, words, step = ("r1", GROUP, _FILTER_BYTES) if run.of_weights else ("r0", _SHAPE.vectors, _INPUT_BYTES)
        return [
            load(register, pointer, (self.first_pair + word // words) * step + 4 * (word % words))
            for word, register in enumerate(run.registers, run.first)
        ]


@dataclass(frozen=True, eq=False)
class Winograd:
    """Scratch holds the transformed input, batch by batch; then either four staged rows, or the transformed filters
    and the 16 sums of each tile and channel."""

    conv: Convolution
    machine: Machine
    form: Form
    band: int

    @property
    def turns(self) -> int:
        return ceil_div(self.conv.depth, 2 * _LONGEST_BODY)

    @property
    def body(self) -> int:
        return ceil_div(self.conv.depth, 2 * self.turns)

    @property
    def pairs(self) -> int:
        return self.turns * self.body

    @property
    def batch_bytes(self) -> int:
        return _BATCH_HEADER_BYTES + _INPUT_BYTES * self.pairs

    @cached_property
    def staging(self) -> Staging:
        return staging_of(self.conv, round_up(self.conv.x.width * self.conv.depth, 2))

    @cached_property
    def rescaling(self) -> Rescaling:
        return Rescaling(self.form)

    @property
    def filters_at(self) -> int:
        return self._batches(self.band) * self.batch_bytes

    def products(self, first: int, count: int, from_zero: bool) -> str:
        start = Start.NOTHING if from_zero else Start.OWN
        return smlad.products(_SHAPE, count, _Transformed(first), start)

    def _batches(self, rows: int) -> int:
        tiles = ceil_div(rows, 2) * ceil_div(self.conv.x.outputs, 2)
        return ceil_div(tiles, _SHAPE.vectors)

    def variant(self) -> Variant:
        conv = self.conv
        staged = 2 * (4 * self.staging.pitch + self.staging.before + 2 * self.pairs)
        scratch = self.filters_at + max(staged, _FILTER_BYTES * self.pairs + _SUMS_BYTES)
        cycles = sum(times * self._band_cycles(rows) for rows, times in bands(conv.y.outputs, self.band))
        channel_bytes = 2 * 9 * self.pairs + 4 * (1 + self.form.word_count)
        code_bytes = _CODE_BYTES + 4 * smlad.instruction_count(_SHAPE, self.body)
        flash = round_up(conv.channels, GROUP) * channel_bytes + code_bytes
        return Variant(self._code, conv.batches * cycles, flash, scratch, overwrites=(0,))

    def _band_cycles(self, rows: int) -> float:
        batches, pair = self._batches(rows), _INPUT_PAIR_CYCLES + (_UNALIGNED_PAIR_CYCLES if self.conv.depth % 2 else 0)
        inputs = ceil_div(rows, 2) * (staging_cycles(self.staging, 4) + _TILE_ROW_CYCLES)
        inputs += batches * _SHAPE.vectors * (_INPUT_CALL_CYCLES + pair * self.pairs)
        position = self.turns * smlad.cycles(_SHAPE, self.body, from_flash=False) + _POSITION_CYCLES
        if self.turns > 1:
            position += _TURN_CYCLES * self.turns + 1
        outputs = _SHAPE.vectors * GROUP * (_OUTPUT_TRANSFORM_CYCLES + 4 * self.rescaling.instructions)
        batch = _POSITIONS * position + outputs + _BATCH_CYCLES
        group = _GROUP_CYCLES + GROUP * _FILTER_PAIR_CYCLES * self.pairs + batches * batch
        return inputs + ceil_div(self.conv.channels, GROUP) * group + self.machine.call(_DRIVER_BYTES)

    def _code(self) -> Code:
        """Each group gets 18 bytes for each channel and pair of inputs, and then each channel's bias and words."""
        conv, channels = self.conv, stepping_back(self.conv.channels, GROUP)
        taps = conv.filters.reshape(-1, 9, conv.depth).astype(np.int8)
        taps = smlad.sxtb16_order(taps) if self.staging.shuffled else taps
        taps = np.pad(taps, ((0, 0), (0, 0), (0, 2 * self.pairs - conv.depth)))[channels]
        # Two channels' 18 taps make 9 words, each of two taps for two inputs, as SXTB16 takes them apart.
        taps = taps.reshape(len(channels), 2, 9, 2, self.pairs, 2).transpose(0, 4, 1, 2, 5, 3)
        words = np.column_stack([4 * self.form.bias, self.form.words])
        if self.form.kind == "scaled":
            words[:, 2] *= 4
        weights = np.ascontiguousarray(taps).reshape(len(channels), -1).view(np.int32)
        stream = np.hstack([weights, words[channels].reshape(len(channels), -1)]).astype(np.int32)
        return Code("winograd", {"layer": self}, {"stream": stream})
