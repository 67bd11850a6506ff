"""Cascades: the first layers of a stream, each of which makes a row as soon as the rows that it reads have come.

A group's bands double with each stride, and its buffers have fixed places. A cascade has the same band in every layer,
and its buffers hold only the rows that are still to be read. They lie in order, the last one lowest, around one gap:

    | result | ... | the caller's output ->   gap, with scratch   | its input | ... | pushed rows |

Before each call, buffers are moved to put the gap just above the one that grows. So each row is copied a few times.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from nnbake.backends.kernel import Kernel, Variant, Window
from nnbake.compiler.memory.liveness import Liveness
from nnbake.compiler.memory.storage import ALIGNMENT, Storage, aligned
from nnbake.compiler.schedule.groups import CALL_BYTES, Group, Member, row_total
from nnbake.compiler.streams.arrival import Arrival
from nnbake.ir.arithmetic import ceil_div

_LONGEST = 32  # kernels
_MOST_CALLS = 20_000  # beyond this, rows are so small that a group serves as well
_BANDS = (1, 2)
_SPARE_SCRATCH = (0, 256, 1024, 4096)  # bytes beyond the least that will do, which faster variants may use


@dataclass(frozen=True)
class Cascade(Group):
    """Its `work` is all the arena beside the state, so its results have to be moved to their places at the end."""

    callers: np.ndarray  # the member of each call
    made: np.ndarray  # for each call and member, the rows that exist after it
    spent: np.ndarray  # and the rows that nothing reads any more when it starts


def cascades(storage: Storage, liveness: Liveness, byte_cycles: float) -> Iterator[Cascade]:
    kernels = _streaming_kernels(storage, liveness)
    if len(kernels) > 1 and sum(map(row_total, kernels)) <= _MOST_CALLS:
        for band in _BANDS:
            turns = _Turns(storage, liveness, kernels, band)
            for count in range(2, len(kernels) + 1):
                yield from turns.cascades(count, byte_cycles)


def _streaming_kernels(storage: Storage, liveness: Liveness) -> list[Kernel]:
    """These are the first kernels, as far as each has a buffer to itself, and reads those of the others by rows."""
    kernels: list[Kernel] = []
    for position, kernel in enumerate(storage.kernels[:_LONGEST]):
        rows, buffer = kernel.rows, storage.buffer(kernel.output)
        if not rows or rows.batches > 1 or rows.last_only or isinstance(kernel.problem, Arrival) != (position == 0):
            break
        if not (storage.fills_buffer(kernel.output) and liveness.born.get(buffer) == liveness.completed[buffer]):
            break
        counts = {storage.buffer(earlier.output): row_total(earlier) for earlier in kernels}
        reads = [pair for pair in zip(kernel.inputs, rows.windows, strict=False) if not pair[0].constant]
        if not all(
            window and window.stride > 0 and storage.fills_buffer(t) and counts.get(storage.buffer(t)) == window.rows
            for t, window in reads
        ):
            break
        kernels.append(kernel)
    return kernels


class _Turns:
    """This is the order of the calls. That of a shorter cascade is the same, less the calls of the later kernels."""

    def __init__(self, storage: Storage, liveness: Liveness, kernels: list[Kernel], band: int) -> None:
        self.storage, self.liveness, self.kernels = storage, liveness, kernels
        self.heights = [row_total(kernel) for kernel in kernels]
        self.bands = [1, *(min(band, height) for height in self.heights[1:])]
        self.pitches = np.array([kernel.output.nbytes // row_total(kernel) for kernel in kernels])
        self.sources: list[list[tuple[int, Window]]] = [[] for _ in kernels]  # the members that each reads, and how
        for writer, kernel in enumerate(kernels):
            for reader, operand in liveness.readers[storage.buffer(kernel.output)]:
                if reader < len(kernels) and (rows := kernels[reader].rows) and (window := rows.windows[operand]):
                    self.sources[reader].append((writer, window))
        self.callers = np.array(list(self._callers()))
        calls = np.cumsum(self.callers[:, None] == np.arange(len(kernels)), axis=0)
        self.made = np.minimum(calls * self.bands, self.heights)

    def _callers(self) -> Iterator[int]:
        """The last member that has its rows goes first, which keeps the buffers short."""
        made = [0] * len(self.kernels)

        def is_ready(member: int) -> bool:
            last = min(made[member] + self.bands[member], self.heights[member]) - 1
            return made[member] < self.heights[member] and all(
                made[source] >= min(window.start(last) + window.size, window.rows)
                for source, window in self.sources[member]
            )

        while (member := next(filter(is_ready, reversed(range(len(made)))), None)) is not None:
            made[member] += self.bands[member]
            yield member

    def _spent(self, made: np.ndarray) -> np.ndarray:
        count = made.shape[1]
        done = np.vstack([np.zeros(count, int), made[:-1]])
        spent = done.copy()
        for reader in range(count):
            for source, window in self.sources[reader]:
                start = np.maximum(done[:, reader] * window.stride - window.before, 0)
                finished = np.where(done[:, reader] == self.heights[reader], window.rows, start)
                spent[:, source] = np.minimum(spent[:, source], finished)
        for member, kernel in enumerate(self.kernels[:count]):
            if self.liveness.dies[self.storage.buffer(kernel.output)] >= count:
                spent[:, member] = 0
        return spent

    def cascades(self, count: int, byte_cycles: float) -> Iterator[Cascade]:
        """Each has the first `count` kernels, with the cheapest variants that some amount of RAM allows."""
        own = self.callers < count
        callers, made = self.callers[own], self.made[own, :count]
        spent = self._spent(made)
        sizes = ((made - spent) * self.pitches[:count] + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT
        in_use = sizes.sum(1)
        peaks = [int(in_use[callers == member].max()) for member in range(count)]
        offers = [kernel.variants(band) for kernel, band in zip(self.kernels[:count], self.bands, strict=False)]
        least = max(
            peak + aligned(min(map(attrgetter("scratch"), variants)))
            for peak, variants in zip(peaks, offers, strict=True)
        )
        moving = self._move_cycles(callers, sizes)

        def cost(variant: Variant) -> float:
            return variant.cycles + byte_cycles * variant.flash

        for spare in _SPARE_SCRATCH:
            members, ram = [], self.liveness.bytes_before[count]
            for member, (peak, variants) in enumerate(zip(peaks, offers, strict=True)):
                variant = min((each for each in variants if peak + each.scratch <= least + spare), key=cost)
                geometry = self.bands[member], 0, 0, self.heights[member], int(self.pitches[member])
                members.append(Member(self.kernels[member], variant, *geometry, move_cycles=moving[member]))
                ram = max(ram, peak + aligned(variant.scratch))
            cycles = sum(member.variant.cycles + member.move_cycles for member in members)
            flash = sum(member.variant.flash // member.kernel.problem.sharers for member in members)
            flash += 2 * CALL_BYTES * sum(ceil_div(member.height, member.band) for member in members)
            yield Cascade(0, tuple(members), None, cycles, flash, 0, ram, callers, made, spent)

    def _move_cycles(self, callers: np.ndarray, sizes: np.ndarray) -> list[float]:
        """A buffer is moved whenever the gap passes it. This is what that costs for each member's."""
        machine = self.storage.backend.machine
        is_below_gap = np.arange(sizes.shape[1]) >= callers[:, None]
        moved = np.minimum(sizes[1:], sizes[:-1]) * (is_below_gap[1:] != is_below_gap[:-1])
        cycles = machine.copy_cycles_per_byte * moved.sum(0) + machine.call_cycles * np.count_nonzero(moved, axis=0)
        return [machine.pace * float(each) for each in cycles]
