"""CONCATENATION joins tensors along one of their axes, and PACK along a new one."""

from dataclasses import dataclass

import numpy as np

from nnbake.ir import Fused, Op
from nnbake.ir.ops.checks import is_quantized, no_activation
from nnbake.ir.ops.movement import movement, one_type


@dataclass(frozen=True, kw_only=True)
class JoinAttributes(Fused):
    axis: int = 0  # of the output


def _concatenate(op: Op, *parts: np.ndarray) -> np.ndarray:
    return np.concatenate(parts, JoinAttributes.of(op).axis)


def _pack(op: Op, *parts: np.ndarray) -> np.ndarray:
    return np.stack(parts, JoinAttributes.of(op).axis)


def joins_as_stored(op: Op) -> bool:
    """inputs and output must have the same scale and zero point, unless they are uint8 with one scale each"""
    return one_quantization(op) or all(is_quantized(tensor, "uint8") for tensor in op.inputs + op.outputs)


def one_quantization(op: Op) -> bool:
    """inputs and output must have the same scale and zero point"""
    return len({(tensor.scale, tensor.zero_point) for tensor in op.inputs + op.outputs}) == 1


OPERATORS = {
    "CONCATENATION": movement(
        _concatenate, JoinAttributes, inputs=None, checks=(one_type, joins_as_stored, no_activation)
    ),
    "PACK": movement(_pack, JoinAttributes, inputs=None, checks=(one_type, one_quantization)),
}
