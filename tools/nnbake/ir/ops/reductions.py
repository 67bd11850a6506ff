"""Operators that reduce or accumulate a tensor along the axes that their second input lists; and ADD_N."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from nnbake.ir import Attributes, Op, Shape
from nnbake.ir.ops.checks import is_quantized, moderate_gain, no_integer_form
from nnbake.ir.ops.operator import INDEX_TYPES, ON_KNOWN_INDICES, Operator, indices, require, same_shape
from nnbake.ir.ops.quantization import SELECTS

_TYPES = ("int8", "uint8", "int16")


@dataclass(frozen=True, kw_only=True)
class ReductionAttributes(Attributes):
    keep_dims: bool = False  # the reduced axes stay, with length 1


@dataclass(frozen=True, kw_only=True)
class CumulativeSumAttributes(Attributes):
    exclusive: bool = False  # each sum leaves out the element in its own place
    reverse: bool = False  # the sums start from the end


def reduced_axes(op: Op) -> set[int]:
    source, axes = op.inputs
    return {normalize_axis_index(axis, len(source.shape)) for axis in np.ravel(indices(axes))}


def shape_without_axes(op: Op) -> list[Shape]:
    reduced = reduced_axes(op)
    return [tuple(length for axis, length in enumerate(op.inputs[0].shape) if axis not in reduced)]


def reduced_shape(op: Op) -> list[Shape]:
    if not ReductionAttributes.of(op).keep_dims:
        return shape_without_axes(op)
    reduced = reduced_axes(op)
    return [tuple(1 if axis in reduced else length for axis, length in enumerate(op.inputs[0].shape))]


def _common_shape(op: Op) -> list[Shape]:
    require(len(op.inputs) > 1 and len({t.shape for t in op.inputs}) == 1, "it needs several inputs of one shape")
    return same_shape(op)


def one_integer_type(op: Op) -> bool:
    """input and output must both be int8, both uint8 or both int16, each with one scale"""
    return is_quantized(op.inputs[0], *_TYPES) and is_quantized(op.outputs[0], op.inputs[0].dtype)


def bool_to_bool(op: Op) -> bool:
    """input and output must both be bool"""
    return op.inputs[0].dtype == op.outputs[0].dtype == "bool"


def constant_axes(op: Op) -> bool:
    """the axes must be known when compiling"""
    return op.inputs[1].constant


def sums_fit(op: Op) -> bool:
    """each sum must fit in 32 bits"""
    source = op.inputs[0]
    terms, levels = source.size // op.outputs[0].size, 256**source.itemsize
    return terms * levels < 2**31


def same_quantization(op: Op) -> bool:
    """input and output must have the same scale and zero point"""
    return op.inputs[0].quantization == op.outputs[0].quantization


def integers_to_positions(op: Op) -> bool:
    """the input must be int8, uint8 or int32 and the output int32 or int64, for one axis"""
    source, axis = op.inputs
    return source.dtype in ("int8", "uint8", "int32") and op.outputs[0].dtype in INDEX_TYPES and axis.size == 1


def _reducing(function: Callable[..., Any]) -> Callable[[Op], np.ndarray]:
    return lambda op: function(
        op.inputs[0].values, tuple(reduced_axes(op)), keepdims=ReductionAttributes.of(op).keep_dims
    )


_ANY = Operator(reduced_shape, ReductionAttributes, inputs=(2,))
_TOTAL = replace(_ANY, checks=(one_integer_type, constant_axes, sums_fit, moderate_gain))
_EXTREME = replace(_ANY, checks=(one_integer_type, constant_axes, same_quantization), quantization=SELECTS)
_POSITION = Operator(shape_without_axes, inputs=(2,), checks=(integers_to_positions, constant_axes))

OPERATORS = {
    "MEAN": _TOTAL,
    "SUM": replace(_TOTAL, on_indices=_reducing(np.sum)),
    "REDUCE_PROD": replace(_ANY, on_indices=_reducing(np.prod), folded_if=ON_KNOWN_INDICES),
    **dict.fromkeys(("REDUCE_MAX", "REDUCE_MIN"), _EXTREME),
    **dict.fromkeys(("ARG_MAX", "ARG_MIN"), _POSITION),
    **dict.fromkeys(("REDUCE_ALL", "REDUCE_ANY"), replace(_ANY, checks=(bool_to_bool, constant_axes))),
    "CUMSUM": Operator(same_shape, CumulativeSumAttributes, inputs=(2,), checks=(no_integer_form,)),
    "ADD_N": Operator(_common_shape, inputs=None, checks=(no_integer_form,)),
}
