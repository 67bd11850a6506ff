"""RESIZE_BILINEAR of integers."""

import numpy as np

from nnbake.compiler.lowering.registry import lowers
from nnbake.ir import Op
from nnbake.ir.float_problems import FloatBilinear
from nnbake.ir.ops.resize import bilinear_neighbours, float_neighbours
from nnbake.ir.problems import Bilinear, Lowered


@lowers("RESIZE_BILINEAR")
def resize_bilinear(op: Op) -> Lowered:
    """LiteRT resizes uint8 in float32. If the weights are whole 128ths it never rounds, and integers do as well."""
    source, output = op.inputs[0], op.outputs[0]
    if source.dtype != "uint8":
        return [Bilinear(source, output, bilinear_neighbours(op, 1), bilinear_neighbours(op, 2))]
    axes = float_neighbours(op, 1), float_neighbours(op, 2)
    if any((weights * 128 % 1).any() for _, weights in axes):
        return [FloatBilinear(source, output, *axes)]
    down, across = (np.column_stack([positions, (weights * 1024).astype(int)]) for positions, weights in axes)
    return [Bilinear(source, output, down, across)]
