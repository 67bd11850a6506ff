"""The fused int8 LSTM, a chunk of time steps at a time.

The products with the inputs do not depend on the state, so a chunk's can be one matrix product. Each step then adds
the products with the last output, and one pass turns each unit's gates into its cell and output.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import product
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from nnbake.backends.kernel import Code, Kernel, Rows, Variant, Window, bands
from nnbake.backends.machine import Machine
from nnbake.backends.portable.projection import Offer, Projector, Projectors, scaling_words
from nnbake.backends.portable.projectors import offer_in_c
from nnbake.ir.arithmetic import ceil_div, lstm_curves, round_up
from nnbake.ir.arithmetic.fixed_point import quantize_multiplier
from nnbake.ir.problems import Lstm

_CHUNKS = (2, 4, 6, 8, 10, 14, 18, 26)
_CHUNKS_WHEN_SPLIT = (6, 10, 14)  # beyond these, RAM does more for the recurrent weights
_RESIDENT_ROWS = 8  # the recurrent rows that are copied to RAM are a multiple of this
_RESIDENT_SHARES = 8  # into which those rows are divided, for the plans that have room for only some
_DRIVER_BYTES = 290
_STEP_CYCLES = 90
_CALL_CYCLES = 60
_MOST_OUTPUT_SHIFT = 23  # an output's zero point then still fits in a word, shifted left by as much
_REST_CHECK_CYCLES = 9  # for each unit, to see that the state is cleared
_READ_PAST_GATES = 16  # bytes, as a cell may look two units ahead; the widened vectors lie there


class CellCost(NamedTuple):
    """This is what lstm_cell costs."""

    cycles_each: int  # for one unit
    code_bytes: int


_COMPUTED = CellCost(cycles_each=560, code_bytes=700)
_TABLED_IN_C = CellCost(cycles_each=175, code_bytes=520)


@dataclass(frozen=True)
class Plan:
    chunk: int  # time steps
    from_input: Projector
    from_hidden: tuple[Projector, ...]  # each serves the next run of rows
    tabled: bool
    resident: bool = False  # each call copies the first run's weights to RAM, to spare each step their flash stalls

    @property
    def resident_bytes(self) -> int:
        return self.from_hidden[0].stream_bytes if self.resident else 0

    @property
    def widened_bytes(self) -> int:
        words = max(self.chunk * self.from_input.vector_words, self.from_hidden[0].vector_words)
        return max(4 * words, _READ_PAST_GATES)

    @property
    def projector_scratch(self) -> int:
        return max(projector.scratch for projector in (self.from_input, *self.from_hidden))


def lstm(problem: Lstm, machine: Machine, offer: Offer = offer_in_c, tabled_cell: CellCost = _TABLED_IN_C) -> Kernel:
    layer = _Layer(problem, machine, offer, tabled_cell)
    rows = Rows(layer.steps, (Window(layer.steps),), last_only=problem.last_only) if layer.runs_in_bands else None
    return Kernel(problem, cache(layer.variants), rows, [problem.hidden, problem.cell])


def _curve_bits(cell_scale: float) -> int:
    """The curve that gives the cell's tanh takes inputs with this many integer bits."""
    return round(math.log2(cell_scale)) + 16


@dataclass(frozen=True, eq=False)
class _Layer:
    problem: Lstm
    machine: Machine
    offer: Offer
    tabled_cell: CellCost

    @property
    def units(self) -> int:
        return self.problem.from_hidden.matrix.shape[1]

    @property
    def features(self) -> int:
        return self.problem.source.shape[2]

    @property
    def steps(self) -> int:
        return self.problem.source.shape[0 if self.problem.time_major else 1]

    @property
    def batches(self) -> int:
        return self.problem.source.shape[1 if self.problem.time_major else 0]

    @property
    def runs_in_bands(self) -> bool:
        """A run of time steps has to be a run of bytes for that."""
        return self.problem.time_major or self.batches == 1

    def pitches(self, width: int, steps: int) -> tuple[int, int]:
        """The bytes from one time step to the next, and from one batch to the next."""
        return (self.batches * width, width) if self.problem.time_major else (width, steps * width)

    @cached_property
    def cell_bits(self) -> int:
        return _curve_bits(self.problem.cell.scale)

    @cached_property
    def table_bits(self) -> int:
        """The model's one table holds the gates' curve, and the curve with so many integer bits."""
        return min(_curve_bits(self.problem.finest_cell_scale), lstm_curves.GATE_BITS)

    @property
    def table_has_curve(self) -> bool:
        """Otherwise the table has a finer curve, which covers only the first half of this cell's range."""
        return not self.table_bits < self.cell_bits < lstm_curves.GATE_BITS

    @property
    def _output_scales(self) -> np.ndarray:
        return np.array([2.0**-30 / self.problem.gated.scale], np.float32)

    @cached_property
    def output_shift(self) -> int:
        return -int(quantize_multiplier(self._output_scales)[1][0])

    @property
    def cell_has_assembly(self) -> bool:
        return self.table_has_curve and 0 < self.output_shift <= _MOST_OUTPUT_SHIFT

    @cached_property
    def cell_limit(self) -> int:
        """The cell is clipped to this magnitude, unless it is 0."""
        return int(np.clip(np.float32(self.problem.cell_clip) / np.float32(self.problem.cell.scale), 0, 32767))

    def variants(self, band: int) -> list[Variant]:
        band = band if self.runs_in_bands else self.steps
        return [self._variant(plan, band) for plan in self._plans(band)]

    @cached_property
    def _offers(self) -> list[tuple[Projectors, Projectors]]:
        """The two projections are either both as fast as they can be, or both as small."""
        for_input, for_hidden = (
            self.offer(p, self.machine) for p in (self.problem.from_input, self.problem.from_hidden)
        )
        has_choice = len(for_input) > 1 or len(for_hidden) > 1
        return [(for_input[end], for_hidden[end]) for end in ((0, -1) if has_choice else (0,))]

    @cached_property
    def _splits(self) -> list[tuple[Projector, Projector]]:
        """These are the ways to run only the first recurrent rows from RAM, where a core cannot hide its stalls."""
        whole, count = self.problem.from_hidden, 4 * self.units
        step = round_up(ceil_div(count, _RESIDENT_SHARES), _RESIDENT_ROWS)

        def projector(rows: slice) -> Projector:
            return self.offer(replace(whole, matrix=whole.matrix[rows]), self.machine)[0].single

        firsts = () if self.machine.preload_bytes else range(step, count, step)
        splits = [(projector(slice(first)), projector(slice(first, None))) for first in firsts]
        layout = attrgetter("widen_template", "vector_words")  # the two runs share one widened vector
        return [(near, far) for near, far in splits if layout(near) == layout(far)]

    def _plans(self, band: int) -> Iterator[Plan]:
        chunks = [chunk for chunk in _CHUNKS if chunk < band]
        if 1 < band <= _CHUNKS[-1]:
            chunks.append(round_up(band, 2))
        for for_input, for_hidden in self._offers:
            from_hidden = (for_hidden.single,)
            may_reside = for_hidden.may_run_from_ram and band > 2
            for chunk, from_input in [(1, for_input.single), *product(chunks, for_input.batched)]:
                yield Plan(chunk, from_input, from_hidden, tabled=False)
                yield Plan(chunk, from_input, from_hidden, tabled=True)
                if may_reside:
                    yield Plan(chunk, from_input, from_hidden, tabled=True, resident=True)
                if may_reside and band == self.steps and chunk in _CHUNKS_WHEN_SPLIT:
                    yield from (Plan(chunk, from_input, runs, tabled=True, resident=True) for runs in self._splits)

    def _cell(self, plan: Plan) -> CellCost:
        if not plan.tabled:
            return _COMPUTED
        return self.tabled_cell if self.cell_has_assembly else _TABLED_IN_C

    def _variant(self, plan: Plan, band: int) -> Variant:
        machine, cell, from_input, from_hidden = self.machine, self._cell(plan), plan.from_input, plan.from_hidden
        first, *others = from_hidden
        step_bytes = sum(run.code_bytes for run in from_hidden) + first.widen_code_bytes + cell.code_bytes
        chunk_bytes = from_input.code_bytes + from_input.widen_code_bytes + _DRIVER_BYTES
        feedback = first.widen_cycles + first.cycles(1, in_ram=plan.resident) + sum(run.cycles(1) for run in others)
        step = from_input.widen_cycles + feedback + self.units * cell.cycles_each + _STEP_CYCLES
        if step_bytes > machine.code_cache_bytes:
            step += machine.fetch_cycles_per_byte * step_bytes
        cycles = self.batches * self.steps * step
        if self.steps > 1:  # a run of several steps usually starts from cleared state, whose products are skipped
            cycles -= self.batches * (feedback - _REST_CHECK_CYCLES * self.units)
        for rows, calls in bands(self.steps, band):
            chunks = sum(
                times * (from_input.cycles(steps) + machine.fetch_cycles_per_byte * chunk_bytes)
                for steps, times in bands(rows, min(plan.chunk, rows))
            )
            call = machine.call_cycles + _CALL_CYCLES + machine.copy_from_flash(plan.resident_bytes)
            cycles += calls * (call + self.batches * chunks)

        flash = sum(projector.stream_bytes for projector in (from_input, *from_hidden)) + step_bytes + chunk_bytes
        if plan.tabled:
            flash += round(self.problem.table_share * lstm_curves.TABLE_BYTES)
        gate_bytes = 2 * 4 * self.units * plan.chunk
        scratch = gate_bytes + plan.widened_bytes + plan.projector_scratch + plan.resident_bytes
        in_place = self.batches == 1 and (self.units <= self.features or plan.chunk >= band)
        return Variant(partial(self._code, plan), cycles, flash, scratch, (0,) if in_place else ())

    def _code(self, plan: Plan) -> Code:
        problem = self.problem
        output_scaling = scaling_words(self._output_scales)[0]
        others = problem.gated.zero_point, problem.source.zero_point, problem.hidden.zero_point
        constants = {
            "inputs": plan.from_input.stream(),
            **{f"recurrent{number}": run.stream() for number, run in enumerate(plan.from_hidden)},
            "words": np.array([*output_scaling, *others], np.int32),
        }
        if plan.tabled:
            constants["table"] = lstm_curves.table(self.table_bits)
        return Code("lstm", {"layer": self, "plan": plan, "curves": lstm_curves}, constants)
