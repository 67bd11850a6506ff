"""The two routines that do all sums of float products: float_tiles for several pixels, and float_rows for one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from nnbake.backends.machine import Machine
from nnbake.backends.portable.weights import in_words
from nnbake.ir import Activation
from nnbake.ir.arithmetic import round_up
from nnbake.ir.float_problems import Weights

LANES = 4  # channels in a tile
ROWS = 8  # in a group of float_rows
_FARTHEST = 255 - LANES  # floats: a load reaches 1,020 bytes from its pointer


class Repeat(NamedTuple):
    times: int
    step: int  # in floats


class Cost(NamedTuple):
    cycles: float  # for one tile or group, with its weights in RAM
    code_bytes: int


@dataclass(frozen=True)
class Tile:
    """The sums of some pixels by some channels are held in registers, while loops walk the inputs under the filter.

    A stream holds the channels' biases, and then their weights for each input in the order of the loops.
    """

    machine: Machine
    pixels: int
    lanes: int
    body: tuple[int, ...]  # where each unrolled input lies
    loops: tuple[Repeat, ...]  # around the body, innermost first
    activation: Activation
    depthwise: bool = False  # each lane has an input of its own, next to the one before

    @property
    def inputs(self) -> int:
        return len(self.body) * math.prod(loop.times for loop in self.loops)

    @property
    def bias_first(self) -> bool:
        """Adding the bias last gives LiteRT's own bits. The M7's fused products differ anyway, so it goes first."""
        return self.machine.dual_issue

    @property
    def stream_bytes(self) -> int:
        return 4 * self.lanes * (1 + self.inputs)


@dataclass(frozen=True)
class RowGroups:
    """Groups of rows that are all multiplied by one vector. A group's weights are stored input by input."""

    machine: Machine
    groups: int
    rows: int
    inputs: int
    unroll: int
    encoding: str
    activation: Activation

    @property
    def column_bytes(self) -> int:
        """The weights of one group for one input take whole words."""
        return round_up(self.rows * np.dtype(self.encoding).itemsize, 4)

    @property
    def group_bytes(self) -> int:
        """int8 weights are followed by their rows' scales."""
        return self.inputs * self.column_bytes + (4 * self.rows if self.encoding == "int8" else 0)

    def stream(self, weights: Weights) -> np.ndarray:
        columns = weights.encoded().reshape(self.groups, self.rows, self.inputs).swapaxes(1, 2)
        words = in_words(columns).reshape(self.groups, -1)
        scales = [] if weights.scales is None else [weights.scales.reshape(self.groups, -1).view(np.int32)]
        return np.hstack([words, *scales]).ravel()


class TileCosts(Protocol):
    """What a back end's two routines cost, and which shapes of them it has."""

    def pixel_counts(self, machine: Machine) -> tuple[int, ...]: ...

    def unroll_limits(self, machine: Machine) -> tuple[int, ...]: ...

    def of_tile(self, tile: Tile) -> Cost: ...

    def of_rows(self, groups: RowGroups) -> Cost: ...


def unrollings(walk: list[Repeat], limits: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], tuple[Repeat, ...]]]:
    """For each limit on its length, the longest body that divides the walk, and the loops that are left."""
    merged: list[Repeat] = []
    for repeat in (repeat for repeat in walk if repeat.times > 1):
        if merged and merged[-1].times * merged[-1].step == repeat.step:
            repeat = Repeat(merged[-1].times * repeat.times, merged.pop().step)
        merged.append(repeat)
    yield from dict.fromkeys(_unrolled(merged, limit) for limit in limits)


def _unrolled(walk: list[Repeat], limit: int) -> tuple[tuple[int, ...], tuple[Repeat, ...]]:
    body, loops = [0], list(walk)
    while loops:
        times, step = loops.pop(0)
        most = min(limit // len(body), (_FARTHEST - body[-1]) // step + 1)
        taken = max(n for n in range(1, most + 1) if times % n == 0)
        body = [turn * step + offset for turn in range(taken) for offset in body]
        if taken < times:
            loops.insert(0, Repeat(times // taken, step * taken))
            break
    return tuple(body), tuple(loops)


class InC:
    """These are the costs of the routines in C, on a core that may have to call a function for each operation."""

    _LOAD_CYCLES = 4  # for each product, with its share of the loop
    _WIDEN_CYCLES = 20  # for each weight that is not float32
    _OUTPUT_CYCLES = 14

    def pixel_counts(self, machine: Machine) -> tuple[int, ...]:
        return (1, 2)

    def unroll_limits(self, machine: Machine) -> tuple[int, ...]:
        return (1,)

    def of_tile(self, tile: Tile) -> Cost:
        sums, product = tile.pixels * tile.lanes, 2 * tile.machine.float_cycles + self._LOAD_CYCLES
        return Cost(sums * (tile.inputs * product + self._OUTPUT_CYCLES), code_bytes=150 + 50 * sums)

    def of_rows(self, groups: RowGroups) -> Cost:
        product = 2 * groups.machine.float_cycles + self._LOAD_CYCLES
        if groups.encoding != "float32":
            product += self._WIDEN_CYCLES
        return Cost(groups.rows * (groups.inputs * product + self._OUTPUT_CYCLES), code_bytes=100 + 50 * groups.rows)
