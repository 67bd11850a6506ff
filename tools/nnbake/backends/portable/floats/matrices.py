"""A matrix of weights times one vector, and products of two matrices that are both computed."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from nnbake.backends.kernel import Code, Kernel, Variant
from nnbake.backends.machine import Machine
from nnbake.backends.portable.floats.convolution import GROUP_CYCLES, TABLE_BYTES, TABLE_CYCLES
from nnbake.backends.portable.floats.tiles import LANES, ROWS, Repeat, RowGroups, Tile, TileCosts, unrollings
from nnbake.ir import Activation
from nnbake.ir.arithmetic import ceil_div, round_up
from nnbake.ir.float_problems import FloatMatrixProduct, FloatMatrixVector, Weights

_ROWS_CALL_CYCLES = 50
_DRIVER_BYTES = 40
_PRODUCT_DRIVER_BYTES = 300
_GATHER_CYCLES = 6  # for each element of the second matrix


@dataclass(frozen=True)
class RowsPlan:
    """A matrix in parts: the whole groups of rows, and then one smaller group of the rows that are left."""

    parts: tuple[RowGroups, ...]
    cycles: float  # with the weights in RAM
    code_bytes: int

    @property
    def stream_bytes(self) -> int:
        return sum(part.groups * part.group_bytes for part in self.parts)

    def stream(self, weights: Weights) -> np.ndarray:
        split = self.parts[0].groups * self.parts[0].rows
        pieces = zip(self.parts, (slice(split), slice(split, None)), strict=False)
        return np.concatenate([part.stream(weights.rows(rows)) for part, rows in pieces])


def rows_plans(weights: Weights, activation: Activation, machine: Machine, costs: TileCosts) -> list[RowsPlan]:
    (outputs, inputs), encoding, plans = weights.matrix.shape, weights.encoding, []
    shapes = [(groups, rows) for groups, rows in ((outputs // ROWS, ROWS), (1, outputs % ROWS)) if groups and rows]
    limits = tuple(min(limit, ROWS) for limit in costs.unroll_limits(machine))  # the inputs wait in registers
    for body, _ in unrollings([Repeat(inputs, 1)], limits):
        parts = tuple(RowGroups(machine, *shape, inputs, len(body), encoding, activation) for shape in shapes)
        priced = [(part.groups, costs.of_rows(part)) for part in parts]
        cycles = sum(_ROWS_CALL_CYCLES + groups * cost.cycles for groups, cost in priced)
        plans.append(RowsPlan(parts, cycles, sum(cost.code_bytes for _, cost in priced)))
    return plans


def matrix_vector(problem: FloatMatrixVector, machine: Machine, costs: TileCosts) -> Kernel:
    weights = problem.weights

    def code(plan: RowsPlan) -> Code:
        return Code("float_matrix_vector", {"plan": plan}, {"weights": plan.stream(weights), "bias": weights.bias})

    def variant(plan: RowsPlan) -> Variant:
        constants, code_bytes = plan.stream_bytes + weights.bias.nbytes, plan.code_bytes + _DRIVER_BYTES
        cycles = plan.cycles + machine.stream_cycles_per_byte * constants + machine.call(code_bytes)
        return Variant(partial(code, plan), cycles, constants + code_bytes)

    variants = [variant(plan) for plan in rows_plans(weights, problem.activation, machine, costs)]
    return Kernel(problem, lambda band: variants)


def matrix_product(problem: FloatMatrixProduct, machine: Machine, costs: TileCosts) -> Kernel:
    """Each four columns of the second matrix are gathered into scratch, where they serve as a tile's weights."""
    (rows, columns), inner = problem.output.shape[-2:], problem.source.shape[-1]
    lanes, pairs = min(columns, LANES), problem.pairs.astype(np.int32)

    def variant(tile: Tile) -> Variant:
        cost, table = costs.of_tile(tile), TABLE_BYTES * round_up(rows, tile.pixels)
        group = GROUP_CYCLES + _GATHER_CYCLES * lanes * inner + ceil_div(rows, tile.pixels) * cost.cycles
        code_bytes = cost.code_bytes + _PRODUCT_DRIVER_BYTES
        cycles = len(pairs) * ceil_div(columns, lanes) * group + TABLE_CYCLES * rows + machine.call(code_bytes)
        code = Code(
            "float_matrix_product", {"product": problem, "tile": tile, "weights_at": table // 4}, {"pairs": pairs}
        )
        return Variant(lambda: code, cycles, code_bytes + pairs.nbytes, table + tile.stream_bytes)

    variants = [
        variant(Tile(machine, pixels, lanes, body, loops, Activation.NONE))
        for pixels in [count for count in costs.pixel_counts(machine) if count <= rows] or [rows]
        for body, loops in unrollings([Repeat(inner, 1)], costs.unroll_limits(machine))
    ]
    return Kernel(problem, lambda band: variants)
