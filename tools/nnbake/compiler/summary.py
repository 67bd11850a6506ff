"""Describing a plan for the reports."""

import numpy as np

from nnbake.compiler.memory.storage import Storage
from nnbake.compiler.result import Block, Offer
from nnbake.compiler.schedule.cascade import Cascade
from nnbake.compiler.schedule.groups import slide_cycles
from nnbake.compiler.schedule.search import Plan
from nnbake.compiler.schedule.timeline import Call, Timeline
from nnbake.compiler.streams.arrival import Arrival
from nnbake.ir import Tensor
from nnbake.ir.problems import Part, Quantize
from nnbake.ir.steps import Probe, Step


def steps(plan: Plan, storage: Storage, step_flash: list[int], exact: bool) -> list[Step]:
    members = [(number, group, member) for number, group in enumerate(plan.groups) for member in group.members]
    last_writers = {_reported(member.kernel.output): member for _, _, member in members}
    found = []
    for (number, group, member), flash in zip(members, step_flash, strict=True):
        problem, reported = member.kernel.problem, _reported(member.kernel.output)
        step = Step(
            label=problem.label,
            layers=problem.layers,
            shape=problem.output.shape,
            group=number,
            macs=problem.macs,
            cycles=round(member.variant.cycles + slide_cycles(member, storage.backend.machine)),
            ram=plan.state + group.ram,
            flash=flash,
            probe=_probe(reported, rounded=isinstance(problem, Quantize) and not exact)
            if last_writers[reported] is member and not isinstance(problem, Arrival)
            else None,
        )
        found.append(step)
    return found


def longest_push(plan: Plan, timeline: Timeline, steps: list[Step]) -> int:
    """A step's cycles are shared among its calls by their rows. A push ends where the next row is needed."""
    members = [member for group in plan.groups for member in group.members]
    pushes, has_row = [0.0], False
    for call in (action for action in timeline.actions if isinstance(action, Call)):
        if call.takes_row and has_row:
            pushes.append(0)
        has_row |= call.takes_row
        rows = members[call.step].kernel.rows
        pushes[-1] += steps[call.step].cycles * call.band.rows / (rows.count * rows.batches if rows else 1)
    return round(max(pushes))


def trade(plans: list[Plan]) -> list[Offer]:
    offers: list[Offer] = []
    for plan in sorted(plans, key=lambda plan: (plan.ram, plan.cycles)):
        if not offers or round(plan.cycles) < offers[-1].cycles:
            offers.append(Offer(plan.ram, round(plan.cycles)))
    return offers


def _reported(tensor: Tensor) -> Tensor:
    """A part's kernel reports whole rows of the join, which are complete once its last part is written."""
    return tensor.whole if isinstance(tensor, Part) else tensor


def _probe(tensor: Tensor, rounded: bool) -> Probe | None:
    if tensor.index is None:
        return None
    elements = np.arange(tensor.size, dtype=np.int32) if tensor.elements is None else tensor.elements
    return Probe(tensor.index, tensor.dtype, elements, rounded, whole=tensor.elements is None, shift=tensor.shift)


def blocks(plan: Plan, timeline: Timeline) -> list[Block]:
    end, first_group = plan.groups[-1].last, plan.groups[0]
    found = [Block("state", offset, buffer.nbytes, 0, end) for buffer, offset in timeline.state.items()]
    unread, *grants, _ = timeline.placement.grants
    in_use = {buffer: (offset, 0) for buffer, offset in timeline.placement.inputs.items()}  # with its first step there
    if isinstance(first_group, Cascade):
        found.append(Block("rows and scratch", plan.state, first_group.ram, 0, first_group.last))
        in_use = {buffer: (offset, first_group.last + 1) for buffer, (offset, _) in in_use.items()}
    for buffer in unread.freed:
        del in_use[buffer]

    def leave(buffer: Tensor, last: int) -> None:
        offset, first = in_use.pop(buffer)
        if first <= last:
            found.append(Block(buffer.name, offset, buffer.nbytes, first, last))

    for group, grant in zip(plan.groups, grants, strict=True):
        if group.work:
            found.append(Block("scratch", grant.work, group.work, group.first, group.last))
        for buffer, offset in grant.placed.items():
            if buffer in in_use:
                leave(buffer, group.first - 1)
            in_use[buffer] = offset, group.first
        for buffer in grant.freed:
            leave(buffer, group.last)
    for buffer in list(in_use):
        leave(buffer, end)
    return found
