"""The portable projectors: plain products, links or quads for one vector, and pairs for several."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from nnbake.backends.machine import Machine
from nnbake.backends.portable import pairs, quads
from nnbake.backends.portable.links import Links, offered_links
from nnbake.backends.portable.matrix_vector import PRODUCT_CYCLES
from nnbake.backends.portable.projection import Projector, Projectors, left_shifts
from nnbake.backends.portable.rescale_forms import shifted_words
from nnbake.backends.portable.tiles import Runs, short_body
from nnbake.backends.portable.weights import LANES, interleaved, stepping_back, sum_type
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.arithmetic.fixed_point import quantize_multiplier
from nnbake.ir.problems import Projection

_LARGEST_WIDENED = 255  # the magnitude of a byte less its zero point


def offer_in_c(projection: Projection, machine: Machine) -> Sequence[Projectors]:
    plain, in_pairs = _FourRows(projection, machine), _Pairs(projection, machine)
    batched = (in_pairs,) if in_pairs.is_exact else ()
    singles: list[Projector] = [plain]
    for links in offered_links(projection.matrix, _LARGEST_WIDENED, machine):
        if len(projection.matrix) % links.lanes == 0:
            singles.append(_Links(projection, machine, links))
    if quads.suits(projection.matrix):
        singles.append(_Quads(projection, machine))
    fastest = min(singles, key=lambda single: single.widen_cycles + single.cycles(1))
    return [Projectors(single, batched) for single in dict.fromkeys((fastest, plain))]


@dataclass(frozen=True, eq=False)
class _InC:
    """Each stream starts with the rescaling words of the four scales."""

    projection: Projection
    machine: Machine

    @property
    def rows(self) -> int:
        return len(self.projection.matrix)

    @property
    def inputs(self) -> int:
        return self.projection.matrix.shape[1]

    @property
    def left_shifts(self) -> list[int | None]:
        return left_shifts(self.projection.scales)

    @property
    def _scaling(self) -> np.ndarray:
        return shifted_words(*quantize_multiplier(self.projection.scales)).ravel()

    def _starts(self, zero_point: int) -> np.ndarray:
        """The sums start here, if the inputs still hold this zero point."""
        matrix, bias = self.projection.matrix, self.projection.bias
        return (0 if bias is None else bias.astype(np.int64)) - zero_point * matrix.sum(1, dtype=np.int64)


class _Widened(_InC):
    """The vector is int16, less its zero point."""

    widen_template: ClassVar[str] = "widen"
    widen_code_bytes: ClassVar[int] = 30
    vectors = 1
    scratch = 0
    _ELEMENT_CYCLES = 8

    @property
    def vector_words(self) -> int:
        return ceil_div(self.inputs, 2)

    @property
    def widen_cycles(self) -> float:
        return self._ELEMENT_CYCLES * self.inputs


class _FourRows(_Widened):
    project_template: ClassVar[str] = "project"
    code_bytes = 450
    _ROW_CYCLES = 14

    @property
    def sum_type(self) -> str:
        return sum_type(self._starts(0), self.projection.matrix, 1 << 8)

    @property
    def stream_bytes(self) -> int:
        return 8 * LANES + self.rows * (4 + self.inputs)

    def cycles(self, count: int, in_ram: bool = False) -> float:
        stalls = 0 if in_ram else self.machine.flash_cycles_per_byte * self.stream_bytes
        return count * (self.rows * (PRODUCT_CYCLES * self.inputs + self._ROW_CYCLES) + stalls)

    def stream(self) -> np.ndarray:
        groups = np.hstack([self._starts(0).reshape(-1, LANES).astype(np.int32), interleaved(self.projection.matrix)])
        return np.concatenate([self._scaling, groups.ravel()])


@dataclass(frozen=True, eq=False)
class _Links(_Widened):
    """If there is a bias, each group's follows its weights."""

    links: Links

    project_template: ClassVar[str] = "project_links"
    _ROW_CYCLES = 15
    _ROW_BYTES = 45

    @property
    def has_bias(self) -> bool:
        return self.projection.bias is not None

    @property
    def code_bytes(self) -> int:
        return self.links.code_bytes + self.links.lanes * self._ROW_BYTES

    @property
    def stream_bytes(self) -> int:
        return 8 * LANES + self.rows * (4 * self.has_bias + self.inputs)

    def cycles(self, count: int, in_ram: bool = False) -> float:
        stalls = 0 if in_ram else self.machine.flash_cycles_per_byte * self.stream_bytes
        overflows = self.code_bytes > self.machine.code_cache_bytes
        stalls += self.links.groups * self.machine.fetch_cycles_per_byte * self.code_bytes if overflows else 0
        return count * (self.links.cycles + self.rows * self._ROW_CYCLES + stalls)

    def stream(self) -> np.ndarray:
        groups = self.links.words()
        if self.has_bias:
            groups = np.hstack([groups, self._starts(0).reshape(len(groups), -1).astype(np.int32)])
        return np.concatenate([self._scaling, groups.ravel()])


class _Quads(_InC):
    """If there are corrections, a copy of the vector follows its staged quads."""

    widen_template: ClassVar[str] = "widen_quads"
    project_template: ClassVar[str] = "project_quads"
    widen_code_bytes: ClassVar[int] = quads.STAGE_BYTES
    vectors = 1
    _MOST_PANEL_ROWS = 128
    _ROW_CYCLES = 22
    _COPY_CYCLES = 2  # for each input
    _DRIVER_BYTES = 300

    @cached_property
    def panels(self) -> quads.Panels:
        groups = ceil_div(self.rows // LANES, ceil_div(self.rows, self._MOST_PANEL_ROWS))
        return quads.Panels(quads.Split(self.projection.matrix), self.machine, LANES * groups, chunks=1)

    @property
    def vector_words(self) -> int:
        return self.panels.quads * (quads.QUAD_WORDS + bool(self.panels.split.corrections))

    @property
    def scratch(self) -> int:
        return 4 * self.panels.panel_rows

    @property
    def code_bytes(self) -> int:
        return self.panels.code_bytes + self._DRIVER_BYTES

    @property
    def stream_bytes(self) -> int:
        return 8 * LANES + 4 * self.rows + self.panels.stream_bytes

    @property
    def widen_cycles(self) -> float:
        return self.panels.stage_cycles + (self._COPY_CYCLES * self.inputs if self.panels.split.corrections else 0)

    def cycles(self, count: int, in_ram: bool = False) -> float:
        return count * (self.panels.cycles(in_ram) + self._ROW_CYCLES * self.rows)

    def stream(self) -> np.ndarray:
        starts = self._starts(self.projection.zero_point).astype(np.int32)
        return np.concatenate([self._scaling, starts, self.panels.stream()])


class _Pairs(_InC):
    """Three rows at a time are unpacked into scratch, and meet each two vectors in turn. As they may start at any of
    the four scales, the words of the first two are repeated. The tile's steps come next, and then the groups."""

    widen_template: ClassVar[str] = "widen_pairs"
    project_template: ClassVar[str] = "project_pairs"
    widen_code_bytes: ClassVar[int] = 50
    vectors = 2
    SCALING_WORDS = 12
    _ROWS = 3
    _WORD_CYCLES = 10
    _TILE_CYCLES = 115
    _GROUP_CYCLES = 70
    _TILE_BYTES = 350
    _DRIVER_BYTES = 90

    @cached_property
    def tile(self) -> pairs.PairTile:
        runs = Runs((0,), ceil_div(self.inputs, 2), self.vectors)
        return pairs.PairTile(self.vectors, self._ROWS, runs, word_count=0, body_limit=short_body(self.machine))

    @property
    def is_exact(self) -> bool:
        if self.projection.accumulates or any(shift is not None for shift in self.left_shifts):
            return False
        return pairs.can_pair(self.projection.matrix, self._starts(0))

    @property
    def pair_bias(self) -> int:
        return pairs.pair_bias(self.projection.matrix)

    @property
    def _groups(self) -> int:
        return ceil_div(self.rows, self._ROWS)

    @property
    def vector_words(self) -> int:
        return self.tile.runs.length + self.tile.overrun // self.vectors

    @property
    def scratch(self) -> int:
        return 4 * self.tile.group_words

    @property
    def code_bytes(self) -> int:
        return self.tile.body_bytes + self._TILE_BYTES + self._DRIVER_BYTES + pairs.UNPACK_BYTES

    @property
    def stream_bytes(self) -> int:
        return 4 * (self.SCALING_WORDS + self.tile.turns + self._groups * self.tile.compact_words)

    @property
    def widen_cycles(self) -> float:
        return self._WORD_CYCLES * self.tile.runs.length

    @cached_property
    def _group_cycles(self) -> float:
        return self.tile.unpack_cycles(self.machine, self.code_bytes - pairs.UNPACK_BYTES) + self._GROUP_CYCLES

    def cycles(self, count: int, in_ram: bool = False) -> float:
        tiles = ceil_div(count, self.vectors) * (self.tile.cycles + self._TILE_CYCLES)
        return self._groups * (tiles + self._group_cycles)

    def stream(self) -> np.ndarray:
        rows, starts = stepping_back(self.rows, self._ROWS), self._starts(self.projection.zero_point)
        groups = self.tile.compact_groups(starts[rows], self.projection.matrix[rows, None], np.zeros((len(rows), 0)))
        return np.concatenate([np.resize(self._scaling, self.SCALING_WORDS), self.tile.steps, groups.ravel()])
