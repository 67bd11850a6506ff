"""What each data-movement operator does, in NumPy.

The one definition gives shapes, folds constants and, applied to element numbers, tells where each output comes from.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from nnbake.ir import ABSENT, Op, Tensor
from nnbake.tflite import limits

PADDING = -1  # what `move` puts in the cells that an operator adds
RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
JOINS = ("CONCATENATION", "PACK")


def reshaping(source: Tensor, target: Tensor, layers: tuple[int, ...]) -> Op:
    shape = Tensor("shape", (len(target.shape),), "int32", data=np.array(target.shape, np.int32))
    return Op("RESHAPE", [source, shape], [target], layers=layers)


def moved(op: Op) -> list[Tensor]:
    """The inputs whose elements are moved."""
    return op.inputs if op.kind in JOINS else [op.inputs[op.kind in ("SPLIT", "FILL")]]


def settings(op: Op) -> list[Tensor]:
    """The other inputs, such as axes and bounds, which have to be constant."""
    if op.kind in JOINS:
        return []
    return [t for n, t in enumerate(op.inputs) if n != (op.kind in ("SPLIT", "FILL")) and t is not ABSENT]


def padding_value(op: Op) -> Any:
    value = op.optional(2) if op.kind in ("PAD", "PADV2") else None
    return value.values.item() if value else op.outputs[0].zero_point


def move(op: Op, arrays: Iterable[np.ndarray]) -> list[np.ndarray]:
    """The outputs, given an array for each tensor of `moved(op)`."""
    _check_size([sum(tensor.size for tensor in moved(op))])
    result = MOVEMENTS[op.kind](op, *arrays, *(tensor.values for tensor in settings(op)))
    return [np.asarray(output) for output in (result if isinstance(result, list) else [result])]


def origins(op: Op) -> list[np.ndarray]:
    """For each element of each output, its position in the moved inputs laid end to end, or PADDING."""
    ends = zip(moved(op), accumulate(tensor.size for tensor in moved(op)), strict=True)
    return move(op, (np.arange(end - t.size, end, dtype=np.int32).reshape(t.shape) for t, end in ends))


def _check_size(shape: Sequence[int]) -> None:
    limits.within(math.prod(max(1, int(length)) for length in shape), limits.TENSOR_ELEMENTS, "elements in a tensor")


def _reshape(op: Op, x: np.ndarray, shape: np.ndarray | None = None) -> np.ndarray:
    if shape is None or shape.ndim != 1:  # older files keep it among the options, where [0] means a scalar
        stated = [] if op.options.newShape is None else list(op.options.newShape[:9])
        return x.reshape([] if stated == [0] else stated)
    return x.reshape(shape)


def _squeeze(op: Op, x: np.ndarray) -> np.ndarray:
    axes = [] if op.options.squeezeDims is None else op.options.squeezeDims[:9]
    return x.squeeze(tuple({normalize_axis_index(axis, x.ndim) for axis in axes}) or None)


def _slice(op: Op, x: np.ndarray, begin: np.ndarray, size: np.ndarray) -> np.ndarray:
    end = np.where(size == -1, x.shape, begin.astype(np.int64) + size)
    if not ((begin >= 0) & (begin <= end) & (end <= x.shape)).all():
        raise ValueError("the slice leaves its input")
    return x[tuple(slice(*bounds) for bounds in zip(begin, end, strict=True))]


def _strided_slice(op: Op, x: np.ndarray, begin: np.ndarray, end: np.ndarray, strides: np.ndarray) -> np.ndarray:
    options, index = op.options, list[Any]()
    for axis, (first, last, stride) in enumerate(zip(begin[:9].tolist(), end.tolist(), strides.tolist(), strict=True)):
        start = None if options.beginMask >> axis & 1 else first
        stop = None if options.endMask >> axis & 1 else last + first * options.offset
        if options.ellipsisMask >> axis & 1:
            index.append(...)
        elif options.newAxisMask >> axis & 1:
            index.append(None)
        elif not options.shrinkAxisMask >> axis & 1:
            index.append(slice(start, stop, stride))
        elif stride > 0:
            index.append(start or 0)
        else:
            raise ValueError("an axis that is dropped needs a positive stride")
    return x[tuple(index)]


def _split(op: Op, x: np.ndarray, axis: np.ndarray) -> list[np.ndarray]:
    if op.options.numSplits != len(op.outputs):
        raise ValueError("it needs an output for each part")
    return np.split(x, len(op.outputs), axis.item())


def _split_v(op: Op, x: np.ndarray, sizes: np.ndarray, axis: np.ndarray) -> list[np.ndarray]:
    length = x.shape[axis.item()]
    sizes = np.where(sizes == -1, length - sizes.sum() - 1, sizes)
    if sizes.shape != (len(op.outputs),) or sizes.min() < 0 or sizes.sum() != length:
        raise ValueError("the parts do not add up to the input")
    return np.split(x, np.cumsum(sizes)[:-1], axis.item())


def _unpack(op: Op, x: np.ndarray) -> list[np.ndarray]:
    if x.shape[op.options.axis] != len(op.outputs):
        raise ValueError("it needs an output for each index along its axis")
    return list(np.moveaxis(x, op.options.axis, 0))


def _pad(op: Op, x: np.ndarray, amounts: np.ndarray, value: np.ndarray | None = None) -> np.ndarray:
    _check_size(amounts.reshape(x.ndim, 2).sum(1) + x.shape)
    if op.kind == "MIRROR_PAD":
        if (amounts.max(1) + (not op.options.mode) > x.shape).any():
            raise ValueError("it mirrors more than its input holds")
        return np.pad(x, amounts, "symmetric" if op.options.mode else "reflect")
    return np.pad(x, amounts, constant_values=PADDING)


def _gather(op: Op, x: np.ndarray, indices: np.ndarray) -> np.ndarray:
    if op.options.batchDims or indices.min(initial=0) < 0:
        raise ValueError("batch dimensions and negative indices are not supported")
    _check_size([x.size // max(1, x.shape[op.options.axis]), indices.size])
    return x.take(indices, op.options.axis)


def _tile(op: Op, x: np.ndarray, multiples: np.ndarray) -> np.ndarray:
    _check_size([x.size, *multiples.reshape(x.ndim)])
    return np.tile(x, multiples.tolist())


def _broadcast(op: Op, x: np.ndarray, shape: np.ndarray) -> np.ndarray:
    _check_size(shape[:9].tolist())
    return np.broadcast_to(x, shape.tolist())


def _resize_nearest(op: Op, x: np.ndarray, size: np.ndarray) -> np.ndarray:
    batch, _, _, channels = x.shape
    _check_size([batch, *size.reshape(2), channels])
    for axis, wanted in enumerate(size.tolist(), 1):
        corners = op.options.alignCorners and wanted > 1
        scale = np.float32(x.shape[axis] - corners) / np.float32(wanted - corners)
        position = (np.arange(wanted, dtype=np.float32) + np.float32(op.options.halfPixelCenters / 2)) * scale
        nearest = np.floor(position.astype(float) + op.options.alignCorners / 2).astype(int)
        x = x.take(np.minimum(nearest, x.shape[axis] - 1), axis)
    return x


def _space_to_batch(op: Op, x: np.ndarray, blocks: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    x = _pad(op, x, np.pad(amounts, ((1, 1), (0, 0))))
    for axis, block in reversed(list(enumerate(blocks.reshape(x.ndim - 2).tolist(), 1))):
        split = x.reshape(*x.shape[:axis], x.shape[axis] // block, block, *x.shape[axis + 1 :])
        x = np.moveaxis(split, axis + 1, 0).reshape(-1, *split.shape[1 : axis + 1], *x.shape[axis + 1 :])
    return x


def _batch_to_space(op: Op, x: np.ndarray, blocks: np.ndarray, crops: np.ndarray) -> np.ndarray:
    for axis, block in enumerate(blocks.reshape(x.ndim - 2).tolist(), 1):
        split = np.moveaxis(x.reshape(block, len(x) // block, *x.shape[1:]), 0, axis + 1)
        x = split.reshape(*split.shape[:axis], -1, *x.shape[axis + 1 :])
    crops = np.pad(crops, ((1, 1), (0, 0)))
    return _slice(op, x, crops[:, 0], x.shape - crops.sum(1))


def _space_to_depth(op: Op, x: np.ndarray) -> np.ndarray:
    (batch, height, width, channels), block = x.shape, op.options.blockSize
    cells = x.reshape(batch, height // block, block, width // block, block, channels).swapaxes(2, 3)
    return cells.reshape(batch, height // block, width // block, -1)


def _depth_to_space(op: Op, x: np.ndarray) -> np.ndarray:
    (batch, height, width, channels), block = x.shape, op.options.blockSize
    cells = x.reshape(batch, height, width, block, block, channels // block**2).swapaxes(2, 3)
    return cells.reshape(batch, height * block, width * block, -1)


MOVEMENTS: dict[str, Callable[..., Any]] = {
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "BROADCAST_TO": _broadcast,
    "CONCATENATION": lambda op, *parts: np.concatenate(parts, op.options.axis),
    "DEPTH_TO_SPACE": _depth_to_space,
    "EXPAND_DIMS": lambda op, x, axis: np.expand_dims(x, axis.item()),
    "FILL": _broadcast,
    "GATHER": _gather,
    "MIRROR_PAD": _pad,
    "PACK": lambda op, *parts: np.stack(parts, op.options.axis),
    "PAD": _pad,
    "PADV2": _pad,
    "RESHAPE": _reshape,
    "RESIZE_NEAREST_NEIGHBOR": _resize_nearest,
    "REVERSE_V2": lambda op, x, axes: np.flip(x, tuple(axes[:9].tolist())),
    "SLICE": _slice,
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "SPACE_TO_DEPTH": _space_to_depth,
    "SPLIT": _split,
    "SPLIT_V": _split_v,
    "SQUEEZE": _squeeze,
    "STRIDED_SLICE": _strided_slice,
    "TILE": _tile,
    "TRANSPOSE": lambda op, x, order: x.transpose(order),
    "UNPACK": _unpack,
}
