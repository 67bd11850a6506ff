"""Float convolution, full or depthwise, a group of four channels at a time.

Scratch starts with a table of where each pixel of the band reads and writes, so that tiles run on from line to line.
The staged band follows, if there is padding to write out, and then one group's weights, if they are expanded.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from nnbake.backends.kernel import Code, Kernel, Rows, Variant, bands
from nnbake.backends.machine import Machine
from nnbake.backends.portable.floats.tiles import LANES, Cost, Repeat, Tile, TileCosts, unrollings
from nnbake.backends.portable.weights import in_words, stepping_back
from nnbake.ir.arithmetic import ceil_div, round_up
from nnbake.ir.float_problems import FloatConvolution

TABLE_BYTES = 8  # for each pixel
TABLE_CYCLES = 22
GROUP_CYCLES = 90  # for a call of float_tiles
_DRIVER_BYTES = 330
_STAGED_ROW_CYCLES = 70
_REPEATED_ELEMENT_CYCLES = 8
_EXPANSION_CYCLES = {"float16": 4.5, "int8": 9}  # for each weight


def convolution(problem: FloatConvolution, machine: Machine, costs: TileCosts) -> Kernel:
    layer = _Layer(problem, machine)
    methods = list(layer.methods(costs))
    rows = Rows.sliding(problem.y, problem.batches)
    return Kernel(problem, lambda band: [layer.variant(*method, band) for method in methods], rows)


@dataclass(frozen=True, eq=False)
class _Layer:
    conv: FloatConvolution
    machine: Machine

    @cached_property
    def encoding(self) -> str:
        return self.conv.weights.encoding

    @property
    def repeats(self) -> int:
        """How often staging repeats each channel: once for each filter of a depthwise convolution that reads it."""
        return self.conv.channels // self.conv.depth if self.conv.depthwise else 1

    @property
    def is_staged(self) -> bool:
        return self.conv.y.is_padded or self.conv.x.is_padded or self.repeats > 1

    @property
    def pixel_pitch(self) -> int:
        """The distance in floats between the pixels that the tiles read, in scratch or else in the input."""
        return self.conv.depth * self.repeats if self.is_staged else self.conv.source_pitch

    @property
    def row_pitch(self) -> int:
        return self.pixel_pitch * (self.conv.x.width if self.is_staged else self.conv.x.length)

    @cached_property
    def channels(self) -> np.ndarray:
        return stepping_back(self.conv.channels, min(self.conv.channels, LANES))

    def methods(self, costs: TileCosts) -> Iterator[tuple[Tile, Cost, bool]]:
        """Yield each tile with its cost, and whether each group's weights are expanded into RAM first."""
        conv, machine, y, x = self.conv, self.machine, self.conv.y, self.conv.x
        walk = [Repeat(x.taps, x.dilation * self.pixel_pitch), Repeat(y.taps, y.dilation * self.row_pitch)]
        if not conv.depthwise:
            walk.insert(0, Repeat(conv.depth, 1))
        lanes, counts = self.channels.shape[1], costs.pixel_counts(machine)
        for pixels in [count for count in counts if count <= y.outputs * x.outputs] or [y.outputs * x.outputs]:
            for body, loops in unrollings(walk, costs.unroll_limits(machine)):
                tile = Tile(machine, pixels, lanes, body, loops, conv.activation, conv.depthwise)
                cost = costs.of_tile(tile)
                if self.encoding == "float32":
                    yield tile, cost, False
                if self.encoding != "float32" or tile.stream_bytes > machine.data_cache_bytes:
                    yield tile, cost, True

    def variant(self, tile: Tile, cost: Cost, expanded: bool, band: int) -> Variant:
        conv = self.conv
        table = TABLE_BYTES * round_up(band * conv.x.outputs, tile.pixels)
        staged = 4 * conv.y.span(band) * self.row_pitch if self.is_staged else 0
        cycles = sum(times * self._cycles(tile, cost, expanded, rows) for rows, times in bands(conv.y.outputs, band))
        flash = len(self.channels) * self._stored_bytes(tile) + cost.code_bytes + _DRIVER_BYTES
        scratch = table + staged + (tile.stream_bytes if expanded else 0)
        code = partial(self._code, tile, expanded, table, staged)
        return Variant(code, conv.batches * cycles, flash, scratch, (0,) if self.is_staged else ())

    def _stored_bytes(self, tile: Tile) -> int:
        headers = 2 if self.encoding == "int8" else 1  # the biases, and perhaps the scales
        return 4 * tile.lanes * headers + round_up(tile.lanes * tile.inputs * np.dtype(self.encoding).itemsize, 4)

    def _cycles(self, tile: Tile, cost: Cost, expanded: bool, rows: int) -> float:
        conv, machine, pixels = self.conv, self.machine, rows * self.conv.x.outputs
        tiles, stalls = ceil_div(pixels, tile.pixels), machine.flash_cycles_per_byte * self._stored_bytes(tile)
        group = GROUP_CYCLES + tiles * cost.cycles
        if expanded and self.encoding == "float32":
            group += machine.copy_from_flash(tile.stream_bytes)
        elif expanded:
            group += stalls + _EXPANSION_CYCLES[self.encoding] * machine.float_cycles * tile.lanes * tile.inputs
        else:
            group += stalls if tile.stream_bytes <= machine.data_cache_bytes else tiles * stalls
        cycles = len(self.channels) * group + TABLE_CYCLES * pixels + machine.call(cost.code_bytes + _DRIVER_BYTES)
        if self.is_staged:
            each = _REPEATED_ELEMENT_CYCLES if self.repeats > 1 else 4 * machine.copy_cycles_per_byte
            cycles += conv.y.span(rows) * (_STAGED_ROW_CYCLES + each * self.row_pitch)
        return cycles

    def _code(self, tile: Tile, expanded: bool, table_bytes: int, staged_bytes: int) -> Code:
        weights = self.conv.weights.rows(self.channels.ravel())
        groups = len(self.channels)
        columns = weights.encoded().reshape(groups, tile.lanes, -1).swapaxes(1, 2).reshape(groups, -1)
        headers = [weights.bias] if weights.scales is None else [weights.bias, weights.scales]
        stream = np.hstack([in_words(part.reshape(groups, -1)) for part in (*headers, columns)])
        values = {
            "layer": self,
            "tile": tile,
            "expanded": expanded,
            "staged_at": table_bytes // 4,
            "weights_at": (table_bytes + staged_bytes) // 4,
            "group_words": stream.shape[1],
        }
        return Code("float_convolution", values, {"stream": stream})
