"""GATHER, GATHER_ND and EMBEDDING_LOOKUP. With constant indices, the first two are rearrangements like any other."""

import math
from dataclasses import replace

from nnbake.compiler.lowering.movement import rearrange
from nnbake.compiler.lowering.registry import lowers
from nnbake.ir import Op
from nnbake.ir.ops.gathers import GATHERS, indexed_axes, table_and_indices
from nnbake.ir.problems import Dequantize, Lowered
from nnbake.ir.untyped_problems import Pick


@lowers(*GATHERS)
def gather(op: Op) -> Lowered:
    (table, indices), output = table_and_indices(op), op.outputs[0]
    if indices.constant and op.kind != "EMBEDDING_LOOKUP":
        return rearrange(op)
    batch_dims, axes = indexed_axes(op)
    batches, outer = math.prod(table.shape[:batch_dims]), math.prod(table.shape[batch_dims : axes.start])
    pick = Pick(table, output, indices, batches, outer, table.shape[axes])
    if table.dtype == output.dtype:
        return [pick]
    rows = replace(output, dtype=table.dtype, quantization=table.quantization, index=None)
    return [replace(pick, output=rows), Dequantize(rows, output)]
