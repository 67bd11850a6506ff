"""Convolution over a staged band of the input. Each group of channels passes over all of it, a tile at a time.

Where pairs.py allows, a multiply gives two products. Those tiles want each weight as a halfword, so the weights are
either unpacked into scratch for each band, or stored at twice the size. The plain tile reads bytes, and serves every
layer.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnbake.backends.kernel import Code, Kernel, Rows, Variant, bands
from nnbake.backends.machine import Machine
from nnbake.backends.portable import expansion
from nnbake.backends.portable.convolution_staging import Paired, Widened
from nnbake.backends.portable.pairs import UNPACK_BYTES, PairTile, can_pair, pair_bias
from nnbake.backends.portable.rescale_forms import Form, cheapest_in_c
from nnbake.backends.portable.tiles import Tile, offset_with_zero, short_body
from nnbake.backends.portable.weights import stepping_back
from nnbake.backends.portable.winograd import winograd_methods
from nnbake.ir.arithmetic import ceil_div, round_up
from nnbake.ir.problems import Convolution

# These are pixels by channels. No more sums would stay in Arm's registers.
_PLAIN_SHAPES = ((4, 2), (2, 4), (3, 2), (1, 4))
_PAIRED_SHAPES = ((3, 2), (2, 3), (2, 2), (1, 4))
_LONG_SHAPES = ((2, 2), (1, 2))  # where rescaling takes long integers
_LONG_SUM_INSTRUCTIONS = 3
_LARGEST_STAGED = 1 << 15  # A tile that reaches past the last pixel may read any int16 there.

_TILE_CYCLES = 22
_WORDS_SAVED_CYCLES = 2  # for each output, as a tile loads a channel's rescaling words once
_LINE_CYCLES = 40
_GROUP_CYCLES = 20
_TILE_BYTES = 80
_DRIVER_BYTES = 200


def convolution(problem: Convolution, machine: Machine) -> Kernel:
    form = cheapest_in_c(problem.rescale)
    methods = [_plain(problem, machine, form), *_paired(problem, machine, form)]
    by_winograd = winograd_methods(problem, machine, form)

    def variants(band: int) -> list[Variant]:
        tiled = [min(ways, key=lambda way: way.cycles(band)).variant(band) for ways in methods if ways]
        tiled += [way.variant(band) for way in by_winograd]
        return tiled + expansion.convolution_variants(problem, form, machine, expansion.table_cycles_in_c, band)

    return Kernel(problem, variants, Rows.sliding(problem.y, problem.batches))


def _shapes(shapes: tuple[tuple[int, int], ...], conv: Convolution, machine: Machine) -> list[tuple[int, int]]:
    if machine.tile_sums < max(pixels * channels for pixels, channels in shapes):
        shapes = ((1, machine.tile_sums), (machine.tile_sums, 1))
    return list(dict.fromkeys((pixels, min(channels, conv.channels)) for pixels, channels in shapes))


def _plain(conv: Convolution, machine: Machine, form: Form) -> list["Tiled"]:
    staging, long = Widened(conv), form.sum_type(conv.filters, _LARGEST_STAGED) == "uint64_t"
    tile = Tile(1, 1, staging.runs, form.word_count, short_body(machine), _LONG_SUM_INSTRUCTIONS if long else 1)
    shapes = _shapes(_LONG_SHAPES if form.kind == "plain" else _PLAIN_SHAPES, conv, machine)
    return [Tiled(conv, machine, form, staging, replace(tile, vectors=n, channels=m)) for n, m in shapes]


def _paired(conv: Convolution, machine: Machine, form: Form) -> list[list["Tiled"]]:
    if conv.source.itemsize > 1 or not conv.x.used or form.kind == "plain":
        return []
    if not can_pair(conv.filters.reshape(conv.channels, -1), form.bias):
        return []
    staging, shapes = Paired.of(conv), _shapes(_PAIRED_SHAPES, conv, machine)
    limits = machine.unrolled_bytes, short_body(machine)
    offered = [PairTile(*shape, staging.runs, form.word_count, limit) for shape in shapes for limit in limits]
    tiles = {(tile.vectors, tile.channels, len(tile.body)): tile for tile in offered}.values()
    cached = [tile for tile in tiles if 4 * tile.group_words <= machine.data_cache_bytes]
    return [
        [Unpacking(conv, machine, form, staging, tile) for tile in tiles],
        [Tiled(conv, machine, form, staging, tile) for tile in cached],
    ]


@dataclass(frozen=True, eq=False)
class Tiled:
    """The tiles read their groups from flash."""

    conv: Convolution
    machine: Machine
    form: Form
    staging: Widened
    tile: Tile

    @property
    def unpacked_words(self) -> int:
        return 0

    @cached_property
    def weight_offset(self) -> int:
        return offset_with_zero(self.conv.filters)

    @property
    def sum_type(self) -> str:
        """The C type of the sums. `can_pair` has already proved that those of pairs fit in an int32."""
        return "int32_t" if self.tile.terms > 1 else self.form.sum_type(self.conv.filters, _LARGEST_STAGED)

    @property
    def stored_words(self) -> int:
        return self.tile.group_words

    @cached_property
    def _group_count(self) -> int:
        return ceil_div(self.conv.channels, self.tile.channels)

    @cached_property
    def _tile_bytes(self) -> int:
        return self.tile.body_bytes + self.form.bytes_in_c * self.tile.vectors * self.tile.channels + _TILE_BYTES

    @cached_property
    def _code_bytes(self) -> int:
        return self._tile_bytes + _DRIVER_BYTES

    @cached_property
    def _tile_cycles(self) -> float:
        tile, size = self.tile, 4 * self.tile.group_words
        stalls = self.machine.flash_cycles_per_byte * size if size > self.machine.data_cache_bytes else 0
        offsets = tile.turns * len(tile.body) * tile.channels if tile.terms == 1 and self.weight_offset else 0
        return tile.cycles + stalls + offsets + _TILE_CYCLES

    @cached_property
    def _group_cycles(self) -> float:
        size = 4 * self.tile.group_words
        is_cached = size <= self.machine.data_cache_bytes  # The group is then read from flash only once.
        return _GROUP_CYCLES + (self.machine.flash_cycles_per_byte * size if is_cached else 0)

    def variant(self, band: int) -> Variant:
        staging, tile = self.staging, self.tile
        # The last tile may reach past the last pixel, and its last turn past the window.
        operands = staging.operands(self.conv.y.span(band)) + (tile.vectors - 1) * staging.pixel_step + tile.overrun
        scratch = round_up(staging.operand_bytes * operands, 4) + 4 * self.unpacked_words
        flash = 4 * self._group_count * self.stored_words + self._code_bytes
        return Variant(self._code, self.cycles(band), flash, scratch, overwrites=(0,))

    def cycles(self, band: int) -> float:
        return self.conv.batches * sum(times * self._band_cycles(n) for n, times in bands(self.conv.y.outputs, band))

    def _band_cycles(self, rows: int) -> float:
        tile, width = self.tile, self.conv.x.outputs
        lines, length = (1, rows * width) if self.staging.is_flat else (rows, width)
        outputs = length * tile.channels * (self.form.cycles_in_c - _WORDS_SAVED_CYCLES)
        line = ceil_div(length, tile.vectors) * self._tile_cycles + outputs + _LINE_CYCLES
        sums = self._group_count * (lines * line + self._group_cycles)
        return sums + self.staging.cycles(self.conv.y.span(rows)) + self.machine.call(self._code_bytes)

    def _code(self) -> Code:
        conv, staging, channels = self.conv, self.staging, stepping_back(self.conv.channels, self.tile.channels)
        form = self.form.adding(-staging.padding * conv.filters.sum((1, 2, 3), dtype=np.int64))
        filters = np.pad(conv.filters, ((0, 0), (0, 0), (0, 0), (0, staging.depth - conv.depth)))
        runs = filters.reshape(conv.channels, len(staging.runs.starts), -1)
        constants = self._constants(form.bias[channels], runs[channels], form.words[channels])
        return Code("convolution", {"layer": self}, constants)

    def _constants(self, starts: np.ndarray, weights: np.ndarray, words: np.ndarray) -> dict[str, np.ndarray]:
        return {"stream": self.tile.groups(starts, weights, words)}


@dataclass(frozen=True, eq=False)
class Unpacking(Tiled):
    """Each group is stored compactly, and unpacked into scratch before its pass."""

    tile: PairTile

    @property
    def unpacked_words(self) -> int:
        return self.tile.group_words

    @property
    def stored_words(self) -> int:
        return self.tile.compact_words

    @property
    def pair_bias(self) -> int:
        return pair_bias(self.conv.filters)

    @cached_property
    def _code_bytes(self) -> int:
        return self._tile_bytes + _DRIVER_BYTES + UNPACK_BYTES + 4 * self.tile.turns

    @cached_property
    def _tile_cycles(self) -> float:
        return self.tile.cycles + _TILE_CYCLES

    @cached_property
    def _group_cycles(self) -> float:
        return _GROUP_CYCLES + self.tile.unpack_cycles(self.machine, self._tile_bytes)

    def _constants(self, starts: np.ndarray, weights: np.ndarray, words: np.ndarray) -> dict[str, np.ndarray]:
        return {"stream": self.tile.compact_groups(starts, weights, words), "steps": self.tile.steps}
