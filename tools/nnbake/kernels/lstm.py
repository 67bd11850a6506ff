"""The fused int8 LSTM, a chunk of time steps at a time.

The products with the inputs do not depend on the state, so a chunk's are one matrix product, two steps to a tile.
Each step then adds the products with the last output, and one pass turns each unit's gates into its cell and output.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import product

import numpy as np

from nnbake.ir import Tensor
from nnbake.ir.arithmetic import lstm_curves
from nnbake.ir.sliding import bands
from nnbake.kernels.copy import COPY_CYCLES_PER_BYTE
from nnbake.kernels.kernel import CACHE_BYTES, COLD_CYCLES_PER_BYTE, Code, Kernel, Rows, Variant, Window, call_cycles
from nnbake.kernels.projection import Method, Projection, scaling_words
from nnbake.kernels.tiles import FLASH_CYCLES_PER_BYTE, WIDEN_BYTES, widen_cycles

_CHUNKS = (2, 4, 6, 8, 10, 14, 18, 26)
_MOST_RESIDENT = 16384  # bytes of recurrent weights that may be copied to RAM, to spare each step the flash stalls
_DRIVER_BYTES = 290
_CELL_BYTES = {True: 420, False: 700}  # by whether the curve comes from the table
_CELL_CYCLES = {True: 120, False: 560}


@dataclass(frozen=True)
class LstmOptions:
    time_major: bool
    cell_clip: float
    table_bits: int  # of the table's second curve: this layer's if it needs one, else another's, to share the table
    table_share: float  # the part of the table's flash that is put down to this layer
    last_only: bool = False


@dataclass(frozen=True)
class Plan:
    chunk: int  # time steps
    inputs: Method
    recurrent: Method
    tabled: bool
    resident: int = 0  # bytes of the recurrent stream that each call copies to RAM, or 0

    @property
    def widened_bytes(self) -> int:
        return 4 * max(self.chunk * self.inputs.tile.pairs, self.recurrent.tile.pairs)

    @property
    def stage_bytes(self) -> int:
        return max(self.inputs.scratch, self.recurrent.scratch)


@dataclass(frozen=True, eq=False)
class Lstm:
    source: Tensor
    output: Tensor
    hidden: Tensor
    cell: Tensor
    shown: Tensor  # has the scale and zero point of each new output
    inputs: Projection  # in both, each unit's four gates are neighbouring rows
    recurrent: Projection
    options: LstmOptions

    @property
    def units(self) -> int:
        return self.recurrent.quads

    @property
    def features(self) -> int:
        return self.source.shape[2]

    @property
    def steps(self) -> int:
        return self.source.shape[not self.options.time_major]

    @property
    def batches(self) -> int:
        return self.source.shape[self.options.time_major]

    @property
    def streams(self) -> bool:
        """Whether a run of time steps is a run of bytes."""
        return self.options.time_major or self.batches == 1

    def pitches(self, width: int, steps: int) -> tuple[int, int]:
        """Bytes from one time step to the next, and from one batch to the next."""
        return (self.batches * width, width) if self.options.time_major else (width, steps * width)

    @cached_property
    def cell_power(self) -> int:
        return cell_power(self.cell)

    @cached_property
    def cell_limit(self) -> int:
        """0 if there is none."""
        return int(np.clip(np.float32(self.options.cell_clip) / np.float32(self.cell.scale), 0, 32767))

    def kernel(self) -> Kernel:
        rows = Rows(self.steps, (Window(self.steps),), last_only=self.options.last_only) if self.streams else None
        macs = self.batches * self.steps * (self.inputs.matrix.size + self.recurrent.matrix.size)
        records = 1800 + 24 * self.units + 6 * self.features  # a little under what TFLite Micro takes
        return Kernel([self.source], self.output, cache(self._variants), rows, [self.hidden, self.cell], macs, records)

    def _variants(self, band: int) -> list[Variant]:
        band = band if self.streams else self.steps
        return [self._variant(plan, band) for plan in self._plans(band)]

    @cached_property
    def _methods(self) -> list[tuple[Method, list[Method], Method]]:
        """Plain, then packed: ways to project one step's inputs, a chunk's inputs, and the state."""
        return [
            (
                self.inputs.for_one_vector(packed),
                self.inputs.for_many_vectors(packed),
                self.recurrent.for_one_vector(packed),
            )
            for packed in ((False, True) if self.inputs.packing or self.recurrent.packing else (False,))
        ]

    def _plans(self, band: int) -> Iterator[Plan]:
        chunks = [chunk for chunk in _CHUNKS if chunk < band] + [band + band % 2] * (1 < band <= _CHUNKS[-1])
        for single, chunked, recurrent in self._methods:
            may_copy = recurrent.stream_bytes <= _MOST_RESIDENT and not recurrent.packing and band > 2
            for chunk, inputs in [(1, single), *product(chunks, chunked)]:
                yield Plan(chunk, inputs, recurrent, tabled=False)
                yield Plan(chunk, inputs, recurrent, tabled=True)
                if may_copy:
                    yield Plan(chunk, inputs, recurrent, tabled=True, resident=recurrent.stream_bytes)

    def _variant(self, plan: Plan, band: int) -> Variant:
        step_bytes = plan.recurrent.code_bytes + _CELL_BYTES[plan.tabled] + WIDEN_BYTES
        feedback = widen_cycles(self.units) + plan.recurrent.cycles(1, bool(plan.resident))
        step = widen_cycles(self.features) + feedback + self.units * _CELL_CYCLES[plan.tabled] + 90
        step += COLD_CYCLES_PER_BYTE * step_bytes * (step_bytes > CACHE_BYTES)
        chunk_cycles = COLD_CYCLES_PER_BYTE * (plan.inputs.code_bytes + WIDEN_BYTES + _DRIVER_BYTES)
        per_call = call_cycles(0) + 60 + (COPY_CYCLES_PER_BYTE + FLASH_CYCLES_PER_BYTE) * plan.resident
        # A run of several steps usually starts from cleared state, whose products are skipped.
        cycles = self.batches * (self.steps * step - (self.steps > 1) * (feedback - 9 * self.units))
        for rows, calls in bands(self.steps, band):
            chunks = sum(
                n * (plan.inputs.cycles(steps) + chunk_cycles) for steps, n in bands(rows, min(plan.chunk, rows))
            )
            cycles += calls * (per_call + self.batches * chunks)

        flash = plan.inputs.stream_bytes + plan.recurrent.stream_bytes
        flash += plan.inputs.code_bytes + step_bytes + WIDEN_BYTES + _DRIVER_BYTES
        flash += round(plan.tabled * self.options.table_share * lstm_curves.TABLE_BYTES)
        scratch = 8 * self.units * plan.chunk + plan.widened_bytes + plan.stage_bytes + plan.resident
        in_place = self.batches == 1 and (self.units <= self.features or plan.chunk >= band)
        return Variant(partial(self._code, plan), cycles, flash, scratch, (0,) * in_place)

    def _code(self, plan: Plan) -> Code:
        scale = np.float32(2.0**-30 / self.shown.scale)
        others = self.shown.zero_point, self.cell_limit, self.source.zero_point, self.hidden.zero_point
        constants = {
            "inputs": plan.inputs.stream(),
            "recurrent": plan.recurrent.stream(),
            "words": np.array([*scaling_words(np.array([scale]))[0], *others], np.int32),
        }
        if plan.tabled:
            constants["table"] = lstm_curves.table(self.options.table_bits)
        return Code("kernels/lstm.c.j2", {"layer": self, "plan": plan, "curves": lstm_curves}, constants)


def cell_power(cell: Tensor) -> int:
    return round(float(np.log2(cell.scale)))
