"""The cheapest way to split the kernels into groups, for each amount of RAM."""

from dataclasses import dataclass

import numpy as np

from nnbake.compiler.memory.liveness import Liveness
from nnbake.compiler.memory.storage import ARENA_ALIGNMENT, Storage, aligned
from nnbake.compiler.schedule.cascade import cascades
from nnbake.compiler.schedule.groups import Group, Grouper
from nnbake.ir.arithmetic import round_up

_BUDGETS = 256
_READ_PAST = 4  # kernels may read a whole word at the end of a tensor


@dataclass(frozen=True, eq=False)
class Plan:
    groups: list[Group]
    state: int  # bytes at the start of the arena
    ram: int  # the arena
    cycles: float
    flash: int

    @property
    def placeable(self) -> int:
        return self.ram - _READ_PAST


def plans(storage: Storage, liveness: Liveness, byte_cycles: float) -> list[Plan]:
    """The plans run from least RAM to least cost, where a byte of flash costs `byte_cycles`."""
    grouper = Grouper(storage, liveness, byte_cycles)
    streamed = list(cascades(storage, liveness, byte_cycles))

    def cost(group: Group) -> float:
        return group.cycles + byte_cycles * group.flash

    def worthwhile(last: int) -> list[Group]:
        """Keep those that no group over the same kernels beats in both RAM and cost."""
        kept, cheapest = [], dict[int, float]()
        groups = [*grouper.ending_at(last), *(cascade for cascade in streamed if cascade.last == last)]
        for group in sorted(groups, key=lambda group: (group.ram, cost(group))):
            if cost(group) < cheapest.get(group.first, np.inf):
                cheapest[group.first] = cost(group)
                kept.append(group)
        return kept

    candidates = [worthwhile(last) for last in range(len(storage.kernels))]
    budgets = _budgets(candidates)
    # best[n] is the least cost of the first n kernels, under each budget at once.
    best, choices = [np.zeros(len(budgets))], []
    for groups in candidates:
        costs = np.array([np.where(budgets >= g.ram, best[g.first] + cost(g), np.inf) for g in groups])
        best.append(costs.min(0))
        choices.append(costs.argmin(0))

    state = sum(aligned(buffer.nbytes) for buffer in storage.state())
    ends = sum(aligned(buffer.nbytes) for buffer in {*storage.inputs, *map(storage.buffer, storage.outputs)})
    found = []
    for column in np.flatnonzero(np.diff(best[-1], prepend=np.inf) < 0):
        chosen, end = [], len(candidates)
        while end:
            chosen.append(candidates[end - 1][choices[end - 1][column]])
            end = chosen[-1].first
        ram = round_up(state + max(ends, *(group.ram for group in chosen)) + _READ_PAST, ARENA_ALIGNMENT)
        found.append(Plan(chosen[::-1], state, ram, sum(g.cycles for g in chosen), sum(g.flash for g in chosen)))
    return found


def _budgets(candidates: list[list[Group]]) -> np.ndarray:
    least = [0]
    for groups in candidates:
        least.append(min(max(least[group.first], group.ram) for group in groups))
    sizes = sorted({group.ram for groups in candidates for group in groups if group.ram >= least[-1]})
    return np.array(sizes)[np.linspace(0, len(sizes) - 1, min(len(sizes), _BUDGETS)).round().astype(int)]
