"""The inner loops of a convolution: tiles of 2 pixels by 4 channels, or by 2."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np

from nnbake.backends.dsp import smlad
from nnbake.backends.dsp.convolution_loops import Reduction
from nnbake.backends.dsp.encodings import (
    CHAIN_OFFSET,
    CHAIN_ROWS,
    HIGH_BYTES,
    PAIRED_LIMIT,
    Encoding,
    can_pair,
    encode,
    encode_starts,
    sxtb16_order,
)
from nnbake.backends.dsp.rescaling import Rescaling
from nnbake.backends.dsp.smlad import Load, Start, load
from nnbake.backends.dsp.thumb import LDM_BYTES, LONGEST_ADVANCE, SHORT_LOAD_REACH
from nnbake.backends.dsp.tile_shapes import Shape
from nnbake.backends.machine import Machine
from nnbake.backends.portable.rescale_forms import Form
from nnbake.backends.portable.weights import is_wide, stepping_back
from nnbake.ir.arithmetic import ceil_div, round_up

PIXELS = 2
GROUP = 4  # channels

_TYPICAL_BODY = 8  # pairs: a longer body takes as many cycles for each
_TILE_INSTRUCTIONS = 6
_SHORT_BYTES = 16  # that a tile's 16-bit instructions save, outside its body
_LOOP_BYTES = 20
_LINE_BYTES = 44
_GROUP_BYTES = 64
_ENTRY_BYTES = 36
_TURN_CYCLES = 5
_COUNTED_TURN_CYCLES = 3
_LOOP_START_CYCLES = 2
_LINE_CYCLES = 12
_GROUP_CYCLES = 20
_COPY_START_CYCLES = 10
_LINKING_BYTES = 52  # more than a plain copy takes
_LINKING_START_CYCLES = 55  # with copying the biases and the rescaling words
_LINKING_PAIR_CYCLES = 10.5  # flash stalls apart
WEIGHT_COPY_CYCLES_PER_BYTE = 1.25  # by LDM from flash and STM


class Step(NamedTuple):
    scratch: int  # bytes
    output: int  # elements


class Walk(NamedTuple):
    """A band's pixels are taken in lines, two at a time."""

    along: Literal["x", "y", "all"]  # all: the band is one line
    pixel: Step
    line: Step
    steps_back: bool  # a line has two pixels or more, so an odd one can end in a tile that overlaps the one before
    copy_at: int = 0  # bytes from a staged row to any copy of it, where a tile reads its second pixel

    @property
    def second(self) -> int:
        """These are the bytes from a tile's first pixel to its second."""
        return self.pixel.scratch + self.copy_at


@dataclass(frozen=True)
class _Patches:
    """r0 points into the staged input, and r1 into the group's stream.

    The body's last loads advance the pointers for free where they can, so these run a little behind its first pair.
    """

    reduction: Reduction
    walk: Walk
    shape: Shape
    is_lead: bool = False  # these are the pairs before the loop

    @property
    def advances(self) -> int:
        """The body moves r0 by so many bytes: on to its next turn, or with no loop to the next tile."""
        reduction, tile = self.reduction, PIXELS * self.walk.pixel.scratch
        if reduction.loops:
            return 2 * reduction.loops[0].step if reduction.advances_for_free else 0
        return tile if 2 * reduction.body[-1] + self.walk.second < tile <= LONGEST_ADVANCE else 0

    @property
    def _advancing_pixel(self) -> int:
        return 0 if self.reduction.loops else 1

    @property
    def input_lag(self) -> int:
        """r0 starts so many bytes before the tile's first input."""
        last = 2 * self.reduction.body[-1] + self._advancing_pixel * self.walk.second
        return (self.advances - last if self.advances else 0) - 4 * self.reduction.lead

    @property
    def weight_lag(self) -> int:
        """r1 starts so many bytes before the group's biases."""
        before_loop = self.shape.multiplies + self.reduction.lead * self.shape.words_each_pair
        return 4 * (1 - before_loop) if self.reduction.loops else 0

    def weight_offset(self, word: int) -> int:
        skipped = 0 if self.is_lead else self.reduction.lead * self.shape.words_each_pair
        return self.weight_lag + 4 * (self.shape.multiplies + skipped + word)

    def input_offset(self, pair: int, pixel: int) -> int:
        start = 4 * pair if self.is_lead else 4 * self.reduction.lead + 2 * self.reduction.body[pair]
        return self.input_lag + start + pixel * self.walk.second

    def load(self, run: Load) -> list[str]:
        last_pair, words = -1 if self.is_lead else len(self.reduction.body) - 1, enumerate(run.registers, run.first)
        if run.of_weights:
            last = (last_pair + 1) * self.shape.words_each_pair - 1 if self.reduction.loops else None
            return [load(register, "r1", self.weight_offset(word), word == last) for word, register in words]
        last = last_pair * PIXELS + self._advancing_pixel if self.advances else None
        in_order = sorted(words, key=lambda each: each[0] == last)
        return [load(name, "r0", self.input_offset(*divmod(word, PIXELS)), word == last) for word, name in in_order]

    @cached_property
    def code_bytes(self) -> int:
        """The loads of one pair are short only two at a time, as thumb.py keeps them."""
        size, words = 4 * self.reduction.unrolled * smlad.instruction_count(self.shape, 1), self.shape.words_each_pair
        for pair in range(len(self.reduction.body) - 1):
            offsets = [self.input_offset(pair, pixel) for pixel in range(PIXELS)]
            offsets += [self.weight_offset(pair * words + word) for word in range(words)]
            size -= 4 * (sum(0 <= offset <= SHORT_LOAD_REACH and offset % 4 == 0 for offset in offsets) // 2)
        return size


_patches = lru_cache(4096)(_Patches)  # layers of one shape weigh the same loops


@dataclass(frozen=True, eq=False)
class Tiles:
    """They compute `count` of the layer's channels, from `first`."""

    machine: Machine
    filters: np.ndarray
    form: Form
    zero_point: int  # of the inputs, as the tiles read them
    first: int
    count: int
    chained: bool = field(default=False, kw_only=True)  # a group's weights become a chain's links as they go to RAM

    @property
    def lanes(self) -> int:
        return GROUP if self.count > 2 else 2

    @cached_property
    def channels(self) -> np.ndarray:
        return self.first + stepping_back(self.count, self.lanes)

    @cached_property
    def rescaling(self) -> Rescaling:
        return Rescaling(self.form)

    @cached_property
    def wide(self) -> bool:
        return is_wide(self.filters)

    def _can_share_words(self, channels: np.ndarray) -> bool:
        """These channels' weights and sums have room to be held times 256."""
        form = self.form
        if (
            self.wide
            or form.kind == "plain"
            or (form.kind == "scaled" and np.abs(form.words[:, 1]).max() >= PAIRED_LIMIT // 2)
        ):
            return False
        return bool(form.largest[channels].max() < PAIRED_LIMIT and can_pair(self.filters[channels]))

    @cached_property
    def paired(self) -> bool:
        return self._can_share_words(self.channels[:, 1::2])

    @property
    def can_chain(self) -> bool:
        return self.lanes == CHAIN_ROWS and self._can_share_words(self.channels)

    @cached_property
    def shape(self) -> Shape:
        """This is how the tiles read their weights."""
        return Shape(self.lanes, PIXELS, Encoding.LINKS if self.chained else Encoding.of(self.paired, self.wide))

    @cached_property
    def stored_shape(self) -> Shape:
        """This is how the weights lie in flash."""
        return self.shape._replace(encoding=Encoding.CHAINED) if self.chained else self.shape

    @property
    def linking_constants(self) -> tuple[int, int]:
        """These turn the stored links into those that the tiles read."""
        return HIGH_BYTES, CHAIN_OFFSET

    @property
    def gains(self) -> list[int]:
        """Each lane's sum is left shifted by so many bits. Only a scaled form takes that off for free."""
        return self.shape.gains(keep_gain=self.form.kind == "scaled")

    @cached_property
    def _first_sum_is_small(self) -> bool:
        """Part of the way through, a sum has yet to meet some of the zero points that its bias makes up for."""
        first = self.channels[:, 0]
        unmet = abs(self.zero_point) * np.abs(self.filters[first].astype(np.int64)).sum((1, 2, 3))
        return bool((self.form.largest[first] + unmet).max() < smlad.COUNTING_LIMIT)

    def counts_in_sum(self, reduction: Reduction) -> bool:
        """The top bits of the first sum can count the turns of the innermost loop, which has no register of its own."""
        if self.chained or not reduction.loops:  # A chain leaves a register for that.
            return False
        return reduction.loops[0].times <= smlad.MOST_COUNTED_TURNS and self._first_sum_is_small

    def patches(self, walk: Walk, reduction: Reduction) -> _Patches:
        return _patches(reduction, walk, self.shape)

    def lead(self, walk: Walk, reduction: Reduction) -> str:
        patches = replace(self.patches(walk, reduction), is_lead=True)
        return smlad.products(self.shape, reduction.lead, patches, Start.LAST_VECTOR)

    def products(self, walk: Walk, reduction: Reduction) -> str:
        """With no loop, the first pixel's sums take the biases from the second's as they go."""
        start = Start.OWN if reduction.loops else Start.LAST_VECTOR
        return smlad.products(self.shape, len(reduction.body), self.patches(walk, reduction), start)

    def unpair(self) -> str:
        return smlad.unpair(self.shape, keep_gain=self.form.kind == "scaled")

    @cached_property
    def _fixed_instructions(self) -> int:
        """These load a tile's biases, and lead from its sums to its stored results and the next tile."""
        word_loads = PIXELS * 4 if self.form.kind == "long" else 2
        each_lane = word_loads + PIXELS * (self.rescaling.instructions + 1)
        return self.shape.multiplies + len(self.unpair().splitlines()) + self.lanes * each_lane + _TILE_INSTRUCTIONS

    def line_bytes(self, walk: Walk, reduction: Reduction) -> int:
        """This code runs for each line, and has to stay in the instruction cache."""
        loops = len(reduction.loops) * _LOOP_BYTES + (_LINE_BYTES if walk.along != "all" else 0)
        return self.patches(walk, reduction).code_bytes + 4 * self._fixed_instructions - _SHORT_BYTES + loops

    def _group_bytes(self, walk: Walk, reduction: Reduction) -> int:
        return self.line_bytes(walk, reduction) + _GROUP_BYTES + _LINKING_BYTES * self.chained

    def code_bytes(self, walk: Walk, reduction: Reduction) -> int:
        return self._group_bytes(walk, reduction) + _ENTRY_BYTES

    def stream_bytes(self, reduction: Reduction) -> int:
        """One group takes these in flash."""
        weights = self.stored_shape.words_each_pair * reduction.pairs
        return 4 * (self.shape.multiplies + weights + self.lanes * self.form.word_count)

    def copy_bytes(self, reduction: Reduction) -> int:
        """One group takes these in RAM."""
        stream = self.stream_bytes(reduction)
        return stream + 4 * reduction.pairs if self.chained else round_up(stream, LDM_BYTES)

    def tile_cycles(self, walk: Walk, reduction: Reduction, copied: bool = True) -> float:
        straddles = sum((walk.second % 4 != 0, walk.line.scratch % 4 != 0, not reduction.is_aligned))
        body = min(len(reduction.body), _TYPICAL_BODY)
        pair = smlad.cycles(self.shape, body, from_flash=not copied) / body
        if self.chained and self.machine.dual_issue:  # Every load then has a multiply to start beside.
            pair = self.shape.multiplies * PIXELS / self.machine.pace
        pair += straddles * self.machine.unaligned_cycles
        looping = 0.0
        for level, loop in enumerate(reduction.loops):
            is_counted = level == 0 and (self.chained or self.counts_in_sum(reduction))
            turn = _COUNTED_TURN_CYCLES if is_counted else _TURN_CYCLES
            turn += level > 0 or not reduction.advances_for_free
            looping = loop.times * (looping + turn) + 1 + self.machine.loop_exit_cycles
        if reduction.loops:
            looping += _LOOP_START_CYCLES - self.chained + (0 if reduction.lead else self.shape.multiplies)
        load_runs = {"long": PIXELS * self.lanes}.get(self.form.kind, 1) + (0 if walk.steps_back else self.lanes)
        return pair * reduction.pairs + looping + self._fixed_instructions + load_runs

    def cycles(self, lines: int, length: int, walk: Walk, reduction: Reduction, copied: bool) -> float:
        machine, stream, tile = self.machine, self.stream_bytes(reduction), self.tile_cycles(walk, reduction, copied)
        group: float = _GROUP_CYCLES
        if (size := self._group_bytes(walk, reduction)) > machine.code_cache_bytes:
            group += machine.fetch_cycles_per_byte * size
        if self.chained:
            group += _LINKING_START_CYCLES + _LINKING_PAIR_CYCLES * reduction.pairs
            group += machine.stream_cycles_per_byte * stream
        elif copied:
            group += _COPY_START_CYCLES + WEIGHT_COPY_CYCLES_PER_BYTE * stream
        elif stream <= machine.data_cache_bytes:
            group += machine.flash_cycles_per_byte * stream
        else:
            tile += machine.flash_cycles_per_byte * stream
        line = ceil_div(length, PIXELS) * tile + _LINE_CYCLES + machine.loop_exit_cycles
        return len(self.channels) * (group + lines * line)

    def stream(self, reduction: Reduction, shuffled: bool) -> np.ndarray:
        """Each group gets its biases, its weights in the order of the loops, and each channel's rescaling words."""
        groups = len(self.channels)
        runs = self.filters.reshape(len(self.filters), -1, reduction.run)
        runs = np.pad(sxtb16_order(runs) if shuffled else runs, ((0, 0), (0, 0), (0, reduction.overrun)))
        weights = encode(runs[self.channels].reshape(groups, self.lanes, -1), self.stored_shape.encoding)
        bias = self.form.bias - self.zero_point * self.filters.sum((1, 2, 3), dtype=np.int64)
        starts, words = encode_starts(bias[self.channels], self.shape.encoding), self.form.words[self.channels]
        words[:, :, 1] <<= np.array(self.gains, np.int32)
        return np.hstack([starts, weights.view(np.int32), words.reshape(groups, -1)])
