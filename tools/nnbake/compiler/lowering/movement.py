"""Operators that only move data, and what the passes make of variables. Each is a view where it can be."""

import math

from nnbake.compiler.lowering.registry import lowers
from nnbake.compiler.sharing.gathers import gather_or_view
from nnbake.ir import Op
from nnbake.ir.ops import MOVEMENTS
from nnbake.ir.ops.gathers import GATHERS
from nnbake.ir.ops.joins import JoinAttributes
from nnbake.ir.ops.movement import JOINS, moved
from nnbake.ir.ops.padding import padding_value
from nnbake.ir.ops.reshapes import RESHAPES
from nnbake.ir.ops.variables import CopyAttributes
from nnbake.ir.origins import origins
from nnbake.ir.problems import Copy, Gather, Join, Lowered, ShiftIn, View


@lowers(*RESHAPES, "view")
def view(op: Op) -> Lowered:
    return [View(op.outputs[0], op.inputs[0])]


@lowers(*set(MOVEMENTS) - {*GATHERS, *JOINS, *RESHAPES})
def rearrange(op: Op) -> Lowered:
    (source,) = moved(op)
    return [
        gather_or_view(Gather(source, output, numbers, padding_value(op)))
        for output, numbers in zip(op.outputs, origins(op), strict=True)
        if output.size
    ]


@lowers(*JOINS)
def join(op: Op) -> Lowered:
    parts, output = [part for part in op.inputs if part.size], op.outputs[0]
    if len(parts) == 1:
        return [View(output, parts[0])]
    return [Join(output, parts, math.prod(output.shape[: JoinAttributes.of(op).axis]), op.layers)]


@lowers("copy")
def copy(op: Op) -> Lowered:
    return [Copy(op.inputs[0], op.outputs[0], label=CopyAttributes.of(op).label)]


@lowers("shift_in")
def shift_in(op: Op) -> Lowered:
    return [ShiftIn(op.inputs[0], op.outputs[0], label="CONCATENATION+ASSIGN_VARIABLE")]
