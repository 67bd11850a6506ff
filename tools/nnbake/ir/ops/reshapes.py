"""Operators that give the same elements, in the same order, another shape; and SHAPE, which reads one."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from nnbake.ir import Attributes, Op, Shape, Tensor
from nnbake.ir.ops.movement import movement
from nnbake.ir.ops.operator import ON_KNOWN_INDICES, Operator

RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")


@dataclass(frozen=True, kw_only=True)
class ReshapeAttributes(Attributes):
    shape: Shape = ()  # it counts only if the second input is not a vector, as in older files


@dataclass(frozen=True, kw_only=True)
class SqueezeAttributes(Attributes):
    axes: tuple[int, ...] = ()  # with none, every axis of length 1 goes


def reshaping(source: Tensor, target: Tensor, layers: tuple[int, ...]) -> Op:
    """Return a RESHAPE from one tensor to another."""
    return Op("RESHAPE", [source, shape_vector(target)], [target], ReshapeAttributes(), layers=layers)


def shape_vector(tensor: Tensor) -> Tensor:
    return Tensor("shape", (len(tensor.shape),), "int32", data=np.array(tensor.shape, np.int32))


def _reshape(op: Op, x: np.ndarray, shape: np.ndarray | None = None) -> np.ndarray:
    return x.reshape(shape if shape is not None and shape.ndim == 1 else ReshapeAttributes.of(op).shape)


def _squeeze(op: Op, x: np.ndarray) -> np.ndarray:
    return x.squeeze(tuple({normalize_axis_index(axis, x.ndim) for axis in SqueezeAttributes.of(op).axes}) or None)


def _expand_dims(op: Op, x: np.ndarray, axis: np.ndarray) -> np.ndarray:
    return np.expand_dims(x, axis.item())


def _vector_of_rank(op: Op) -> list[Shape]:
    return [(len(op.inputs[0].shape),)]


OPERATORS = {
    "RESHAPE": movement(_reshape, ReshapeAttributes, inputs=(1, 2)),
    "SQUEEZE": movement(_squeeze, SqueezeAttributes, inputs=(1,)),
    "EXPAND_DIMS": movement(_expand_dims),
    "SHAPE": Operator(_vector_of_rank, on_indices=lambda op: np.array(op.inputs[0].shape), folded_if=ON_KNOWN_INDICES),
}
