"""RESIZE_BILINEAR."""

from nnbake.compiler.lowering.registry import lowers
from nnbake.ir import Op
from nnbake.ir.ops.resize import bilinear_neighbours
from nnbake.ir.problems import Bilinear, Lowered


@lowers("RESIZE_BILINEAR")
def resize_bilinear(op: Op) -> Lowered:
    return [Bilinear(op.inputs[0], op.outputs[0], bilinear_neighbours(op, 1), bilinear_neighbours(op, 2))]
