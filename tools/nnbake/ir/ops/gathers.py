"""Operators that pick parts of a tensor by indices, which may be computed when the model runs."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from nnbake.ir import Attributes, Op, Shape
from nnbake.ir.ops.checks import no_integer_form
from nnbake.ir.ops.movement import check_size, movement
from nnbake.ir.ops.operator import Operator, require
from nnbake.ir.ops.quantization import SELECTS


@dataclass(frozen=True, kw_only=True)
class GatherAttributes(Attributes):
    axis: int = 0
    batch_dims: int = 0  # the table and the indices have this many leading axes in common


def gather_axes(op: Op) -> tuple[int, int]:
    """Return GATHER's number of batch axes, and the axis that it indexes."""
    gather, (table, positions) = GatherAttributes.of(op), op.inputs
    axis = normalize_axis_index(gather.axis, len(table.shape))
    batch_dims = gather.batch_dims + len(positions.shape) * (gather.batch_dims < 0)
    shared = 0 <= batch_dims <= axis and table.shape[:batch_dims] == positions.shape[:batch_dims]
    require(shared, "its batch dimensions do not match")
    return batch_dims, axis


def _gather_shape(op: Op) -> list[Shape]:
    (batch_dims, axis), (table, positions) = gather_axes(op), op.inputs
    return [table.shape[:axis] + positions.shape[batch_dims:] + table.shape[axis + 1 :]]


def _gather(op: Op, x: np.ndarray, positions: np.ndarray) -> np.ndarray:
    (batch_dims, axis), (shape,) = gather_axes(op), _gather_shape(op)
    require(positions.min(initial=0) >= 0, "its indices must not be negative")
    check_size(shape)
    batches = np.ndindex(x.shape[:batch_dims])
    return np.reshape([x[batch].take(positions[batch], axis - batch_dims) for batch in batches], shape)


def _gather_nd_shape(op: Op) -> list[Shape]:
    table, positions = op.inputs
    require(0 < positions.shape[-1] <= len(table.shape), "its indices do not match its input")
    return [positions.shape[:-1] + table.shape[positions.shape[-1] :]]


def _gather_nd(op: Op, x: np.ndarray, positions: np.ndarray) -> np.ndarray:
    require(positions.min(initial=0) >= 0, "its indices must not be negative")
    check_size(_gather_nd_shape(op)[0])
    return x[tuple(np.moveaxis(positions, -1, 0))]


def _lookup_shape(op: Op) -> list[Shape]:
    positions, table = op.inputs
    require(len(positions.shape) == 1 and len(table.shape) >= 2, "it needs a vector of indices and a table of rows")
    return [positions.shape + table.shape[1:]]


OPERATORS = {
    "GATHER": replace(movement(_gather, GatherAttributes), shapes=_gather_shape),
    "GATHER_ND": replace(movement(_gather_nd), shapes=_gather_nd_shape),
    "EMBEDDING_LOOKUP": Operator(_lookup_shape, inputs=(2,), checks=(no_integer_form,), quantization=SELECTS),
}
