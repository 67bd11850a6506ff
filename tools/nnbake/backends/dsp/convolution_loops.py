"""Splitting the walk over a filter's inputs into an unrolled body and the loops around it."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from nnbake.ir.arithmetic import ceil_div

_LONGEST_FREE_STEP = 127  # elements: the body's last load can advance its pointer this far
_LONGEST_BODY = 48  # pairs: beyond it, a loop costs under 2% on any core
_LONGEST_LEAD = 6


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
    lead: int = 0  # pairs of a lone run that come before its loop

    @property
    def pairs(self) -> int:
        return self.lead + len(self.body) * math.prod(loop.times for loop in self.loops)

    @property
    def unrolled(self) -> int:
        return self.lead + len(self.body)

    @property
    def is_aligned(self) -> bool:
        """Otherwise, half of the pairs straddle two words."""
        return all(repeat.step % 2 == 0 for repeat in self.runs)

    @property
    def advances_for_free(self) -> bool:
        return bool(self.loops) and self.loops[0].step <= _LONGEST_FREE_STEP


@lru_cache(256)
def reductions(depth: int, taps: tuple[Repeat, ...]) -> list[Reduction]:
    run, runs = depth, list[Repeat]()
    for repeat in taps:
        if not runs and repeat.step == run:
            run *= repeat.times
        elif repeat.times > 1:
            runs.append(repeat)
    options = [_unrolled(run, runs, limit) for limit in range(1, _LONGEST_BODY + 1)]
    for body in () if runs else range(1, _LONGEST_BODY + 1):
        turns, last = divmod(ceil_div(run, 2) - 1, body)
        if turns > 1 and last < _LONGEST_LEAD:
            starts = tuple(range(0, 2 * body, 2))
            options.append(Reduction(run, run % 2, (), starts, (Repeat(turns, 2 * body),), lead=last + 1))
    return list(dict.fromkeys(options))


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
