"""Operators that add cells around a tensor. The second input has the amounts before and after each axis."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from nnbake.ir import Attributes, Op
from nnbake.ir.ops.movement import PADDING, PADS, check_size, constant_settings, movement, one_type
from nnbake.ir.ops.operator import require


class Mirror(Enum):
    REFLECT = "reflect"  # the edge is not repeated
    SYMMETRIC = "symmetric"  # the edge is repeated


@dataclass(frozen=True, kw_only=True)
class MirrorPadAttributes(Attributes):
    mode: Mirror = Mirror.REFLECT


def padding_value(op: Op) -> Any:
    """Return the stored value of the cells that any operator which moves data adds."""
    value = op.optional(2) if op.kind in PADS else None
    return value.values.item() if value else op.outputs[0].zero_point


def padded(op: Op, x: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    check_size(amounts.reshape(x.ndim, 2).sum(1) + x.shape)
    return np.pad(x, amounts, constant_values=PADDING)


def _mirrored(op: Op, x: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    check_size(amounts.reshape(x.ndim, 2).sum(1) + x.shape)
    mode = MirrorPadAttributes.of(op).mode
    available = np.array(x.shape) - (1 if mode is Mirror.REFLECT else 0)
    require(bool((amounts.max(1) <= available).all()), "it mirrors more than its input holds")
    return np.pad(x, amounts, mode.value)


def padding_of_its_type(op: Op) -> bool:
    """the padding value, if any, must be one value of the input's type"""
    value = op.optional(2)
    return not value or (value.size, value.dtype) == (1, op.inputs[0].dtype)


OPERATORS = {
    **dict.fromkeys(PADS, movement(padded, inputs=(2, 3), checks=(one_type, constant_settings, padding_of_its_type))),
    "MIRROR_PAD": movement(_mirrored, MirrorPadAttributes),
}
