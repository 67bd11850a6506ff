"""Operators that only move data. Each becomes a view where it can, and otherwise a copy."""

import numpy as np

from nnbake.ir import Op
from nnbake.ir.ops import MOVEMENTS
from nnbake.ir.ops.joins import JoinAttributes
from nnbake.ir.ops.movement import JOINS, moved
from nnbake.ir.ops.padding import padding_value
from nnbake.ir.ops.reshapes import RESHAPES
from nnbake.ir.origins import origins
from nnbake.kernels import Join, Lowered, View
from nnbake.kernels.gather import gather
from nnbake.kernels.interleave import interleave
from nnbake.ops.registry import operator


@operator(*set(MOVEMENTS) - set(JOINS))
def rearrange(op: Op) -> Lowered:
    (source,) = moved(op)
    if op.kind in RESHAPES:
        return [View(op.outputs[0], source)]
    return [
        View(output, source, int(numbers.flat[0]) * source.itemsize)
        if _is_one_run(numbers)
        else gather(source, output, numbers, padding_value(op))
        for output, numbers in zip(op.outputs, origins(op), strict=True)
        if output.size
    ]


@operator(*JOINS)
def join(op: Op) -> Lowered:
    parts, output = [part for part in op.inputs if part.size], op.outputs[0]
    if len(parts) == 1:
        return [View(output, parts[0])]
    turns = int(np.prod(output.shape[: JoinAttributes.of(op).axis]))
    return [Join(output, parts) if turns == 1 else interleave(parts, output, turns)]


def _is_one_run(numbers: np.ndarray) -> bool:
    return bool(numbers.flat[0] >= 0 and (np.diff(numbers.ravel()) == 1).all())
