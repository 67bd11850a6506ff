"""RESIZE_BILINEAR, with positions in 1024ths of a pixel."""

import numpy as np

from nnbake.ir import Op
from nnbake.ir.ops.resize import bilinear_neighbours
from nnbake.kernels import Code, Lowered, whole
from nnbake.ops.registry import operator


@operator("RESIZE_BILINEAR")
def resize_bilinear(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    _, _, width, depth = source.shape
    down = bilinear_neighbours(op, 1) * [width * depth, width * depth, 1]
    across = bilinear_neighbours(op, 2) * [depth, depth, 1]
    constants = {"down": down.astype(np.int32), "across": across.astype(np.int32)}
    code = Code("kernels/resize_bilinear.c.j2", {"source": source, "output": output}, constants)
    return [whole([source], output, code, output.size * (24 + 20 / depth), code_bytes=260)]
