"""Operators that pick parts of a tensor by indices, which may be computed when the model runs."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from nnbake.ir import Attributes, Op, Shape, Tensor
from nnbake.ir.ops.checks import is_quantized
from nnbake.ir.ops.movement import MOVABLE_TYPES, check_size, movement, one_type
from nnbake.ir.ops.operator import INDEX_TYPES, Operator, indices, require
from nnbake.ir.ops.quantization import SELECTS


@dataclass(frozen=True, kw_only=True)
class GatherAttributes(Attributes):
    axis: int = 0
    batch_dims: int = 0  # the table and the indices have this many leading axes in common


def _gather_axes(op: Op) -> tuple[int, int]:
    """Return GATHER's number of batch axes, and the axis that it indexes."""
    gather, (table, positions) = GatherAttributes.of(op), op.inputs
    axis = normalize_axis_index(gather.axis, len(table.shape))
    batch_dims = gather.batch_dims + len(positions.shape) * (gather.batch_dims < 0)
    shared = 0 <= batch_dims <= axis and table.shape[:batch_dims] == positions.shape[:batch_dims]
    require(shared, "its batch dimensions do not match")
    return batch_dims, axis


def _check_known_indices(positions: Tensor, lengths: Shape) -> None:
    if positions.constant:
        known = indices(positions)
        require(bool(((known >= 0) & (known < np.array(lengths))).all()), "its indices are out of range")


def _gather_shape(op: Op) -> list[Shape]:
    (batch_dims, axis), (table, positions) = _gather_axes(op), op.inputs
    _check_known_indices(positions, table.shape[axis : axis + 1])
    return [table.shape[:axis] + positions.shape[batch_dims:] + table.shape[axis + 1 :]]


def _gather(op: Op, x: np.ndarray, positions: np.ndarray) -> np.ndarray:
    (batch_dims, axis), (shape,) = _gather_axes(op), _gather_shape(op)
    check_size(shape)
    batches = np.ndindex(x.shape[:batch_dims])
    return np.reshape([x[batch].take(positions[batch], axis - batch_dims) for batch in batches], shape)


def _gather_nd_shape(op: Op) -> list[Shape]:
    table, positions = op.inputs
    require(0 < positions.shape[-1] <= len(table.shape), "its indices do not match its input")
    _check_known_indices(positions, table.shape[: positions.shape[-1]])
    return [positions.shape[:-1] + table.shape[positions.shape[-1] :]]


def _gather_nd(op: Op, x: np.ndarray, positions: np.ndarray) -> np.ndarray:
    check_size(_gather_nd_shape(op)[0])
    return x[tuple(np.moveaxis(positions, -1, 0))]


def _lookup_shape(op: Op) -> list[Shape]:
    positions, table = op.inputs
    require(len(positions.shape) == 1 and len(table.shape) >= 2, "it needs a vector of indices and a table of rows")
    _check_known_indices(positions, table.shape[:1])
    return [positions.shape + table.shape[1:]]


def table_and_indices(op: Op) -> list[Tensor]:
    return op.inputs[::-1] if op.kind == "EMBEDDING_LOOKUP" else op.inputs


def indexed_axes(op: Op) -> tuple[int, slice]:
    """Return the number of batch axes, and the table's axes that the indices run along."""
    if op.kind == "GATHER":
        batch_dims, axis = _gather_axes(op)
        return batch_dims, slice(axis, axis + 1)
    return 0, slice(0, op.inputs[1].shape[-1] if op.kind == "GATHER_ND" else 1)


def whole_indices(op: Op) -> bool:
    """the indices must be int16, int32 or int64; one that is computed and out of range takes the nearest end"""
    return table_and_indices(op)[1].dtype in ("int16", *INDEX_TYPES)


def rows_keep_their_values(op: Op) -> bool:
    """the table must have the output's type or, for float32 output, be int8 with one scale and zero point 0"""
    table, output = op.inputs[1], op.outputs[0]
    hybrid = is_quantized(table, "int8") and not table.zero_point and output.dtype == "float32"
    return table.size > 0 and (hybrid or (table.dtype == output.dtype and table.dtype in MOVABLE_TYPES))


_CHECKS = (one_type, whole_indices)

OPERATORS = {
    "GATHER": replace(movement(_gather, GatherAttributes, checks=_CHECKS), shapes=_gather_shape),
    "GATHER_ND": replace(movement(_gather_nd, checks=_CHECKS), shapes=_gather_nd_shape),
    "EMBEDDING_LOOKUP": Operator(
        _lookup_shape, inputs=(2,), checks=(rows_keep_their_values, whole_indices), quantization=SELECTS
    ),
}

GATHERS = tuple(OPERATORS)
