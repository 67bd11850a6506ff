"""A convolution whose weights are stored packed. Each group of channels has its own unpacked into RAM in turn."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from nnbake.backends.dsp.convolution_direct import Direct, Method
from nnbake.backends.dsp.convolution_loops import Reduction
from nnbake.backends.dsp.convolution_tiles import GROUP, WEIGHT_COPY_CYCLES_PER_BYTE, Tiles
from nnbake.backends.dsp.packing import UNPACK_BYTES, Packing, has_few_values
from nnbake.backends.kernel import Code, Variant
from nnbake.ir.arithmetic import ceil_div

_DRIVER_BYTES = 130 + UNPACK_BYTES
_GROUP_CYCLES = 130  # two calls, and copying the biases and rescaling words


@dataclass(frozen=True, eq=False)
class _OneGroup(Tiles):
    """These tiles serve one group at a time, and read its weights as the whole layer lays them out."""

    layer: Tiles

    @cached_property
    def paired(self) -> bool:
        return self.layer.paired


@dataclass(frozen=True, eq=False)
class PackedMethod:
    method: Method  # the same, with its weights plainly copied
    parameters: np.ndarray  # for each group, its biases and rescaling words
    weights: np.ndarray  # halfwords, a row for each group
    packing: Packing

    def variant(self, band: int) -> Variant:
        layer, plain, packing = self.method.layer, self.method.variant(band), self.packing
        conv, machine, size = layer.conv, layer.machine, self.weights[0].nbytes
        group = packing.cycles(size, machine) - WEIGHT_COPY_CYCLES_PER_BYTE * size
        group += _GROUP_CYCLES + machine.fetch_cycles_per_byte * _DRIVER_BYTES
        calls = conv.batches * ceil_div(conv.y.outputs, band)
        cycles = plain.cycles + calls * (packing.table_cycles(machine) + len(self.weights) * group)
        flash = plain.flash - self.weights.nbytes + packing.stored_bytes(self.weights.nbytes) + _DRIVER_BYTES
        staged = layer.staging.bytes_for(conv.y.span(band))
        scratch = max(plain.scratch, staged + self.parameters[0].nbytes + packing.scratch(size))
        return Variant(partial(self._code, staged), cycles, flash, scratch, plain.overwrites)

    def _code(self, staged: int) -> Code:
        layer = self.method.layer
        tiles, count = layer.tiles, min(layer.conv.channels, GROUP)
        group = _OneGroup(tiles.machine, tiles.filters, tiles.form, tiles.zero_point, 0, count, tiles)
        values = {"method": self.method, "tiles": group, "packed": self, "staged_bytes": staged}
        constants = {
            "parameters": self.parameters,
            "indices": self.packing.pack(self.weights),
            "table": self.packing.table,
        }
        return Code("conv_packed", values, constants)


def packed_methods(layer: Direct) -> list[PackedMethod]:
    """The weights are packed once, for bands of every height."""
    found = []
    for method in layer.methods if has_few_values(layer.conv.filters) else ():
        if method.copied and method.staged and method.split == (layer.tiles,):
            stream, lanes = layer.tiles.stream(method.reduction, layer.staging.shuffled), layer.tiles.lanes
            pair_words = layer.tiles.shape.words_each_pair
            bias, weights, words = np.split(stream, [lanes, lanes + pair_words * method.reduction.pairs], axis=1)
            halfwords = np.ascontiguousarray(weights).view(np.int16)
            halfwords[:, _padding(method.reduction, pair_words)] = halfwords[0, 0]  # the table may have no room for 0
            if packing := Packing.of(halfwords):
                found.append(PackedMethod(method, np.hstack([bias, words]), halfwords, packing))
    return found


def _padding(reduction: Reduction, pair_words: int) -> np.ndarray:
    """These halfwords of a group are the zero weights after each run. The kernel clears them itself."""
    beyond = np.arange(2 * reduction.pairs) % (reduction.run + reduction.overrun) >= reduction.run
    return np.tile(beyond.reshape(-1, 2), pair_words).ravel()
