"""Groups: runs of kernels that take turns on bands of rows, so that only the last one's result is ever whole.

By the end of round t a member has made band * t + lead rows, as far as those exist. Between members, a small
buffer slides down the tensor and keeps just the rows that are still to be read. No row is computed twice.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from nnbake.backends.kernel import Kernel, Variant, Window
from nnbake.backends.machine import Machine
from nnbake.compiler.memory.liveness import Liveness
from nnbake.compiler.memory.placement import Overlap
from nnbake.compiler.memory.storage import Storage, aligned
from nnbake.ir import Tensor
from nnbake.ir.arithmetic import ceil_div, round_up

_LONGEST_GROUP = 12
_ROUNDS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128)
_CALL_BYTES = 6  # in the table of calls
_TOLERATED_COST = 4 / 3  # of the cheapest variant, for a balanced one


class Preference(Enum):
    """The members of a group all pick their variants by one of these."""

    CHEAPEST = auto()
    BALANCED = auto()  # the least scratch at a tolerated cost
    LEAST_SCRATCH = auto()


class Member(NamedTuple):
    kernel: Kernel
    variant: Variant
    band: int
    lead: int
    held: int  # rows in its sliding buffer; 0 for the last member, and for a later writer of the same buffer

    @property
    def height(self) -> int:
        return row_total(self.kernel)

    @property
    def pitch(self) -> int:
        """The output's rows lie so many bytes apart."""
        rows = self.kernel.rows
        if rows and rows.last_only:
            return 0
        return self.kernel.output.nbytes // (self.height * (rows.batches if rows else 1))

    def done(self, round_: int) -> int:
        return min(max(self.band * round_ + self.lead, 0), self.height)

    def window(self, operand: int) -> Window | None:
        return self.kernel.rows.windows[operand] if self.kernel.rows else None

    def spent(self, operand: int, round_: int) -> int:
        """After this round, the member has finished with so many bytes of an input."""
        window, size = self.window(operand), self.kernel.inputs[operand].nbytes
        done = self.done(round_)
        if done == self.height:
            return size
        return min(max(window.start(done), 0), window.rows) * (size // window.rows) if window else 0


@dataclass(frozen=True)
class Group:
    first: int  # position of its first kernel
    members: tuple[Member, ...] = field(repr=False)
    overlap: Overlap | None
    cycles: float
    flash: int
    work: int  # sliding buffers, then scratch
    ram: int  # all that is in use while it runs, state apart

    @property
    def last(self) -> int:
        return self.first + len(self.members) - 1


def row_total(kernel: Kernel) -> int:
    return kernel.rows.count if kernel.rows else 1


def rounds(members: tuple[Member, ...]) -> range:
    first = min(-member.lead // member.band for member in members) + 1
    last = max(ceil_div(member.height - member.lead, member.band) for member in members)
    return range(first, last + 1)


class Grouper:
    """This lists the groups worth weighing. `byte_cycles` is what a byte of flash is worth."""

    def __init__(self, storage: Storage, liveness: Liveness, byte_cycles: float) -> None:
        self.storage, self.liveness, self.byte_cycles = storage, liveness, byte_cycles
        self._choices = cache(self._choose)

    def ending_at(self, last: int) -> Iterator[Group]:
        kernel = self.storage.kernels[last]
        count = row_total(kernel)
        for variant in kernel.variants(count):  # alone and whole, it is cheap to weigh them all
            yield self._group(last, (Member(kernel, variant, count, 0, 0),))
        bands = {ceil_div(count, n) for n in _ROUNDS}
        for band in sorted((bands | {round_up(band, 2) for band in bands if band < count}) - {count}):
            seen = set()
            for preference in Preference:
                for members in self._chains(last, band, preference):
                    variants = tuple(id(member.variant) for member in members)
                    if variants not in seen:
                        seen.add(variants)
                        yield self._group(last + 1 - len(members), members)

    def _chains(self, last: int, band: int, preference: Preference) -> Iterator[tuple[Member, ...]]:
        """The kernel at `last` comes alone, and then with more and more of those before it."""
        kernel = self.storage.kernels[last]
        members: tuple[Member, ...] = (Member(kernel, self._choices(kernel, band)[preference], band, 0, 0),)
        yield members
        if kernel.rows and kernel.rows.batches == 1:
            must_reach = last  # a sliding buffer needs all of its writers in the group
            for position in range(last - 1, max(last - _LONGEST_GROUP, -1), -1):
                if not (feeder := self._feeder(position, members, preference)):
                    return
                members = (feeder, *members)
                must_reach = min(must_reach, self.liveness.born[self.storage.buffer(feeder.kernel.output)])
                if position <= must_reach:
                    yield members

    def _choose(self, kernel: Kernel, band: int) -> dict[Preference, Variant]:
        def cost(variant: Variant) -> float:
            return variant.cycles + self.byte_cycles * variant.flash / kernel.problem.sharers

        variants = sorted(kernel.variants(band), key=cost)
        nearly = [variant for variant in variants if cost(variant) <= cost(variants[0]) * _TOLERATED_COST]
        return {
            Preference.CHEAPEST: variants[0],
            Preference.BALANCED: min(nearly, key=attrgetter("scratch")),
            Preference.LEAST_SCRATCH: min(variants, key=attrgetter("scratch")),
        }

    def _feeder(self, position: int, members: tuple[Member, ...], preference: Preference) -> Member | None:
        """The kernel at `position` can be a new first member if only later members read its result, and in step."""
        kernel = self.storage.kernels[position]
        buffer = self.storage.buffer(kernel.output)
        if not kernel.rows or kernel.rows.batches > 1 or kernel.rows.last_only or buffer.variable:
            return None
        if self.liveness.dies[buffer] > position + len(members) or not self.storage.fills_buffer(kernel.output):
            return None
        bands, leads, lags = set(), [], []
        for reader, operand in self.liveness.readers[buffer]:
            if reader <= self.liveness.completed[buffer]:
                return None
            member = members[reader - position - 1]
            window = member.window(operand)
            if not window or window.rows != kernel.rows.count:
                return None
            if not self.storage.fills_buffer(member.kernel.inputs[operand]):
                return None
            bands.add(member.band * window.stride)
            leads.append(window.start(member.lead - 1) + window.size)
            lags.append(window.start(member.lead - member.band))
        if len(bands) != 1:
            return None
        band, lead, count = bands.pop(), max(leads), kernel.rows.count
        held = min(max(lead - min(lags), band), count) if self.liveness.born[buffer] == position else 0
        return Member(kernel, self._choices(kernel, min(band, count))[preference], band, lead, held)

    def _group(self, first: int, members: tuple[Member, ...]) -> Group:
        last = first + len(members) - 1
        cycles = sum(member.variant.cycles + slide_cycles(member, self.storage.backend.machine) for member in members)
        flash = sum(member.variant.flash // member.kernel.problem.sharers for member in members)
        flash += _CALL_BYTES * len(members) * len(rounds(members))
        work = sum(aligned(member.held * member.pitch) for member in members)
        work += aligned(max(member.variant.scratch for member in members))
        result = self.storage.buffer(members[-1].kernel.output)
        ram, overlap = self.liveness.bytes_before[first] + work, None
        if self.liveness.born.get(result) == last:
            overlap = self._overlap(first, members, result)
            ram += overlap.gap if overlap else aligned(result.nbytes)
        return Group(first, members, overlap, cycles, flash, work, ram)

    def _overlap(self, first: int, members: tuple[Member, ...], result: Tensor) -> Overlap | None:
        """Find the buffer that the result can best grow into, of those that this group is the last to read."""
        sink, last = members[-1], first + len(members) - 1
        if not self.storage.fills_buffer(sink.kernel.output) or (sink.kernel.rows and sink.kernel.rows.batches > 1):
            return None
        best, smallest = None, aligned(result.nbytes)
        for buffer in dict.fromkeys(self.storage.buffer(t) for member in members for t in member.kernel.inputs):
            if self.liveness.born.get(buffer, first) >= first or self.liveness.dies[buffer] > last:
                continue
            gap = max(0, aligned(result.nbytes) - aligned(buffer.nbytes))
            for reader, operand in self.liveness.readers[buffer]:
                if reader >= first:
                    gap = max(gap, self._gap(members[reader - first], operand, sink))
            if aligned(gap) < smallest:
                best, smallest = Overlap(buffer, aligned(gap)), aligned(gap)
        return best

    def _gap(self, reader: Member, operand: int, sink: Member) -> int:
        """The sink's writing never gets further ahead of what the reader has finished with."""
        size = sink.kernel.output.nbytes
        if not self.storage.fills_buffer(reader.kernel.inputs[operand]) or not sink.pitch:
            return size
        delay = 1 if reader is sink and operand not in sink.variant.overwrites else 0  # in rounds
        # Both advance linearly between the rounds in which one of them starts or ends, so the worst is near those.
        window, last = reader.window(operand) or Window(1), ceil_div(sink.height, sink.band)
        starts = (window.before // window.stride - reader.lead) // reader.band + delay
        ends = (reader.height - reader.lead) // reader.band + delay
        turns = {min(max(t, 1), last) for t in (1, starts, starts + 1, ends - 1, ends, last - 1, last)}
        return max(sink.done(t) * sink.pitch - reader.spent(operand, t - delay) for t in turns)


def slide_cycles(member: Member, machine: Machine) -> float:
    kept = member.held - member.band
    if kept <= 0 or member.held == member.height:
        return 0
    return member.height / member.band * (machine.call_cycles + machine.copy_cycles_per_byte * kept * member.pitch)
