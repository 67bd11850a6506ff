"""Describing a plan for the reports."""

import numpy as np

from nnbake.compiler.result import Block
from nnbake.compiler.schedule.groups import slide_cycles
from nnbake.compiler.schedule.search import Plan
from nnbake.compiler.schedule.timeline import Timeline
from nnbake.ir import Tensor
from nnbake.ir.steps import Probe, Step


def steps(plan: Plan, step_flash: list[int]) -> list[Step]:
    return [
        Step(
            label=member.kernel.label,
            layers=member.kernel.layers,
            shape=member.kernel.output.shape,
            group=number,
            macs=member.kernel.macs,
            cycles=round(member.variant.cycles + slide_cycles(member)),
            ram=plan.state + group.ram,
            flash=step_flash[position],
            probe=_probe(member.kernel.output),
        )
        for number, group in enumerate(plan.groups)
        for position, member in enumerate(group.members, group.first)
    ]


def _probe(tensor: Tensor) -> Probe | None:
    if tensor.index is None:
        return None
    elements = np.arange(tensor.size, dtype=np.int32) if tensor.elements is None else tensor.elements
    return Probe(tensor.index, tensor.dtype, elements)


def blocks(plan: Plan, timeline: Timeline) -> list[Block]:
    end = plan.groups[-1].last
    found = [Block("state", offset, buffer.nbytes, 0, end) for buffer, offset in timeline.state.items()]
    spans: dict[tuple[Tensor, int], tuple[int, int]] = {}
    for group, grant in zip(plan.groups, timeline.placement.grants[1:], strict=False):
        if group.work:
            found.append(Block("scratch", grant.work, group.work, group.first, group.last))
        for place in grant.offsets.items():
            spans[place] = (spans.get(place, (group.first, 0))[0], group.last)
    return found + [Block(buffer.name, offset, buffer.nbytes, *span) for (buffer, offset), span in spans.items()]
