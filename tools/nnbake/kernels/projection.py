"""Matrix products that LiteRT rescales to saturated int16: an LSTM's gates and an SVDF's features."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnbake.ir.arithmetic.fixed_point import quantize_multiplier
from nnbake.kernels.kernel import CACHE_BYTES, DATA_CACHE_BYTES
from nnbake.kernels.packing import UNPACK_BYTES, Packing, has_few_values
from nnbake.kernels.tiles import FLASH_CYCLES_PER_BYTE, PAIRED_LIMIT, Tile, can_pair

_COPY_CHUNK = 32
_UNPACKED_CALL_BYTES = 200  # each group is then a call of its own


def scaling_words(scales: np.ndarray) -> np.ndarray:
    """For each scale, the two words of rescale_twice in lib/rescale.c.j2."""
    multiplier, exponent = quantize_multiplier(scales)
    divisor = np.where((multiplier > 0) & (exponent < 0), -(1 << (32 + np.minimum(exponent, 0))), 0)
    return np.stack([2 * multiplier, divisor], 1).astype(np.int32)


@dataclass(frozen=True, eq=False)
class Projection:
    """The rows come in fours, and row r has scale r % 4. The inputs come widened, less their zero point."""

    matrix: np.ndarray
    scales: np.ndarray
    zero_point: int
    bias: np.ndarray | None = None
    adds: bool = False  # the results are added to the int16 that are there, before saturating

    @property
    def quads(self) -> int:
        return len(self.matrix) // 4

    @cached_property
    def lifts(self) -> list[int | None]:
        """A scale of 0.5 or more has a left shift in place of the second rounding."""
        return [int(e) if e >= 0 and m else None for m, e in zip(*quantize_multiplier(self.scales), strict=True)]

    @cached_property
    def tile(self) -> Tile:
        reach = np.abs(self.matrix.astype(np.int32)).sum(1) * max(127 - self.zero_point, 128 + self.zero_point)
        largest = reach + (0 if self.bias is None else np.abs(self.bias.astype(np.int64)))
        return Tile(self.matrix.shape[1], "widened", can_pair(self.matrix) and bool(largest.max() < PAIRED_LIMIT))

    @cached_property
    def packing(self) -> Packing | None:
        return Packing.of(self.tile.weights(self.matrix)) if has_few_values(self.matrix) else None

    def for_one_vector(self, packed: bool = False) -> "Method":
        rows = 8 if self.tile.paired and self.quads % 2 == 0 else 4
        return self._unrolled(Method(self, replace(self.tile, rows=rows), False, self.packing if packed else None))

    def for_many_vectors(self, packed: bool = False) -> list["Method"]:
        tile, packing = replace(self.tile, vectors=2), self.packing if packed else None
        copies = () if not tile.paired else (False,) if packing else (False, True)
        return [self._unrolled(Method(self, tile, copied, packing)) for copied in copies]

    def _unrolled(self, method: "Method") -> "Method":
        passes, byte_cycles = method.groups * method.tile.vectors**2, 8 if method.packing else 0.4
        return replace(method, tile=method.tile.unrolled(passes, byte_cycles, CACHE_BYTES - method.outer_bytes))


@dataclass(frozen=True)
class Method:
    """One way to run a projection: values for kernels/project.c.j2, and what they cost."""

    projection: Projection
    tile: Tile
    copied: bool  # each group's weights are first copied to RAM, to be read for many vectors
    packing: Packing | None  # or unpacked there

    @cached_property
    def groups(self) -> int:
        return len(self.projection.matrix) // self.tile.rows

    @cached_property
    def bias_bytes(self) -> int:
        return 0 if self.projection.bias is None else 4 * self.tile.rows

    @cached_property
    def group_bytes(self) -> int:
        return self.bias_bytes + self.tile.weight_bytes

    @cached_property
    def scratch(self) -> int:
        if self.packing:
            return self.bias_bytes + self.packing.scratch(self.tile.weight_bytes)
        return -(-self.group_bytes // _COPY_CHUNK) * _COPY_CHUNK if self.copied else 0

    @cached_property
    def _finish_instructions(self) -> int:
        """From a tile's sums to its stored results and the next tile's first values."""
        return self.tile.vectors * self.tile.rows * (6 + self.tile.paired + self.projection.adds) + 16

    @cached_property
    def outer_bytes(self) -> int:
        """The code that runs for each group, besides the tile's loop."""
        staging = _UNPACKED_CALL_BYTES + UNPACK_BYTES if self.packing else 52 * self.copied
        return 4 * self._finish_instructions + 44 * (self.tile.vectors - 1) + staging

    @cached_property
    def code_bytes(self) -> int:
        return self.tile.code_bytes + self.outer_bytes + 50

    @cached_property
    def stream_bytes(self) -> int:
        weights = self.groups * self.tile.weight_bytes
        return 32 + self.groups * self.bias_bytes + (self.packing.stored_bytes(weights) if self.packing else weights)

    def cycles(self, vectors: int, in_ram: bool = False) -> float:
        """For one call, with warm code."""
        tiles, direct = -(-vectors // self.tile.vectors), not (self.copied or self.packing or in_ram)
        group = tiles * (self.tile.cycles(direct) + self._finish_instructions + 7) + 12 * (self.tile.vectors - 1)
        if self.packing:
            group += self.packing.cycles(self.tile.weight_bytes) + 110
        elif self.copied:
            group += 1.17 * self.scratch + 6
        elif direct:
            cached = (tiles - 1) * (self.group_bytes <= DATA_CACHE_BYTES)
            group += FLASH_CYCLES_PER_BYTE * (self.bias_bytes * tiles - self.group_bytes * cached)
        return self.groups * group + (self.packing.table_cycles if self.packing else 75)

    def stream(self) -> np.ndarray:
        """The rescaling words, then each group's biases and weights; or if packed, the biases, table and indices."""
        projection, weights = self.projection, self.tile.weights(self.projection.matrix)
        starts = np.zeros((self.groups, 0), np.int32) if projection.bias is None else self.tile.starts(projection.bias)
        parts = [scaling_words(projection.scales)]
        if self.packing:
            parts += [starts, self.packing.table, self.packing.pack(weights)]
        else:
            parts += [np.hstack([starts.view(np.int16), weights]), np.zeros(_COPY_CHUNK * self.copied, np.int8)]
        data = b"".join(part.tobytes() for part in parts)
        return np.frombuffer(data + bytes(-len(data) % 4), np.int32)
