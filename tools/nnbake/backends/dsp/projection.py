"""The projections of LSTM and SVDF layers, on matrix tiles."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import ClassVar

import numpy as np

from nnbake.backends.dsp.encodings import PAIRED_LIMIT, Encoding, can_pair
from nnbake.backends.dsp.matrix_tiles import WIDEN_BYTES, Tile
from nnbake.backends.dsp.packing import UNPACK_BYTES, Packing, has_few_values
from nnbake.backends.dsp.thumb import LDM_BYTES
from nnbake.backends.machine import Machine
from nnbake.backends.portable.projection import Projectors, left_shifts, scaling_words
from nnbake.ir.arithmetic import ceil_div, round_up
from nnbake.ir.problems import Projection

_SCALING_BYTES = 32
_BYTE_CYCLES = 0.4  # what a byte of unrolled code may cost
_PACKED_BYTE_CYCLES = 8  # the same where flash is short

_LEAST_CHAINED_PAIRS = 6  # with fewer, undoing the chain costs more than its multiplies save
_GAIN_BITS = 8
_RESCALE_INSTRUCTIONS = 4  # for each sum, with its store
_TILE_INSTRUCTIONS = 12
_ENTRY_BYTES = 50
_VECTOR_LOOP_BYTES = 44
_COPY_BYTES = 52
_UNPACKED_CALL_BYTES = 200  # each group is then a call of its own
_CALL_CYCLES = 75
_TILE_CYCLES = 7
_VECTOR_LOOP_CYCLES = 12
_COPY_START_CYCLES = 6
_COPY_CYCLES_PER_BYTE = 1.17
_UNPACKED_CALL_CYCLES = 110


def offer(projection: Projection, machine: Machine) -> list[Projectors]:
    matrix = projection.matrix
    is_narrow = can_pair(matrix) and bool(projection.largest_sums.max() < PAIRED_LIMIT)

    def tile(encoding: Encoding) -> Tile:
        return Tile(machine, matrix.shape[1], "widened", encoding if is_narrow else Encoding.BYTES, leads=True)

    def projectors(tile: Tile, packing: Packing | None) -> Projectors:
        single = replace(tile, rows=8) if is_narrow and len(matrix) % 8 == 0 else tile
        copies = () if not is_narrow else (False,) if packing else (False, True)
        batched = [TileProjector(projection, replace(tile, vectors=2), copied, packing).unrolled() for copied in copies]
        return Projectors(TileProjector(projection, single, False, packing).unrolled(), batched, not packing)

    paired = tile(Encoding.PAIRED)  # a chain would double a packing's table
    fastest = projectors(tile(Encoding.CHAINED) if paired.pairs >= _LEAST_CHAINED_PAIRS else paired, None)
    packing = Packing.of(paired.weights(matrix)) if has_few_values(matrix) else None
    return [fastest, projectors(paired, packing)] if packing else [fastest]


@dataclass(frozen=True)
class TileProjector:
    projection: Projection
    tile: Tile
    copied: bool  # each group's weights are first copied to RAM, to be read for many vectors
    packing: Packing | None  # or unpacked there

    widen_template: ClassVar[str] = "tile_inputs"
    project_template: ClassVar[str] = "project_tiles"
    widen_code_bytes: ClassVar[int] = WIDEN_BYTES

    def unrolled(self) -> "TileProjector":
        passes, byte_cycles = self.groups * self.vectors**2, _PACKED_BYTE_CYCLES if self.packing else _BYTE_CYCLES
        room = self.tile.machine.code_cache_bytes - self._outer_bytes
        return replace(self, tile=self.tile.unrolled(passes, byte_cycles, room))

    @property
    def vectors(self) -> int:
        return self.tile.vectors

    @property
    def vector_words(self) -> int:
        return self.tile.vector_words

    @property
    def widen_cycles(self) -> float:
        return self.tile.widen_cycles

    @property
    def left_shifts(self) -> list[int | None]:
        return left_shifts(self.projection.scales)

    @cached_property
    def keeps_gain(self) -> bool:
        """Sums can be rescaled while 256 times too large, if their multipliers have the low bits to spare."""
        multipliers = scaling_words(self.projection.scales)[:, 0]
        return not (multipliers % 2**_GAIN_BITS).any() and all((shift or 0) < _GAIN_BITS for shift in self.left_shifts)

    @cached_property
    def divisor_owners(self) -> list[int]:
        """Each of the four scales reads the second word of the first in its run of equal ones."""
        runs = groupby(range(4), scaling_words(self.projection.scales)[:, 1].__getitem__)
        return [run[0] for run in (list(members) for _, members in runs) for _ in run]

    @cached_property
    def groups(self) -> int:
        return len(self.projection.matrix) // self.tile.rows

    @cached_property
    def bias_bytes(self) -> int:
        return 0 if self.projection.bias is None else 4 * self.tile.shape.multiplies

    @cached_property
    def group_bytes(self) -> int:
        return self.bias_bytes + self.tile.weight_bytes

    @cached_property
    def scratch(self) -> int:
        if self.packing:
            return self.bias_bytes + self.packing.scratch(self.tile.weight_bytes)
        return round_up(self.group_bytes, LDM_BYTES) if self.copied else 0

    @cached_property
    def _finish_instructions(self) -> int:
        """These lead from a tile's sums to its stored results and the next tile's first values."""
        each = _RESCALE_INSTRUCTIONS + self.projection.accumulates + sum(self.projection.may_saturate) / 4
        loads = self.bias_bytes // 4 + len(set(self.divisor_owners))
        unpairing = self.tile.unpair_instructions(self.keeps_gain)
        return round(self.vectors * self.tile.rows * each) + unpairing + loads + _TILE_INSTRUCTIONS

    @cached_property
    def _outer_bytes(self) -> int:
        """This code runs for each group, besides the tile's loop."""
        staging = _UNPACKED_CALL_BYTES + UNPACK_BYTES if self.packing else _COPY_BYTES if self.copied else 0
        return 4 * self._finish_instructions + (_VECTOR_LOOP_BYTES if self.vectors > 1 else 0) + staging

    @cached_property
    def code_bytes(self) -> int:
        return self.tile.code_bytes + self._outer_bytes + _ENTRY_BYTES

    @cached_property
    def stream_bytes(self) -> int:
        weights = self.groups * self.tile.weight_bytes
        stored = self.packing.stored_bytes(weights) if self.packing else weights
        return _SCALING_BYTES + self.groups * self.bias_bytes + stored

    def cycles(self, count: int, in_ram: bool = False) -> float:
        machine, tiles = self.tile.machine, ceil_div(count, self.vectors)
        from_flash = not (self.copied or self.packing or in_ram)
        group = tiles * (self.tile.cycles(from_flash) + self._finish_instructions + _TILE_CYCLES)
        if self.vectors > 1:
            group += _VECTOR_LOOP_CYCLES
        if self.packing:
            group += self.packing.cycles(self.tile.weight_bytes, machine) + _UNPACKED_CALL_CYCLES
        elif self.copied:
            group += _COPY_CYCLES_PER_BYTE * self.scratch + _COPY_START_CYCLES
        elif from_flash:
            cached_tiles = tiles - 1 if self.group_bytes <= machine.data_cache_bytes else 0
            group += machine.stream_cycles_per_byte * (self.bias_bytes * tiles - self.group_bytes * cached_tiles)
        return self.groups * group + (self.packing.table_cycles(machine) if self.packing else _CALL_CYCLES)

    def stream(self) -> np.ndarray:
        """After the rescaling words come each group's biases and weights; or if packed, biases, table and indices."""
        projection, weights = self.projection, self.tile.weights(self.projection.matrix)
        starts = np.zeros((self.groups, 0), np.int32) if projection.bias is None else self.tile.starts(projection.bias)
        parts = [scaling_words(projection.scales)]
        if self.packing:
            parts += [starts, self.packing.table, self.packing.pack(weights)]
        else:
            parts.append(np.hstack([starts.view(np.int16), weights]))
        if self.copied:  # the last group's copy is rounded up too
            parts.append(np.zeros(LDM_BYTES, np.int8))
        data = b"".join(part.tobytes() for part in parts)
        return np.frombuffer(data.ljust(round_up(len(data), 4), b"\0"), np.int32)
