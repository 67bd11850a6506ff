"""Kernels as reports list them. Unrolled time steps repeat a few kernels many times, and those are added up."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from nnbake.ir.steps import Step

_FEWEST_ROWS_SAVED = 32  # A few equal layers, as in a plain deep network, keep their own rows.
_MOST_SPANS = 16


@dataclass(frozen=True)
class Entry:
    """One kernel, or several of one kind and size."""

    steps: Sequence[Step]

    @property
    def label(self) -> str:
        first, *others = self.steps
        return f"{len(self.steps):,} x {first.label}" if others else first.label

    @property
    def layers(self) -> str:
        return spans([layer for step in self.steps for layer in step.layers], most=2 if self.steps[1:] else _MOST_SPANS)

    @property
    def name(self) -> str:
        return f"{self.label} ({self.layers})" if self.layers else self.label

    @property
    def ram(self) -> int:
        return max(step.ram for step in self.steps)

    @property
    def macs(self) -> int:
        return sum(step.macs for step in self.steps)

    @property
    def cycles(self) -> int:
        return sum(step.cycles for step in self.steps)

    @property
    def flash(self) -> int:
        return sum(step.flash for step in self.steps)


def entries(steps: Sequence[Step], timings: Sequence[int] | None = None) -> list[Entry]:
    """List the steps in the order in which they first run, with a board's `timings` in place of the estimates.

    A file does not say which operators were one recurrent layer, but the kernels of a time step each give a vector.
    """
    if timings is not None:
        steps = [replace(step, cycles=cycles) for step, cycles in zip(steps, timings, strict=True)]
    group_sizes = Counter(step.group for step in steps)
    alike: defaultdict[Hashable, list[Step]] = defaultdict(list)
    for number, step in enumerate(steps):
        may_repeat = group_sizes[step.group] == 1 and sum(length > 1 for length in step.shape) <= 1
        alike[(step.label, step.shape, step.macs) if may_repeat else number].append(step)
    if len(steps) - len(alike) < _FEWEST_ROWS_SAVED:
        return [Entry([step]) for step in steps]
    return [Entry(each) for each in alike.values()]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def spans(numbers: Sequence[int], most: int = _MOST_SPANS) -> str:
    """Write the numbers as ranges, such as "0-3,7". Of more than `most` ranges, the middle ones become "..."."""
    parts = []
    for _, run in itertools.groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in run)
        parts.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(parts if len(parts) <= most else [*parts[: most // 2], "...", parts[-1]])
