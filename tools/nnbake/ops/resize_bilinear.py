"""RESIZE_BILINEAR, with positions in 1024ths of a pixel."""

import numpy as np

from nnbake.ir import Op
from nnbake.kernels import Code, Lowered, whole
from nnbake.ops.checks import int8_or_int16
from nnbake.ops.registry import operator

_PIXEL = 1 << 10


def constant_size(op: Op) -> bool:
    """the new size must be known when compiling"""
    return op.inputs[1].constant


def one_alignment(op: Op) -> bool:
    """align_corners and half_pixel_centers must not both be set"""
    return not (op.options.alignCorners and op.options.halfPixelCenters)


def stays_inside(op: Op) -> bool:
    """the enlargement must be small enough that LiteRT's rounded step stays inside the input"""
    return not constant_size(op) or all(_neighbours(op, axis)[:, 0].max() < op.inputs[0].shape[axis] for axis in (1, 2))


@operator("RESIZE_BILINEAR", checks=(int8_or_int16, constant_size, one_alignment, stays_inside))
def resize_bilinear(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    _, _, width, depth = source.shape
    down, across = _neighbours(op, 1) * [width * depth, width * depth, 1], _neighbours(op, 2) * [depth, depth, 1]
    constants = {"down": down.astype(np.int32), "across": across.astype(np.int32)}
    code = Code("kernels/resize_bilinear.c.j2", {"source": source, "output": output}, constants)
    return [whole([source], output, code, output.size * (24 + 20 / depth), code_bytes=260)]


def _neighbours(op: Op, axis: int) -> np.ndarray:
    """A row for each output position: the input positions on either side, and the weight of the second."""
    old, new = op.inputs[0].shape[axis], op.outputs[0].shape[axis]
    corners = op.options.alignCorners and new > 1
    step = (_PIXEL * (old - corners) + (new - corners) // 2) // (new - corners)
    position = np.arange(new) * step + op.options.halfPixelCenters * (step // 2 - _PIXEL // 2)
    before = np.maximum(position // _PIXEL, 0)
    return np.stack([before, np.clip(-(-position // _PIXEL), 0, old - 1), position - before * _PIXEL], 1)
