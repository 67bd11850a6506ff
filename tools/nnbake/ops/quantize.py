"""QUANTIZE and DEQUANTIZE: between float32 and integers, and from one integer scale or type to another."""

import numpy as np

from nnbake.ir import Op
from nnbake.kernels import Code, Lowered, elementwise
from nnbake.kernels.kernel import row_count
from nnbake.kernels.requantize import requantize
from nnbake.kernels.table import lookup
from nnbake.ops.checks import is_quantized, moderate_gain
from nnbake.ops.registry import operator

_NARROW = ("int8", "uint8", "int16")
_TARGETS = {
    **dict.fromkeys(("float32", "int8", "uint8"), _NARROW),
    "int16": ("int8", "int16", "int32"),
    "int32": ("int8", "int16"),
}


def known_conversion(op: Op) -> bool:
    """it must go from float32, int8 or uint8 to int8, uint8 or int16; from int16 to int8, int16 or int32; or from
    int32 to int8 or int16; with one scale for each integer tensor"""
    source = op.inputs[0]
    scaled = source.dtype == "float32" or is_quantized(source, source.dtype)
    return scaled and is_quantized(op.outputs[0], *_TARGETS.get(source.dtype, ()))


def to_float32(op: Op) -> bool:
    """it must go from int8, uint8 or int16, with one scale, to float32"""
    return is_quantized(op.inputs[0], *_NARROW) and op.outputs[0].dtype == "float32"


@operator("QUANTIZE", checks=(known_conversion, moderate_gain))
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


@operator("DEQUANTIZE", checks=(to_float32,))
def dequantize(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    scalars = {"width": output.size // row_count(output), "zero_point": source.zero_point}
    code = Code("kernels/dequantize.c.j2", constants={"scale": np.array([source.scale], np.float32)}, scalars=scalars)
    return [elementwise([source], output, code, 11, code_bytes=50)]
