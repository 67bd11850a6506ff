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
CALL_BYTES = 6  # in the table of calls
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
    height: int
    pitch: int  # the output's rows lie so many bytes apart
    move_cycles: float = 0  # for moving its rows about, in a cascade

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


def _pitch(kernel: Kernel) -> int:
    rows = kernel.rows
    if rows and rows.last_only:
        return 0
    return kernel.output.nbytes // (rows.count * rows.batches if rows else 1)


def rounds(members: tuple[Member, ...]) -> range:
    first = min(-member.lead // member.band for member in members) + 1
    last = max(ceil_div(member.height - member.lead, member.band) for member in members)
    return range(first, last + 1)


class Grouper:
    """This lists the groups worth weighing. `byte_cycles` is what a byte of flash is worth."""

    def __init__(self, storage: Storage, liveness: Liveness, byte_cycles: float) -> None:
        self.storage, self.liveness, self.byte_cycles = storage, liveness, byte_cycles
        # Hundreds of groups ask the same of each kernel.
        self._choices, self._pitch = cache(self._choose), cache(_pitch)
        self._readers_in_step, self._consumed = cache(self._windowed_readers), cache(self._consumed_buffers)
        self._new_bytes, self._fills_buffer = cache(self._bytes_born_at), cache(storage.fills_buffer)
        self._gaps: dict[tuple[object, ...], int] = {}

    def ending_at(self, last: int) -> Iterator[Group]:
        """Taking turns costs cycles, and only saves whole results. So larger sliding buffers than those are no use."""
        yield from self.groups_of_one(last)
        before, reach = self.liveness.bytes_before, range(max(last + 1 - _LONGEST_GROUP, 0), last + 1)
        one_by_one = max(before[position] + self._new_bytes(position) for position in reach)
        yield from self.chains_ending_at(last, most_sliding=one_by_one - min(before[position] for position in reach))

    def chains_ending_at(self, last: int, most_sliding: float) -> Iterator[Group]:
        """These are the groups of several kernels, whose sliding buffers take no more than so many bytes."""
        for band in _bands(self.storage.kernels[last]):
            seen = set()
            for preference in Preference:
                for members in self._chains(last, band, preference, most_sliding):
                    variants = tuple(id(member.variant) for member in members)
                    if variants not in seen:
                        seen.add(variants)
                        yield self._group(last + 1 - len(members), members)

    def groups_of_one(self, position: int) -> list[Group]:
        kernel = self.storage.kernels[position]
        count = row_total(kernel)
        ways = [(variant, count) for variant in kernel.variants(count)]  # whole, it is cheap to weigh them all
        for band in _bands(kernel):
            preferred = {id(variant): variant for variant in self._choices(kernel, band).values()}
            ways += [(variant, band) for variant in preferred.values()]
        return [self._group(position, (self._member(kernel, variant, band),)) for variant, band in ways]

    def _bytes_born_at(self, position: int) -> int:
        buffer = self.storage.buffer(self.storage.kernels[position].output)
        return aligned(buffer.nbytes) if self.liveness.born.get(buffer) == position else 0

    def _member(self, kernel: Kernel, variant: Variant, band: int, lead: int = 0, held: int = 0) -> Member:
        return Member(kernel, variant, band, lead, held, row_total(kernel), self._pitch(kernel))

    def _chains(self, last: int, band: int, preference: Preference, room: float) -> Iterator[tuple[Member, ...]]:
        """The kernel at `last` comes with more and more of those before it."""
        kernel = self.storage.kernels[last]
        members: tuple[Member, ...] = (self._member(kernel, self._choices(kernel, band)[preference], band),)
        if kernel.rows and kernel.rows.batches == 1:
            must_reach = last  # a sliding buffer needs all of its writers in the group
            for position in range(last - 1, max(last - _LONGEST_GROUP, -1), -1):
                if not (feeder := self._feeder(position, members, preference)):
                    return
                if (room := room - feeder.held * feeder.pitch) < 0:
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

    def _windowed_readers(self, position: int) -> list[tuple[int, Window]]:
        """Return the position and window of each reader of a kernel's result, or none unless all read it by rows."""
        kernel = self.storage.kernels[position]
        buffer = self.storage.buffer(kernel.output)
        if not kernel.rows or kernel.rows.batches > 1 or kernel.rows.last_only or buffer.variable:
            return []
        if self.liveness.dies[buffer] >= min(position + _LONGEST_GROUP, len(self.storage.kernels)):
            return []
        found = []
        for reader, operand in self.liveness.readers[buffer]:
            reading = self.storage.kernels[reader]
            window = reading.rows.windows[operand] if reading.rows else None
            if reader <= self.liveness.completed[buffer] or not window or window.rows != kernel.rows.count:
                return []
            if not (self.storage.fills_buffer(kernel.output) and self.storage.fills_buffer(reading.inputs[operand])):
                return []
            found.append((reader, window))
        return found

    def _feeder(self, position: int, members: tuple[Member, ...], preference: Preference) -> Member | None:
        """The kernel at `position` can be a new first member if only later members read its result, and in step."""
        kernel, readers = self.storage.kernels[position], self._readers_in_step(position)
        if not readers or readers[-1][0] > position + len(members):
            return None
        bands, leads, lags = set(), [], []
        for reader, window in readers:
            member = members[reader - position - 1]
            bands.add(member.band * window.stride)
            leads.append(window.start(member.lead - 1) + window.size)
            lags.append(window.start(member.lead - member.band))
        if len(bands) != 1:
            return None
        band, lead, count = bands.pop(), max(leads), row_total(kernel)
        is_first_writer = self.liveness.born[self.storage.buffer(kernel.output)] == position
        held = min(max(lead - min(lags), band), count) if is_first_writer else 0
        return self._member(kernel, self._choices(kernel, min(band, count))[preference], band, lead, held)

    def _group(self, first: int, members: tuple[Member, ...]) -> Group:
        last, machine = first + len(members) - 1, self.storage.backend.machine
        cycles, flash, sliding, scratch = 0.0, CALL_BYTES * len(members) * len(rounds(members)), 0, 0
        for member in members:
            cycles += member.variant.cycles + slide_cycles(member, machine)
            flash += member.variant.flash // member.kernel.problem.sharers
            sliding += aligned(member.held * member.pitch)
            scratch = max(scratch, member.variant.scratch)
        work = sliding + aligned(scratch)
        size = self._new_bytes(last)
        overlap = self._overlap(first, members, size) if size else None
        ram = self.liveness.bytes_before[first] + work + (overlap.gap if overlap else size)
        return Group(first, members, overlap, cycles, flash, work, ram)

    def _consumed_buffers(self, first: int, last: int) -> dict[Tensor, list[tuple[int, int]]]:
        """The result of these kernels may grow into the buffers that they are the last to read. Each has its reads."""
        kernels, liveness = self.storage.kernels[first : last + 1], self.liveness
        if not self.storage.fills_buffer(kernels[-1].output) or (kernels[-1].rows and kernels[-1].rows.batches > 1):
            return {}
        buffers = dict.fromkeys(self.storage.buffer(tensor) for kernel in kernels for tensor in kernel.inputs)
        return {
            buffer: [(reader, operand) for reader, operand in liveness.readers[buffer] if reader >= first]
            for buffer in buffers
            if liveness.born.get(buffer, first) < first and liveness.dies[buffer] <= last
        }

    def _overlap(self, first: int, members: tuple[Member, ...], size: int) -> Overlap | None:
        """Find the buffer that a new result of this size can best grow into."""
        best, smallest = None, size
        for buffer, reads in self._consumed(first, first + len(members) - 1).items():
            gaps = (self._gap(members[reader - first], operand, members[-1]) for reader, operand in reads)
            gap = aligned(max(0, size - aligned(buffer.nbytes), *gaps))
            if gap < smallest:
                best, smallest = Overlap(buffer, gap), gap
        return best

    def _gap(self, reader: Member, operand: int, sink: Member) -> int:
        """The sink's writing never gets further ahead of what the reader has finished with."""
        if not self._fills_buffer(reader.kernel.inputs[operand]) or not sink.pitch:
            return sink.kernel.output.nbytes
        delay = 1 if reader is sink and operand not in sink.variant.overwrites else 0  # in rounds
        key = reader.kernel, operand, reader.band, reader.lead, sink.kernel, sink.band, delay
        if key not in self._gaps:  # Groups that differ only in their variants have the same.
            self._gaps[key] = _furthest_ahead(reader, operand, sink, delay)
        return self._gaps[key]


def _furthest_ahead(reader: Member, operand: int, sink: Member, delay: int) -> int:
    # Both advance linearly between the rounds in which one of them starts or ends, so the worst is near those.
    window, last = reader.window(operand) or Window(1), ceil_div(sink.height, sink.band)
    starts = (window.before // window.stride - reader.lead) // reader.band + delay
    ends = (reader.height - reader.lead) // reader.band + delay
    turns = {min(max(t, 1), last) for t in (1, starts, starts + 1, ends - 1, ends, last - 1, last)}
    return max(sink.done(t) * sink.pitch - reader.spent(operand, t - delay) for t in turns)


def _bands(kernel: Kernel) -> list[int]:
    """These are the heights that are tried for a group's last kernel, besides all its rows at once."""
    count = row_total(kernel)
    bands = {ceil_div(count, n) for n in _ROUNDS}
    return sorted((bands | {round_up(band, 2) for band in bands if band < count}) - {count})


def slide_cycles(member: Member, machine: Machine) -> float:
    kept = member.held - member.band
    if kept <= 0 or member.held == member.height:
        return member.move_cycles
    slide = machine.call_cycles + machine.copy_cycles_per_byte * kept * member.pitch
    return member.height / member.band * machine.pace * slide
