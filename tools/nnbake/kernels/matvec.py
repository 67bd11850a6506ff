"""A matrix times one vector. Each weight is read once, straight from flash, in the order of the loop."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from nnbake.ir import Tensor
from nnbake.ir.arithmetic.rescale import Rescale
from nnbake.kernels.kernel import CACHE_BYTES, Code, Kernel, Variant, call_cycles
from nnbake.kernels.packing import UNPACK_BYTES, Packing, has_few_values
from nnbake.kernels.rescale_forms import Form, cheapest_form
from nnbake.kernels.tiles import FLASH_CYCLES_PER_BYTE, PAIRED_LIMIT, WIDEN_BYTES, Tile, can_pair, grouped, widen_cycles

_PIECE = 480  # inputs whose sum cannot overflow a tile, whatever the weights
_BYTE_CYCLES = (0.5, 12.0)  # what a byte of code may cost, for the fast and for the small variant


def matvec_kernel(source: Tensor, output: Tensor, matrix: np.ndarray, rescale: Rescale) -> Kernel:
    """`matrix` has a row for each output."""
    variants = list(Matvec(source, output, matrix, rescale).variants())
    return Kernel([source], output, lambda band: variants)


@dataclass(frozen=True)
class Plan:
    """If `fused`, one assembly function does everything. Otherwise C adds up the sums of pieces of the vector."""

    pieces: tuple[tuple[Tile, int], ...]  # each with how many times it repeats
    fused: bool
    packing: Packing | None = None

    @property
    def tile(self) -> Tile:
        return self.pieces[0][0]


@dataclass(frozen=True, eq=False)
class Matvec:
    source: Tensor
    output: Tensor
    matrix: np.ndarray
    rescale: Rescale

    @cached_property
    def _shared_form(self) -> Form | None:
        """With one scale, the words that are proved for the widest range of sums serve every channel."""
        rescale = self.rescale
        if np.ptp(rescale.scales):
            return None
        least, most = rescale.least.min(keepdims=True), rescale.most.max(keepdims=True)
        widest = replace(rescale, scales=rescale.scales[:1], bias=np.zeros(1, np.int64), least=least, most=most)
        form = cheapest_form(widest)
        if form.kind == "plain":
            return None
        return replace(form, rescale=rescale, bias=rescale.bias + form.bias)

    @cached_property
    def form(self) -> Form:
        return self._shared_form or cheapest_form(self.rescale)

    @cached_property
    def _packable(self) -> bool:
        return has_few_values(self.matrix)

    @property
    def uniform(self) -> bool:
        return self._shared_form is not None

    def variants(self) -> Iterator[Variant]:
        pairable = self.source.dtype == "int8" and can_pair(self.matrix)
        paired = pairable and bool(self.form.largest.max() < PAIRED_LIMIT)
        plans = []
        for rows in self._heights(paired):
            whole = Tile(self.matrix.shape[1], self.source.dtype, paired, rows)
            if self.form.kind != "plain":
                sources = [whole] + [replace(whole, source="widened")] * (whole.source == "int8")
                plans += [self._fused(tile, byte_cycles) for tile in sources for byte_cycles in _BYTE_CYCLES]
            if rows < 8 and (self.form.kind == "plain" or paired != pairable or self._packable):
                plans += self._pieced(replace(whole, paired=pairable))
        return map(self._variant, dict.fromkeys(plans))

    def _heights(self, paired: bool) -> Iterator[int]:
        yield 4
        if len(self.matrix) % 4 in (1, 2):
            yield 2
        if paired and len(self.matrix) > 4 and self.form.kind in ("scaled", "twice") and not self.form.clamps:
            yield 8  # other cases need more registers than its sums leave

    def has_gain(self, plan: Plan) -> bool:
        """Whether odd rows are rescaled as a paired tile leaves them, 256 times too large."""
        return plan.fused and plan.tile.paired and self.form.kind == "scaled"

    def _groups(self, tile: Tile) -> int:
        return -(-len(self.matrix) // tile.rows)

    def _finish_instructions(self, tile: Tile) -> int:
        """Of a fused group, from its sums to its stored results and the next group's biases."""
        words = self.form.words.shape[1]
        unpairing = tile.paired * (0.5 if self.form.kind == "scaled" else 1)
        return round(tile.rows * (unpairing + self.form.cycles + 2)) + words * (1 if self.uniform else tile.rows) + 9

    def _fused(self, tile: Tile, byte_cycles: float) -> Plan:
        room = CACHE_BYTES - 4 * self._finish_instructions(tile)
        return Plan(((tile.unrolled(self._groups(tile), byte_cycles, room), 1),), fused=True)

    def _pieced(self, whole: Tile) -> list[Plan]:
        sizes = (_PIECE, whole.inputs // _PIECE), (whole.inputs % _PIECE, 1)
        room = 300 if whole.inputs > _PIECE else 500
        pieces = tuple(
            (replace(whole, inputs=size).unrolled(count * self._groups(whole), 1, room * (1 + (count > 1))), count)
            for size, count in sizes
            if size and count
        )
        packing = Packing.of(self._weights(whole)) if self._packable else None
        return [Plan(pieces, fused=False)] + [Plan(pieces, fused=False, packing=packing)] * bool(packing)

    def _weights(self, tile: Tile) -> np.ndarray:
        return replace(tile, inputs=self.matrix.shape[1]).weights(self.matrix)

    def _variant(self, plan: Plan) -> Variant:
        tile, packing, groups = plan.tile, plan.packing, self._groups(plan.tile)
        parameter_bytes = 4 * tile.rows * (1 if self.uniform else 1 + self.form.words.shape[1])
        weight_bytes = groups * sum(count * piece.weight_bytes for piece, count in plan.pieces)
        code_bytes = sum(piece.code_bytes for piece, _ in plan.pieces)
        group = FLASH_CYCLES_PER_BYTE * parameter_bytes
        for piece, count in plan.pieces:
            group += count * piece.cycles(from_flash=not packing)
            group += count * ((packing.cycles(piece.weight_bytes) if packing else 0) + (0 if plan.fused else 65))
        if plan.fused:
            code_bytes += 4 * self._finish_instructions(tile) + 90
            group += self._finish_instructions(tile) + 4 + (not self.uniform) * tile.rows
        else:
            code_bytes += 300 + UNPACK_BYTES * bool(packing)
            group += tile.rows * (110 if self.form.kind == "plain" else 24)
        cycles, scratch = groups * group + 20, 0
        if packing:
            cycles, scratch = cycles + packing.table_cycles, packing.scratch(tile.weight_bytes)
        if widens := tile.source == "widened":
            cycles, scratch, code_bytes = cycles + widen_cycles(tile.inputs), 4 * tile.pairs, code_bytes + WIDEN_BYTES
        flash = (
            (packing.stored_bytes(weight_bytes) if packing else weight_bytes) + groups * parameter_bytes + code_bytes
        )
        return Variant(partial(self._code, plan), cycles + call_cycles(code_bytes), flash, scratch, (0,) * widens)

    def _parameters(self, plan: Plan) -> np.ndarray:
        """Four words for the shared rescaling, if any; then for each group its biases, and its channels' own words."""
        tile, words = plan.tile, self.form.words
        bias = self.form.bias - self.source.zero_point * self.matrix.sum(1, dtype=np.int64)
        starts = tile.starts(bias) if plan.fused else grouped(bias, tile.rows).astype(np.int32)
        if self.uniform:
            shared = np.concatenate([words[0], 256 * words[0, 1 : 1 + self.has_gain(plan)]])
            return np.concatenate([np.pad(shared, (0, 4 - len(shared))), starts.ravel()])
        own = grouped(words, tile.rows)
        own[:, 1::2, 1] *= 256 if self.has_gain(plan) else 1
        return np.hstack([starts, own.reshape(len(starts), -1)]).ravel()

    def _code(self, plan: Plan) -> Code:
        constants = {"weights": self._weights(plan.tile), "parameters": self._parameters(plan)}
        if plan.packing:
            constants |= {"weights": plan.packing.pack(constants["weights"]), "table": plan.packing.table}
        return Code("kernels/matvec.c.j2", {"layer": self, "plan": plan}, constants)
