"""Splitting the walk over a filter's inputs into an unrolled body and the loops around it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from nnbake.backends.machine import Machine
from nnbake.ir.arithmetic import ceil_div

_PAIR_CYCLES = 15  # of the usual tile
_TURN_CYCLES = 5
_LOOP_START_CYCLES = 4
_LONGEST_FREE_STEP = 127  # elements: the body's last load can advance its pointer this far
_LONGEST_BODY = 48  # pairs: beyond it, a loop costs under 2% on any core
_SHORT_BODIES = (16, 6, 2)  # pairs, for variants that save flash


class Repeat(NamedTuple):
    times: int
    step: int  # in elements


@dataclass(frozen=True)
class Reduction:
    run: int  # inputs that lie next to one another
    overrun: int  # zero weights after each run, which make it a whole number of bodies
    runs: tuple[Repeat, ...]  # from one run to the next, innermost first
    body: tuple[int, ...]  # where each unrolled pair of inputs starts
    loops: tuple[Repeat, ...]  # around the body, innermost first

    @property
    def pairs(self) -> int:
        return len(self.body) * math.prod(loop.times for loop in self.loops)

    @property
    def is_aligned(self) -> bool:
        """Otherwise, half of the pairs straddle two words."""
        return all(repeat.step % 2 == 0 for repeat in self.runs)

    @property
    def advances_for_free(self) -> bool:
        return bool(self.loops) and self.loops[0].step <= _LONGEST_FREE_STEP

    def looping_cycles(self, machine: Machine) -> float:
        """One tile spends these."""
        cycles = 0.0
        for level, loop in enumerate(self.loops):
            advance = 0 if level == 0 and self.advances_for_free else 1
            cycles = loop.times * (cycles + _TURN_CYCLES + advance) + 1 + machine.loop_exit_cycles
        return cycles + _LOOP_START_CYCLES if self.loops else 0


def reductions(depth: int, taps: list[Repeat], longest: int, machine: Machine) -> Iterator[Reduction]:
    """The quickest with a body of at most `longest` pairs comes first, and then smaller ones."""
    run, runs = depth, list[Repeat]()
    for repeat in taps:
        if not runs and repeat.step == run:
            run *= repeat.times
        elif repeat.times > 1:
            runs.append(repeat)

    def cycles(reduction: Reduction) -> float:
        return _PAIR_CYCLES * reduction.pairs + reduction.looping_cycles(machine)

    options = [_unrolled(run, runs, limit) for limit in range(1, min(max(longest, 1), _LONGEST_BODY) + 1)]
    yield from dict.fromkeys(min(options[:limit], key=cycles) for limit in (len(options), *_SHORT_BODIES))


def _unrolled(run: int, runs: list[Repeat], limit: int) -> Reduction:
    pairs = ceil_div(run, 2)
    if pairs > limit:
        turns = ceil_div(pairs, limit)
        inputs = 2 * ceil_div(pairs, turns)  # in each turn
        body = tuple(range(0, inputs, 2))
        return Reduction(run, inputs * turns - run, tuple(runs), body, (Repeat(turns, inputs), *runs))
    starts, loops = list(range(0, 2 * pairs, 2)), list(runs)
    while loops:
        times, step = loops[0]
        taken = max(n for n in range(1, limit // len(starts) + 1) if times % n == 0)
        starts = [turn * step + start for turn in range(taken) for start in starts]
        if taken < times:
            loops[0] = Repeat(times // taken, step * taken)
            break
        del loops[0]
    return Reduction(run, run % 2, tuple(runs), tuple(starts), tuple(loops))
