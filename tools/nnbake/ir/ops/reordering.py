"""Operators that put the elements of a tensor in another order, or repeat them."""

from dataclasses import dataclass

import numpy as np

from nnbake.ir import Attributes, Op
from nnbake.ir.ops.movement import check_size, movement, one_type, per_axis
from nnbake.ir.ops.padding import padded
from nnbake.ir.ops.slices import sliced

_NO_BATCH_OR_CHANNELS = (1, 1), (0, 0)  # np.pad with this gives the batch and channel axes amounts of zero


@dataclass(frozen=True, kw_only=True)
class BlockAttributes(Attributes):
    """SPACE_TO_DEPTH and DEPTH_TO_SPACE share these."""

    block_size: int  # the side of the square of pixels that makes one deep pixel


def _transpose(op: Op, x: np.ndarray, order: np.ndarray) -> np.ndarray:
    return x.transpose(order)


def _reverse(op: Op, x: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return np.flip(x, tuple(per_axis(axes)))


def _tile(op: Op, x: np.ndarray, multiples: np.ndarray) -> np.ndarray:
    check_size([x.size, *multiples.reshape(x.ndim)])
    return np.tile(x, multiples.tolist())


def _broadcast(op: Op, x: np.ndarray, shape: np.ndarray) -> np.ndarray:
    check_size(per_axis(shape))
    return np.broadcast_to(x, per_axis(shape))


def _space_to_batch(op: Op, x: np.ndarray, blocks: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    x = padded(op, x, np.pad(amounts, _NO_BATCH_OR_CHANNELS))
    for axis, block in reversed(list(enumerate(blocks.reshape(x.ndim - 2).tolist(), 1))):
        split = x.reshape(*x.shape[:axis], x.shape[axis] // block, block, *x.shape[axis + 1 :])
        x = np.moveaxis(split, axis + 1, 0).reshape(-1, *split.shape[1 : axis + 1], *x.shape[axis + 1 :])
    return x


def _batch_to_space(op: Op, x: np.ndarray, blocks: np.ndarray, crops: np.ndarray) -> np.ndarray:
    for axis, block in enumerate(blocks.reshape(x.ndim - 2).tolist(), 1):
        split = np.moveaxis(x.reshape(block, len(x) // block, *x.shape[1:]), 0, axis + 1)
        x = split.reshape(*split.shape[:axis], -1, *x.shape[axis + 1 :])
    crops = np.pad(crops, _NO_BATCH_OR_CHANNELS)
    return sliced(op, x, crops[:, 0], x.shape - crops.sum(1))


def not_int16(op: Op) -> bool:
    """it must not work on int16, for which LiteRT has no kernel"""
    return op.outputs[0].dtype != "int16"


def _space_to_depth(op: Op, x: np.ndarray) -> np.ndarray:
    (batch, height, width, channels), block = x.shape, BlockAttributes.of(op).block_size
    cells = x.reshape(batch, height // block, block, width // block, block, channels).swapaxes(2, 3)
    return cells.reshape(batch, height // block, width // block, -1)


def _depth_to_space(op: Op, x: np.ndarray) -> np.ndarray:
    (batch, height, width, channels), block = x.shape, BlockAttributes.of(op).block_size
    cells = x.reshape(batch, height, width, block, block, channels // block**2).swapaxes(2, 3)
    return cells.reshape(batch, height * block, width * block, -1)


OPERATORS = {
    "TRANSPOSE": movement(_transpose),
    "REVERSE_V2": movement(_reverse),
    "TILE": movement(_tile),
    "BROADCAST_TO": movement(_broadcast),
    "FILL": movement(_broadcast),
    "SPACE_TO_BATCH_ND": movement(_space_to_batch, inputs=(3,)),
    "BATCH_TO_SPACE_ND": movement(_batch_to_space, inputs=(3,)),
    "SPACE_TO_DEPTH": movement(_space_to_depth, BlockAttributes, inputs=(1,), checks=(one_type, not_int16)),
    "DEPTH_TO_SPACE": movement(_depth_to_space, BlockAttributes, inputs=(1,), checks=(one_type, not_int16)),
}
