"""Operators that take parts of a tensor."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnbake.ir import Attributes, Op
from nnbake.ir.ops.movement import movement, per_axis
from nnbake.ir.ops.operator import require


@dataclass(frozen=True, kw_only=True)
class StridedSliceAttributes(Attributes):
    """The inputs after the first give the start, stop and step of each entry of an index, as in x[1:, ::2].

    Bit n of a mask changes entry n.
    """

    begin_mask: int = 0  # the entry has no start
    end_mask: int = 0  # the entry has no stop
    ellipsis_mask: int = 0  # the entry is ...
    new_axis_mask: int = 0  # the entry is None
    shrink_axis_mask: int = 0  # the entry is its start alone, which drops the axis
    relative_end: bool = False  # each stop counts from its start


@dataclass(frozen=True, kw_only=True)
class UnpackAttributes(Attributes):
    axis: int = 0


def sliced(op: Op, x: np.ndarray, begin: np.ndarray, size: np.ndarray) -> np.ndarray:
    end = np.where(size == -1, x.shape, begin.astype(np.int64) + size)
    require(bool(((begin >= 0) & (begin <= end) & (end <= x.shape)).all()), "the slice leaves its input")
    return x[tuple(slice(*bounds) for bounds in zip(begin, end, strict=True))]


def _strided_slice(op: Op, x: np.ndarray, begin: np.ndarray, end: np.ndarray, steps: np.ndarray) -> np.ndarray:
    masks, index = StridedSliceAttributes.of(op), list[Any]()
    for entry, (first, last, step) in enumerate(zip(*map(per_axis, (begin, end, steps)), strict=True)):
        bit = 1 << entry
        if masks.relative_end:
            last += first
        start = None if masks.begin_mask & bit else first
        stop = None if masks.end_mask & bit else last
        if masks.ellipsis_mask & bit:
            index.append(...)
        elif masks.new_axis_mask & bit:
            index.append(None)
        elif masks.shrink_axis_mask & bit:
            require(step > 0, "an axis that is dropped needs a positive stride")
            index.append(start or 0)
        else:
            index.append(slice(start, stop, step))
    return x[tuple(index)]


def _split(op: Op, x: np.ndarray, axis: np.ndarray) -> list[np.ndarray]:
    return np.split(x, len(op.outputs), axis.item())


def _split_by_sizes(op: Op, x: np.ndarray, sizes: np.ndarray, axis: np.ndarray) -> list[np.ndarray]:
    length = x.shape[axis.item()]
    rest = length - sizes[sizes != -1].sum()
    sizes = np.where(sizes == -1, rest, sizes)
    adds_up = sizes.shape == (len(op.outputs),) and sizes.min() >= 0 and sizes.sum() == length
    require(adds_up, "the parts do not add up to the input")
    return np.split(x, np.cumsum(sizes)[:-1], axis.item())


def _unpack(op: Op, x: np.ndarray) -> list[np.ndarray]:
    axis = UnpackAttributes.of(op).axis
    require(x.shape[axis] == len(op.outputs), "it needs an output for each index along its axis")
    return list(np.moveaxis(x, axis, 0))


OPERATORS = {
    "SLICE": movement(sliced, inputs=(3,)),
    "STRIDED_SLICE": movement(_strided_slice, StridedSliceAttributes, inputs=(4,)),
    "SPLIT": movement(_split),
    "SPLIT_V": movement(_split_by_sizes, inputs=(3,)),
    "UNPACK": movement(_unpack, UnpackAttributes, inputs=(1,)),
}
