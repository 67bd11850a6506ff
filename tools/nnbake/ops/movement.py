"""Operators that only move data. Each becomes a view where it can, and otherwise a copy."""

import numpy as np

from nnbake.ir import Op
from nnbake.kernels import Join, Lowered, View
from nnbake.kernels.gather import gather
from nnbake.kernels.interleave import interleave
from nnbake.ops.registry import operator
from nnbake.tflite.movement import JOINS, MOVEMENTS, RESHAPES, moved, origins, padding_value, settings

MOVABLE_TYPES = ("int8", "uint8", "int16", "int32", "int64", "float32")


def one_type(op: Op) -> bool:
    """inputs and outputs must share one type: int8, uint8, int16, int32, int64 or float32"""
    return {tensor.dtype for tensor in moved(op) + op.outputs} in [{dtype} for dtype in MOVABLE_TYPES]


def constant_settings(op: Op) -> bool:
    """shapes, axes, bounds, indices and padding values must be known when compiling"""
    return all(tensor.constant for tensor in settings(op))


def padding_of_its_type(op: Op) -> bool:
    """the padding value, if any, must be one value of the input's type"""
    value = op.optional(2)
    return not value or (value.size, value.dtype) == (1, op.inputs[0].dtype)


def one_quantization(op: Op) -> bool:
    """inputs and output must have the same scale and zero point"""
    return len({(tensor.scale, tensor.zero_point) for tensor in op.inputs + op.outputs}) == 1


def no_activation(op: Op) -> bool:
    """there must be no fused activation"""
    return not op.options.fusedActivationFunction


@operator("PAD", "PADV2", checks=(one_type, constant_settings, padding_of_its_type))
@operator(*MOVEMENTS.keys() - {*JOINS, "PAD", "PADV2"}, checks=(one_type, constant_settings))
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


@operator("CONCATENATION", checks=(one_type, one_quantization, no_activation))
@operator("PACK", checks=(one_type, one_quantization))
def join(op: Op) -> Lowered:
    parts, output = [part for part in op.inputs if part.size], op.outputs[0]
    if len(parts) == 1:
        return [View(output, parts[0])]
    turns = int(np.prod(output.shape[: op.options.axis]))
    return [Join(output, parts) if turns == 1 else interleave(parts, output, turns)]


def _is_one_run(numbers: np.ndarray) -> bool:
    return bool(numbers.flat[0] >= 0 and (np.diff(numbers.ravel()) == 1).all())
