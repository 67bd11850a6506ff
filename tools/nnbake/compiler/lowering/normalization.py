"""L2_NORMALIZATION."""

from nnbake.compiler.lowering.registry import lowers
from nnbake.ir import Op
from nnbake.ir.problems import Lowered, UnitVectors


@lowers("L2_NORMALIZATION")
def l2_normalization(op: Op) -> Lowered:
    return [UnitVectors(op.inputs[0], op.outputs[0])]
