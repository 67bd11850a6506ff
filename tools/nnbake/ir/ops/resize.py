"""RESIZE_NEAREST_NEIGHBOR and RESIZE_BILINEAR. The second input is the new height and width."""

from dataclasses import dataclass

import numpy as np

from nnbake.ir import Attributes, Op, Shape
from nnbake.ir.ops.checks import one_scaled_type
from nnbake.ir.ops.movement import check_size, movement
from nnbake.ir.ops.operator import Operator, indices, require
from nnbake.ir.ops.quantization import KEEPS_SCALE

_PIXEL = 1 << 10  # LiteRT's bilinear kernel counts positions in 1024ths of a pixel


@dataclass(frozen=True, kw_only=True)
class ResizeAttributes(Attributes):
    align_corners: bool = False  # the centres of the corner pixels coincide, instead of the images' edges
    half_pixel_centers: bool = False  # a pixel lies at its centre, instead of its top left corner

    def extents(self, old: int, new: int) -> tuple[int, int]:
        """Return the distances in the input and in the output that map onto each other."""
        return (old - 1, new - 1) if self.align_corners and new > 1 else (old, new)


def _nearest(op: Op, x: np.ndarray, size: np.ndarray) -> np.ndarray:
    resize, (batch, _, _, channels) = ResizeAttributes.of(op), x.shape
    check_size([batch, *size.reshape(2), channels])
    centre = np.float32(0.5 if resize.half_pixel_centers else 0)
    rounding = 0.5 if resize.align_corners else 0
    for axis, wanted in enumerate(size.tolist(), 1):
        old, new = resize.extents(x.shape[axis], wanted)
        position = (np.arange(wanted, dtype=np.float32) + centre) * (np.float32(old) / np.float32(new))
        nearest = np.floor(position.astype(float) + rounding).astype(int)
        x = x.take(np.minimum(nearest, x.shape[axis] - 1), axis)
    return x


def bilinear_shape(op: Op) -> list[Shape]:
    source, size = op.inputs
    require(len(source.shape) == 4, "its input must have 4 dimensions")
    return [(source.shape[0], *indices(size).reshape(2).tolist(), source.shape[3])]


def bilinear_neighbours(op: Op, axis: int) -> np.ndarray:
    """Return a row for each output position: the input positions on either side, and the weight of the second."""
    resize, inputs, outputs = ResizeAttributes.of(op), op.inputs[0].shape[axis], op.outputs[0].shape[axis]
    old, new = resize.extents(inputs, outputs)
    step = (_PIXEL * old + new // 2) // new
    position = np.arange(outputs) * step
    if resize.half_pixel_centers:
        position += step // 2 - _PIXEL // 2
    before = np.maximum(position // _PIXEL, 0)
    after = np.clip((position + _PIXEL - 1) // _PIXEL, 0, inputs - 1)
    return np.stack([before, after, position - before * _PIXEL], 1)


def float_neighbours(op: Op, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the same as LiteRT works it out for float32 and uint8: the pairs of positions, and the weights."""
    resize, inputs, outputs = ResizeAttributes.of(op), op.inputs[0].shape[axis], op.outputs[0].shape[axis]
    old, new = resize.extents(inputs, outputs)
    centre = np.float32(0.5 if resize.half_pixel_centers else 0)
    position = (np.arange(outputs, dtype=np.float32) + centre) * (np.float32(old) / np.float32(new)) - centre
    before, after = (np.clip(rounded(position), 0, inputs - 1) for rounded in (np.floor, np.ceil))
    return np.stack([before, after], 1).astype(int), position - before


def constant_size(op: Op) -> bool:
    """the new size must be known when compiling"""
    return op.inputs[1].constant


def one_alignment(op: Op) -> bool:
    """align_corners and half_pixel_centers must not both be set"""
    resize = ResizeAttributes.of(op)
    return not (resize.align_corners and resize.half_pixel_centers)


def stays_inside(op: Op) -> bool:
    """the enlargement must be small enough that LiteRT's rounded step stays inside the input"""
    shape = op.inputs[0].shape
    if op.inputs[0].dtype == "uint8" or not constant_size(op):
        return True
    return all(bilinear_neighbours(op, axis)[:, 0].max() < shape[axis] for axis in (1, 2))


_BILINEAR_CHECKS = (one_scaled_type, constant_size, one_alignment, stays_inside)

OPERATORS = {
    "RESIZE_NEAREST_NEIGHBOR": movement(_nearest, ResizeAttributes),
    "RESIZE_BILINEAR": Operator(
        bilinear_shape, ResizeAttributes, inputs=(2,), checks=_BILINEAR_CHECKS, quantization=KEEPS_SCALE
    ),
}
