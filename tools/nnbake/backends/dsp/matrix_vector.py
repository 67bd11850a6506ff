"""A matrix times one vector. Each weight is read once, straight from flash, in the order of the loop."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from nnbake.backends.dsp.encodings import CHAIN_ROWS, PAIRED_LIMIT, Encoding, can_pair
from nnbake.backends.dsp.matrix_tiles import WIDEN_BYTES, Source, Tile
from nnbake.backends.dsp.packing import UNPACK_BYTES, Packing, has_few_values
from nnbake.backends.dsp.rescaling import Rescaling
from nnbake.backends.kernel import Code, Kernel, Variant
from nnbake.backends.machine import Machine
from nnbake.backends.portable.rescale_forms import Form, cheapest_form, shared_form
from nnbake.backends.portable.weights import grouped, is_wide
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.problems import MatrixVector

_PIECE = 480  # inputs whose sum cannot overflow a tile, whatever the weights
_BYTE_CYCLES = (0.5, 12.0)  # what a byte of code may cost, for the fast and for the small variant
_SHARED_WORDS = 4
_SOURCES: dict[str, Source] = {"int8": "int8", "uint8": "uint8", "int16": "int16"}

_FUSED_BYTES = 90
_FUSED_GROUP_INSTRUCTIONS = 9
_FUSED_GROUP_CYCLES = 4
_PIECED_BYTES = 300
_PIECE_CALL_CYCLES = 35
_ADDING_CYCLES = 8  # for each row of each piece
_PIECED_ROW_CYCLES = 24
_SETUP_CYCLES = 20
# The loop over pieces shares the instruction cache with the tiles' own loops, which get these bytes each.
_ONE_PIECE_ROOM = 500
_LAST_PIECE_ROOM = 300
_REPEATED_PIECE_ROOM = 600


def matrix_vector(problem: MatrixVector, machine: Machine) -> Kernel:
    variants = list(_Layer(problem, machine).variants())
    return Kernel(problem, lambda band: variants)


@dataclass(frozen=True)
class Plan:
    """If `fused`, one assembly function does everything. Otherwise C adds up the sums of pieces of the vector."""

    pieces: tuple[tuple[Tile, int], ...]  # each with how many times it repeats
    fused: bool
    packing: Packing | None = None

    @property
    def tile(self) -> Tile:
        return self.pieces[0][0]

    @property
    def piece_count(self) -> int:
        return sum(count for _, count in self.pieces)


@dataclass(frozen=True, eq=False)
class _Layer:
    problem: MatrixVector
    machine: Machine

    @property
    def outputs(self) -> int:
        return len(self.problem.matrix)

    @cached_property
    def _shared_form(self) -> Form | None:
        return shared_form(self.problem.rescale)

    @cached_property
    def form(self) -> Form:
        return self._shared_form or cheapest_form(self.problem.rescale)

    @cached_property
    def rescaling(self) -> Rescaling:
        return Rescaling(self.form)

    @cached_property
    def _packable(self) -> bool:
        return has_few_values(self.problem.matrix)

    @property
    def shares_words(self) -> bool:
        return self._shared_form is not None

    def variants(self) -> Iterator[Variant]:
        matrix, is_int8 = self.problem.matrix, self.problem.source.dtype == "int8"
        pairable = is_int8 and can_pair(matrix)
        paired = pairable and bool(self.form.largest.max() < PAIRED_LIMIT)
        plans = []
        for rows in self._heights(paired):
            encoding = Encoding.of(paired, is_wide(matrix))
            whole = Tile(self.machine, matrix.shape[1], _SOURCES[self.problem.source.dtype], encoding, rows)
            if self.rescaling.has_assembly:
                sources = [whole, replace(whole, source="widened")] if is_int8 else [whole]
                if paired and rows >= CHAIN_ROWS:
                    sources += [replace(tile, encoding=Encoding.CHAINED) for tile in sources]
                plans += [self._fused(tile, byte_cycles) for tile in sources for byte_cycles in _BYTE_CYCLES]
            if rows < 8 and (not self.rescaling.has_assembly or paired != pairable or self._packable):
                plans += self._pieced(replace(whole, encoding=Encoding.of(pairable, is_wide(matrix))))
        if pairable and not (paired and self.rescaling.has_assembly):  # Each piece's sums are small enough for a chain.
            most = CHAIN_ROWS if self.form.kind == "plain" else 2 * CHAIN_ROWS  # Long totals would fill the stack.
            for rows in range(CHAIN_ROWS, min(most, self.outputs) + 1, CHAIN_ROWS):
                plans += self._pieced(Tile(self.machine, matrix.shape[1], "int8", Encoding.CHAINED, rows))
        return map(self._variant, dict.fromkeys(plans))

    def _heights(self, paired: bool) -> Iterator[int]:
        yield 4
        if self.outputs % 4 in (1, 2):
            yield 2
        if paired and self.outputs > 4 and self.form.kind in ("scaled", "twice") and not self.rescaling.clamps:
            yield 8  # other cases need more registers than its sums leave

    def gains(self, plan: Plan) -> list[int]:
        """A scaled form can take each row as the tile leaves it, which may be shifted left by some bits."""
        return plan.tile.shape.gains(plan.fused and self.form.kind == "scaled")

    def _groups(self, tile: Tile) -> int:
        return ceil_div(self.outputs, tile.rows)

    def _finish_instructions(self, tile: Tile) -> int:
        """These lead from a fused group's sums to its stored results and the next group's biases."""
        unpairing = tile.unpair_instructions(self.form.kind == "scaled")
        word_loads = self.form.word_count * (1 if self.shares_words else tile.rows)
        return tile.rows * (self.rescaling.instructions + 2) + unpairing + word_loads + _FUSED_GROUP_INSTRUCTIONS

    def _fused(self, tile: Tile, byte_cycles: float) -> Plan:
        room = self.machine.code_cache_bytes - 4 * self._finish_instructions(tile)
        return Plan(((tile.unrolled(self._groups(tile), byte_cycles, room), 1),), fused=True)

    def _pieced(self, whole: Tile) -> Iterator[Plan]:
        def piece(inputs: int, count: int) -> tuple[Tile, int]:
            room = (
                _ONE_PIECE_ROOM if inputs == whole.inputs else _REPEATED_PIECE_ROOM if count > 1 else _LAST_PIECE_ROOM
            )
            return replace(whole, inputs=inputs).unrolled(count * self._groups(whole), byte_cycles=1, room=room), count

        sizes = (_PIECE, whole.inputs // _PIECE), (whole.inputs % _PIECE, 1)
        pieces = tuple(piece(inputs, count) for inputs, count in sizes if inputs and count)
        yield Plan(pieces, fused=False)
        if self._packable and not whole.chained and (packing := Packing.of(self._weights(whole))):
            yield Plan(pieces, fused=False, packing=packing)

    def _weights(self, tile: Tile) -> np.ndarray:
        return replace(tile, inputs=self.problem.matrix.shape[1]).weights(self.problem.matrix)

    def _variant(self, plan: Plan) -> Variant:
        machine, tile, packing, groups = self.machine, plan.tile, plan.packing, self._groups(plan.tile)
        parameter_bytes = 4 * (tile.shape.multiplies + (0 if self.shares_words else tile.rows * self.form.word_count))
        weight_bytes = groups * sum(count * piece.weight_bytes for piece, count in plan.pieces)
        code_bytes = sum(piece.code_bytes for piece, _ in plan.pieces)
        group = machine.flash_cycles_per_byte * parameter_bytes
        for piece, count in plan.pieces:
            unpacking = packing.cycles(piece.weight_bytes, machine) if packing else 0
            call = 0 if plan.fused else _PIECE_CALL_CYCLES + _ADDING_CYCLES * tile.rows
            group += count * (piece.cycles(not packing) + unpacking + call)
        if plan.fused:
            code_bytes += 4 * self._finish_instructions(tile) + _FUSED_BYTES
            group += self._finish_instructions(tile) + _FUSED_GROUP_CYCLES + (0 if self.shares_words else tile.rows)
        else:
            code_bytes += _PIECED_BYTES
            group += tile.rows * max(_PIECED_ROW_CYCLES, self.form.cycles_in_c)
        summing = sum(count * piece.summing_cycles for piece, count in plan.pieces)
        cycles, widens = groups * group + summing + _SETUP_CYCLES, tile.source == "widened"
        scratch = 4 * plan.piece_count if tile.chained and not plan.fused else 0  # for each piece's offset
        if packing:
            cycles, scratch = cycles + packing.table_cycles(machine), packing.scratch(tile.weight_bytes)
            code_bytes, weight_bytes = code_bytes + UNPACK_BYTES, packing.stored_bytes(weight_bytes)
        if widens:
            cycles, scratch, code_bytes = cycles + tile.widen_cycles, 4 * tile.vector_words, code_bytes + WIDEN_BYTES
        cycles, flash = cycles + machine.call(code_bytes), weight_bytes + groups * parameter_bytes + code_bytes
        return Variant(partial(self._code, plan), cycles, flash, scratch, (0,) if widens else ())

    def _parameters(self, plan: Plan) -> np.ndarray:
        """The shared rescaling words come first, if any; then each group's biases, and its channels' own words."""
        tile, words, gains = plan.tile, self.form.words, np.array(self.gains(plan))
        bias = self.form.bias - self.problem.source.zero_point * self.problem.matrix.sum(1, dtype=np.int64)
        starts = tile.starts(bias) if plan.fused else grouped(bias, tile.rows).astype(np.int32)
        if self.shares_words:
            shared = np.append(words[0], 256 * words[0, 1]) if gains.any() else words[0]
            return np.concatenate([np.pad(shared, (0, _SHARED_WORDS - len(shared))), starts.ravel()])
        own = grouped(words, tile.rows)
        own[:, gains > 0, 1] *= 256
        return np.hstack([starts, own.reshape(len(starts), -1)]).ravel()

    def _code(self, plan: Plan) -> Code:
        constants = {"weights": self._weights(plan.tile), "parameters": self._parameters(plan)}
        if plan.packing:
            constants |= {"weights": plan.packing.pack(constants["weights"]), "table": plan.packing.table}
        return Code("matvec" if plan.fused else "matvec_pieces", {"layer": self, "plan": plan}, constants)
