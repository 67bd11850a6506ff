"""Unrolling a plan into the calls and moves of one run, with their addresses."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from nnbake.compiler.memory.liveness import Liveness
from nnbake.compiler.memory.placement import Move, Placement, Request, place
from nnbake.compiler.memory.storage import Storage, aligned
from nnbake.compiler.schedule.cascade import Cascade
from nnbake.compiler.schedule.groups import Group, Member, rounds
from nnbake.compiler.schedule.search import Plan
from nnbake.compiler.streams.arrival import Arrival
from nnbake.ir import Tensor
from nnbake.ir.problems import Part


class Address(NamedTuple):
    offset: int
    constant: Tensor | None = None  # None: in the arena


class Band(NamedTuple):
    rows: int
    above: int
    present: int


@dataclass(frozen=True)
class Call:
    step: int
    inputs: list[Address]
    output: int
    state: list[int]
    scratch: int
    band: Band
    written: range  # bytes of the step's whole result, which for a part is the tensor that it lies in
    part_offset: int  # bytes from the start of those to `output`
    takes_row: bool = False  # it copies a pushed row


@dataclass(frozen=True)
class Timeline:
    actions: list[Call | Move]
    state: dict[Tensor, int]
    placement: Placement
    inputs: list[int]
    outputs: list[int]


def unroll(plan: Plan, storage: Storage, liveness: Liveness) -> Timeline:
    state, offset = {}, 0
    for buffer in storage.state():
        state[buffer], offset = offset, offset + aligned(buffer.nbytes)
    given = _cascade_results(plan.groups[0], storage, liveness) + storage.inputs
    placement = place(plan.state, plan.placeable, given, _requests(plan, storage, liveness))
    _, *grants, final = placement.grants
    offsets = state | placement.inputs
    actions: list[Call | Move] = []
    for group, grant in zip(plan.groups, grants, strict=True):
        actions += grant.moves
        offsets |= grant.placed
        if isinstance(group, Cascade):
            actions += _CascadeRun(group, range(plan.state, plan.placeable), storage, offsets).actions()
        else:
            actions += _GroupRun(group, grant.work, storage, offsets).actions()
    actions += final.moves
    offsets |= final.placed
    outputs = [offsets[storage.buffer(tensor)] for tensor in storage.outputs]
    return Timeline(actions, state, placement, [placement.inputs[tensor] for tensor in storage.inputs], outputs)


def _cascade_results(group: Group, storage: Storage, liveness: Liveness) -> list[Tensor]:
    """To the placement, what a cascade leaves is like the inputs: it is there from the start, the first highest."""
    buffers = (storage.buffer(member.kernel.output) for member in group.members)
    return [buffer for buffer in buffers if isinstance(group, Cascade) and liveness.dies[buffer] > group.last]


def _requests(plan: Plan, storage: Storage, liveness: Liveness) -> list[Request]:
    dying = defaultdict(list)
    for buffer, position in liveness.dies.items():
        dying[position].append(buffer)
    requests = [Request(None, 0, None, dying[-1])]  # inputs that nothing reads
    for group in plan.groups:
        if isinstance(group, Cascade):
            requests.append(Request(None, 0, None, []))
            continue
        *sliding, result = (storage.buffer(member.kernel.output) for member in group.members)
        freed = [b for position in range(group.first, group.last + 1) for b in dying[position] if b not in sliding]
        is_new = liveness.born.get(result) == group.last
        requests.append(Request(result if is_new else None, group.work, group.overlap, freed))
    return requests


class _GroupRun:
    def __init__(self, group: Group, work: int, storage: Storage, offsets: dict[Tensor, int]) -> None:
        self.group, self.storage = group, storage
        self.offsets = offsets  # of row 0, which for a sliding buffer drifts below its start
        self.starts, self.scratch = {}, work
        for member in (member for member in group.members if member.held):
            buffer = storage.buffer(member.kernel.output)
            self.offsets[buffer] = self.starts[buffer] = self.scratch
            self.scratch += aligned(member.held * member.pitch)

    def actions(self) -> Iterator[Call | Move]:
        rows = self.group.members[-1].kernel.rows
        for batch in range(rows.batches if rows else 1):
            for round_ in rounds(self.group.members):
                for step, member in enumerate(self.group.members, self.group.first):
                    first, end = member.done(round_ - 1), member.done(round_)
                    if end > first:
                        yield from self._slide(member, round_) if member.held else ()
                        yield from self._calls(step, member, batch, first, end)

    def _calls(self, step: int, member: Member, batch: int, first: int, end: int) -> list[Call]:
        """Pushed rows come one at a time, whatever the band."""
        if isinstance(member.kernel.problem, Arrival):
            return [replace(self._call(step, member, 0, row, row + 1), takes_row=True) for row in range(first, end)]
        return [self._call(step, member, batch, first, end)]

    def _slide(self, member: Member, round_: int) -> Iterator[Move]:
        """Make room for this round's rows, keeping those that are still to be read."""
        buffer = self.storage.buffer(member.kernel.output)
        start, origin = self.starts[buffer], self.offsets[buffer]
        if origin + member.done(round_) * member.pitch <= start + member.held * member.pitch:
            return
        made = spent = member.done(round_ - 1) * member.pitch
        for reader in self.group.members:
            for operand, tensor in enumerate(reader.kernel.inputs):
                if self.storage.buffer(tensor) is buffer:
                    spent = min(spent, reader.spent(operand, round_ - 1))
        if made > spent:
            yield Move(start, origin + spent, made - spent)
        self.offsets[buffer] = start - spent

    def _address(self, tensor: Tensor, within: int = 0) -> Address:
        buffer, offset = self.storage.home(tensor)
        return Address(offset + within, buffer) if buffer.constant else Address(self.offsets[buffer] + offset + within)

    def _call(self, step: int, member: Member, batch: int, first: int, end: int) -> Call:
        kernel, inputs, band = member.kernel, [], Band(end - first, 0, end - first)
        for operand, tensor in enumerate(kernel.inputs):
            within = 0
            if kernel.rows and (window := member.window(operand)):
                top, span = window.start(first), window.span(end - first)
                low, high = (min(max(row, 0), window.rows) for row in (top, top + span))
                within = (batch * window.rows + low) * (tensor.nbytes // (window.rows * kernel.rows.batches))
                if operand == 0:
                    band = Band(end - first, min(max(-top, 0), span), high - low)
            inputs.append(self._address(tensor, within))
        if member.pitch:
            written = range(
                (batch * member.height + first) * member.pitch, (batch * member.height + end) * member.pitch
            )
        else:
            written = range(kernel.output.nbytes if end == member.height else 0)
        output = self._address(kernel.output, written.start).offset
        state = [self._address(tensor).offset for tensor in kernel.state]
        part_offset = kernel.output.start * kernel.output.itemsize if isinstance(kernel.output, Part) else 0
        return Call(step, inputs, output, state, self.scratch, band, written, part_offset)


class _CascadeRun(_GroupRun):
    def __init__(self, cascade: Cascade, room: range, storage: Storage, offsets: dict[Tensor, int]) -> None:
        super().__init__(cascade, room.start, storage, dict(offsets))
        self.cascade, self.room = cascade, room
        self.buffers = [storage.buffer(member.kernel.output) for member in cascade.members]
        self.lasting = [buffer in offsets for buffer in self.buffers]

    def actions(self) -> Iterator[Call | Move]:
        cascade, done = self.cascade, [0] * len(self.buffers)
        calls = zip(cascade.callers.tolist(), cascade.made.tolist(), cascade.spent.tolist(), strict=True)
        for step, made, spent in calls:
            yield from self._open_gap(step, spent, done, made)
            yield from self._calls(step, cascade.members[step], 0, done[step], made[step])
            done = made
        spent = [0 if lasts else rows for lasts, rows in zip(self.lasting, done, strict=True)]
        yield from self._open_gap(len(done), spent, done, done)

    def _open_gap(self, step: int, spent: list[int], done: list[int], made: list[int]) -> Iterator[Move]:
        """Pack the buffers of this step and the later ones at the bottom, and the others at the top."""
        bottom, top = self.room.start, self.room.stop
        for number in (*reversed(range(step, len(made))), *range(step)):
            pitch, buffer = self.group.members[number].pitch, self.buffers[number]
            size, dropped = aligned((made[number] - spent[number]) * pitch), spent[number] * pitch
            if number >= step:
                start, bottom = bottom, bottom + size
            else:
                start = top = top - size
            if done[number] > spent[number] and self.offsets[buffer] + dropped != start:
                yield Move(start, self.offsets[buffer] + dropped, (done[number] - spent[number]) * pitch)
            self.offsets[buffer] = start - dropped
        self.scratch = bottom
