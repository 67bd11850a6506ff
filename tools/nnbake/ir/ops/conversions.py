"""Operators that change a tensor's type or scale."""

from nnbake.ir import Op
from nnbake.ir.ops.checks import is_quantized, moderate_gain
from nnbake.ir.ops.movement import MOVABLE_TYPES
from nnbake.ir.ops.operator import Operator, same_shape
from nnbake.ir.ops.quantization import STAYS_FLOAT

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


def castable(op: Op) -> bool:
    """input and output must each be int8, uint8, int16, int32, int64, float32 or bool"""
    return all(tensor.dtype in MOVABLE_TYPES for tensor in op.inputs + op.outputs)


OPERATORS = {
    "QUANTIZE": Operator(same_shape, checks=(known_conversion, moderate_gain)),
    "DEQUANTIZE": Operator(same_shape, checks=(to_float32,)),
    "CAST": Operator(
        same_shape, on_indices=lambda op: op.inputs[0].values, checks=(castable,), quantization=STAYS_FLOAT
    ),
    "ZEROS_LIKE": Operator(same_shape, folded_if="its shape must be known when compiling"),
}
