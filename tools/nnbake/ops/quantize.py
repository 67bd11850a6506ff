"""QUANTIZE and DEQUANTIZE: between float32 and integers, and from one integer scale or type to another."""

import numpy as np

from nnbake.ir import Op
from nnbake.kernels import Code, Lowered, elementwise
from nnbake.kernels.kernel import row_count
from nnbake.kernels.requantize import requantize
from nnbake.kernels.table import lookup
from nnbake.ops.registry import operator


@operator("QUANTIZE")
def quantize(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    if source.itemsize == output.itemsize == 1:
        return lookup([op], source, output)
    bounds = np.iinfo(output.dtype)
    if source.dtype != "float32":
        ratio = source.scale / output.scale
        return [requantize(source, output, ratio, ratio, (bounds.min, bounds.max))]
    limits = [output.scale, bounds.min - output.zero_point, bounds.max - output.zero_point]
    scalars = {"width": output.size // row_count(output), "zero_point": output.zero_point}
    code = Code("kernels/quantize.c.j2", constants={"floats": np.array(limits, np.float32)}, scalars=scalars)
    return [elementwise([source], output, code, 34, code_bytes=110)]


@operator("DEQUANTIZE")
def dequantize(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    scalars = {"width": output.size // row_count(output), "zero_point": source.zero_point}
    code = Code("kernels/dequantize.c.j2", constants={"scale": np.array([source.scale], np.float32)}, scalars=scalars)
    return [elementwise([source], output, code, 11, code_bytes=50)]
