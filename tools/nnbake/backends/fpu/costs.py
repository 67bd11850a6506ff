"""What the assembly for sums of float products costs."""

from collections.abc import Sequence

from nnbake.backends.dsp.thumb import cycles_of
from nnbake.backends.fpu import products
from nnbake.backends.machine import Machine
from nnbake.backends.portable.floats.tiles import Cost, RowGroups, Tile
from nnbake.ir import Activation

_TURN_CYCLES = 3
_TILE_CYCLES = 8
_PIXEL_CYCLES = 14  # to find its input and output, and to start and store its sums
_GROUP_CYCLES = 14
_ENTRY_BYTES = 60
_PIXEL_BYTES = 36
_LOOP_BYTES = 14
_UNCACHED_SLOWDOWN = 2.5  # for a loop that does not fit in the instruction cache
_ACTIVATION_INSTRUCTIONS = {Activation.NONE: 0, Activation.RELU: 2, Activation.RELU6: 5, Activation.RELU_N1_TO_1: 7}


def _cycles(code: Sequence[str], machine: Machine) -> float:
    if machine.dual_issue:  # integer instructions run beside the others
        return sum(line.startswith("v") for line in code) / machine.pace
    cycles = cycles_of(code)
    for line in code:
        if line.startswith("vldm"):
            first, _, last = line.partition("{s")[2].rstrip("}").partition("-s")
            cycles += int(last or first) - int(first) + 1
    return cycles


def _cost(cycles: float, code_bytes: int, machine: Machine) -> Cost:
    fits = code_bytes <= machine.code_cache_bytes
    return Cost(cycles if fits else _UNCACHED_SLOWDOWN * cycles, code_bytes + _ENTRY_BYTES)


class InAssembly:
    def pixel_counts(self, machine: Machine) -> tuple[int, ...]:
        return (3, 4, 5, 6)

    def unroll_limits(self, machine: Machine) -> tuple[int, ...]:
        return (18, 8, 2) if machine.dual_issue else (8, 4, 3, 2, 1)

    def of_tile(self, tile: Tile) -> Cost:
        code, sums = products.of_tile(tile), tile.pixels * tile.lanes
        cycles = _cycles(code, tile.machine)
        for loop in tile.loops:
            cycles = loop.times * (cycles + tile.pixels + _TURN_CYCLES) + 1
        finish = sums * (_ACTIVATION_INSTRUCTIONS[tile.activation] + (0 if tile.bias_first else 1))
        cycles += _TILE_CYCLES + tile.pixels * _PIXEL_CYCLES + finish
        loop_bytes = len(tile.loops) * (_LOOP_BYTES + 4 * tile.pixels)
        return _cost(cycles, 4 * (len(code) + finish) + tile.pixels * _PIXEL_BYTES + loop_bytes, tile.machine)

    def of_rows(self, groups: RowGroups) -> Cost:
        code, finish = products.of_rows(groups), groups.rows * (1 + _ACTIVATION_INSTRUCTIONS[groups.activation])
        turns = groups.inputs // groups.unroll
        cycles = turns * (_cycles(code, groups.machine) + _TURN_CYCLES) + _GROUP_CYCLES + 2 * groups.rows + finish
        return _cost(cycles, 4 * (len(code) + finish) + 2 * _LOOP_BYTES, groups.machine)
