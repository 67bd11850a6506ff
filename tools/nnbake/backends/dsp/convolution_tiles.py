"""The inner loops of a convolution: tiles of 2 pixels by 4 channels, or by 2."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from nnbake.backends.dsp import smlad
from nnbake.backends.dsp.convolution_loops import Reduction
from nnbake.backends.dsp.rescaling import Rescaling
from nnbake.backends.dsp.smlad import PAIRED_LIMIT, Encoding, Load, Shape, Start, load
from nnbake.backends.dsp.thumb import SHORT_LOAD_REACH
from nnbake.backends.machine import Machine
from nnbake.backends.portable.rescale_forms import Form
from nnbake.backends.portable.weights import is_wide, stepping_back
from nnbake.ir.arithmetic import ceil_div

PIXELS = 2
GROUP = 4  # channels

_LOOPS_BYTES = 170  # over groups, lines and tiles
_TILE_CYCLES = 9
_LINE_CYCLES = 12
_GROUP_CYCLES = 20
_COPY_START_CYCLES = 10
WEIGHT_COPY_CYCLES_PER_BYTE = 1.25  # by LDM from flash and STM


class Step(NamedTuple):
    scratch: int  # bytes
    output: int  # elements


class Walk(NamedTuple):
    """A band's pixels are taken in lines, two at a time."""

    along: Literal["x", "y", "all"]  # all: the band is one line
    pixel: Step
    line: Step


@dataclass(frozen=True)
class _Patches:
    """r0 points into the staged input, and r1 into the group's stream.

    In a loop, the body's last loads advance the pointers for free, so these run a little behind.
    """

    reduction: Reduction
    pixel_bytes: int
    shape: Shape

    @property
    def input_lag(self) -> int:
        reduction = self.reduction
        return 2 * (reduction.loops[0].step - reduction.body[-1]) if reduction.advances_for_free else 0

    @property
    def weight_lag(self) -> int:
        return 4 if self.reduction.loops else 0

    def load(self, run: Load) -> list[str]:
        body, words = self.reduction.body, enumerate(run.registers, run.first)
        if run.of_weights:
            first = self.weight_lag or 4 * self.shape.rows  # with no loop, r1 stays before the biases
            last = len(body) * self.shape.words_each_pair - 1 if self.reduction.loops else None
            return [load(register, "r1", first + 4 * word, advances=word == last) for word, register in words]
        loads = []
        for word, register in words:
            pair, pixel = divmod(word, PIXELS)
            advances = self.reduction.advances_for_free and (pair, pixel) == (len(body) - 1, 0)
            loads.append(load(register, "r0", 2 * body[pair] + self.input_lag + pixel * self.pixel_bytes, advances))
        return sorted(loads, key=lambda text: text.endswith("!"))


@dataclass(frozen=True, eq=False)
class Tiles:
    """They compute `count` of the layer's channels, from `first`."""

    machine: Machine
    filters: np.ndarray
    form: Form
    first: int
    count: int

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

    @cached_property
    def paired(self) -> bool:
        odd, form = self.channels[:, 1::2], self.form
        if (
            self.wide
            or form.kind == "plain"
            or (form.kind == "scaled" and np.abs(form.words[:, 1]).max() >= PAIRED_LIMIT // 2)
        ):
            return False
        return bool(form.largest[odd].max() < PAIRED_LIMIT and smlad.can_pair(self.filters[odd]))

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.lanes, PIXELS, Encoding.of(self.paired, self.wide))

    def patches(self, walk: Walk, reduction: Reduction) -> _Patches:
        return _Patches(reduction, walk.pixel.scratch, self.shape)

    def products(self, walk: Walk, reduction: Reduction) -> str:
        """With no loop, the first pixel's sums take the biases from the second's as they go."""
        start, patches = Start.OWN if reduction.loops else Start.LAST_VECTOR, self.patches(walk, reduction)
        return smlad.products(self.shape, len(reduction.body), patches, start)

    def unpair(self) -> str:
        return smlad.unpair(self.shape, keep_gain=True)

    @cached_property
    def _finish_instructions(self) -> int:
        """These lead from a tile's sums to its stored results."""
        unpairing = (1 if self.form.kind == "scaled" else 2) if self.paired else 0
        word_loads = {"long": 10, "scaled": 2.5}.get(self.form.kind, 3)
        return int(self.lanes * (unpairing + word_loads + PIXELS * (self.rescaling.instructions + 1)))

    @property
    def fixed_bytes(self) -> int:
        """The code takes these besides its unrolled body."""
        return 4 * self._finish_instructions + _LOOPS_BYTES

    def pair_bytes(self, walk: Walk) -> int:
        """The code takes these for each pair of inputs in the body. Few of its loads are near enough to be short."""
        is_near = walk.pixel.scratch <= SHORT_LOAD_REACH // 2
        return 4 * (smlad.instruction_count(self.shape, 1) - (2 if is_near else 1))

    def stream_bytes(self, reduction: Reduction) -> int:
        """One group takes these."""
        return 4 * (self.lanes * (1 + self.form.word_count) + self.shape.words_each_pair * reduction.pairs)

    def cycles(self, lines: int, length: int, walk: Walk, reduction: Reduction, copied: bool) -> float:
        stream, body = self.stream_bytes(reduction), len(reduction.body)
        # A load that straddles two words takes a cycle more.
        straddles = sum((walk.pixel.scratch % 4 != 0, walk.line.scratch % 4 != 0, not reduction.is_aligned))
        pair = smlad.cycles(self.shape, body, from_flash=not copied) / body + straddles
        tile = pair * reduction.pairs + reduction.looping_cycles(self.machine)
        tile += self._finish_instructions + self.lanes + _TILE_CYCLES
        group: float = _GROUP_CYCLES
        if copied:
            group += _COPY_START_CYCLES + WEIGHT_COPY_CYCLES_PER_BYTE * stream
        elif stream <= self.machine.data_cache_bytes:
            group += self.machine.flash_cycles_per_byte * stream
        else:
            tile += self.machine.flash_cycles_per_byte * stream
        line = ceil_div(length, PIXELS) * tile + _LINE_CYCLES + self.machine.loop_exit_cycles
        return len(self.channels) * (group + lines * line)

    def stream(self, reduction: Reduction, shuffled: bool) -> np.ndarray:
        """Each group gets its biases, its weights in the order of the loops, and each channel's rescaling words."""
        groups = len(self.channels)
        runs = self.filters.reshape(len(self.filters), -1, reduction.run)
        runs = np.pad(smlad.sxtb16_order(runs) if shuffled else runs, ((0, 0), (0, 0), (0, reduction.overrun)))
        weights = smlad.encode(runs[self.channels].reshape(groups, self.lanes, -1), self.shape.encoding)
        starts, words = smlad.encode_starts(self.form.bias[self.channels], self.paired), self.form.words[self.channels]
        if self.paired and self.form.kind == "scaled":
            words[:, 1::2, 1] *= 256
        return np.hstack([starts, weights.view(np.int32), words.reshape(groups, -1)])
