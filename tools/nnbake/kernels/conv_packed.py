"""A convolution whose weights are stored packed. Each group of channels has its own unpacked into RAM in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from nnbake.ir.sliding import bands
from nnbake.kernels.conv import Conv, Method
from nnbake.kernels.conv_loops import Reduction
from nnbake.kernels.conv_tiles import Tiles
from nnbake.kernels.kernel import COLD_CYCLES_PER_BYTE, Code, Variant
from nnbake.kernels.packing import UNPACK_BYTES, Packing, has_few_values

_DRIVER_BYTES = 130 + UNPACK_BYTES
_GROUP_CYCLES = 130  # two calls, and copying the biases and rescaling words


def packed_variants(conv: Conv) -> Callable[[int], list[Variant]]:
    """The weights are packed once, for bands of every height."""
    methods = _packed_methods(conv)
    return lambda band: [packed.variant(band) for packed in methods]


@dataclass(frozen=True, eq=False)
class _Group(Tiles):
    """The tiles of one group, which reads its weights as the whole layer lays them out."""

    layer: Tiles

    @cached_property
    def paired(self) -> bool:
        return self.layer.paired


@dataclass(frozen=True, eq=False)
class _Packed:
    method: Method  # the same, with its weights plainly copied
    parameters: np.ndarray  # for each group, its biases and rescaling words
    weights: np.ndarray  # halfwords, a row for each group
    packing: Packing

    def variant(self, band: int) -> Variant:
        conv, plain = self.method.conv, self.method.variant(band)
        staged = conv.staged_bytes(band)
        size, calls = self.weights[0].nbytes, conv.batches * sum(times for _, times in bands(conv.y.outputs, band))
        group = self.packing.cycles(size) - 1.25 * size + _GROUP_CYCLES + COLD_CYCLES_PER_BYTE * _DRIVER_BYTES
        cycles = plain.cycles + calls * (self.packing.table_cycles + len(self.weights) * group)
        flash = plain.flash - self.weights.nbytes + self.packing.stored_bytes(self.weights.nbytes) + _DRIVER_BYTES
        scratch = max(plain.scratch, staged + self.parameters[0].nbytes + self.packing.scratch(size))
        return Variant(partial(self._code, staged), cycles, flash, scratch, plain.overwrites)

    def _code(self, staged: int) -> Code:
        conv = self.method.conv
        group = _Group(conv.filters, conv.form, 0, min(len(conv.filters), 4), conv.tiles)
        values = {"conv": conv, "method": self.method, "tiles": group, "packed": self, "staged_bytes": staged}
        constants = {
            "parameters": self.parameters,
            "indices": self.packing.pack(self.weights),
            "table": self.packing.table,
        }
        return Code("kernels/conv_packed.c.j2", values, constants)


def _padding(reduction: Reduction, lanes: int) -> np.ndarray:
    """Which of a group's halfwords are the zero weights after each run. The kernel clears them itself."""
    beyond = np.arange(2 * reduction.pairs) % (reduction.run + reduction.overrun) >= reduction.run
    return np.tile(beyond.reshape(-1, 2), lanes // 2).ravel()


def _packed_methods(conv: Conv) -> list[_Packed]:
    found = []
    for method in conv.methods if has_few_values(conv.filters) else ():
        if method.copied and len(method.split) == 1:
            stream, lanes = conv.tiles.stream(method.reduction, conv.staging.shuffled), conv.tiles.lanes
            bias, weights, words = np.split(stream, [lanes, lanes + lanes * method.reduction.pairs // 2], axis=1)
            halfwords = np.ascontiguousarray(weights).view(np.int16)
            halfwords[:, _padding(method.reduction, lanes)] = halfwords[0, 0]  # the table may have no room for 0
            if packing := Packing.of(halfwords):
                found.append(_Packed(method, np.hstack([bias, words]), halfwords, packing))
    return found
