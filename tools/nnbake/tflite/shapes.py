"""The shape of each operator's output, as LiteRT computes it. A rule takes the options and the inputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from nnbake.ir import ABSENT, Tensor
from nnbake.tflite.names import Padding

Shape = tuple[int, ...]

# Each output element depends on the input element in the same place, and on no other.
UNARY = (
    *("ABS", "DEQUANTIZE", "ELU", "EXP", "GELU", "HARD_SWISH", "LEAKY_RELU", "LOGISTIC", "QUANTIZE"),
    *("RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "TANH"),
)
BINARY = ("ADD", "MAXIMUM", "MINIMUM", "MUL", "PRELU", "SUB")
REDUCTIONS = ("MEAN", "REDUCE_MAX", "REDUCE_MIN", "SUM")


class NotConstant(Exception):
    """The shape depends on values that are only known when the model runs."""


def reduced_axes(x: Tensor, axes: Tensor) -> set[int]:
    return {normalize_axis_index(axis, len(x.shape)) for axis in np.unique(_known(axes))}


def _known(tensor: Tensor) -> np.ndarray:
    if tensor.data is None:
        raise NotConstant
    _require(tensor.dtype in ("int32", "int64"), "axes and sizes must be int32 or int64")
    return tensor.data


def _require(condition: bool, rule: str) -> None:
    if not condition:
        raise ValueError(rule)


def _slide(options: Any, image: Shape, taps: Shape, dilations: Shape = (1, 1)) -> Shape:
    strides = options.strideH, options.strideW
    _require(min(*strides, *taps, *dilations) > 0, "its strides, dilations and window must be positive")
    _require(max(*strides, *taps, *dilations) < 1 << 15, "its strides, dilations and window must be below 32768")
    _require(options.padding in (Padding.SAME, Padding.VALID), "its padding must be SAME or VALID")
    lengths = []
    for length, count, stride, dilation in zip(image[1:3], taps, strides, dilations, strict=True):
        lost = 0 if options.padding == Padding.SAME else (count - 1) * dilation
        _require(lost < length, "its window is larger than its input")
        lengths.append(-((lost - length) // stride))
    return image[0], *lengths


def _convolution(options: Any, x: Tensor, weights: Tensor, bias: Tensor = ABSENT) -> Shape:
    _require(len(x.shape) == len(weights.shape) == 4, "its input and weights must have 4 dimensions")
    _require(x.shape[3] % weights.shape[3] == 0, "its weights do not match the input's channels")
    dilations = options.dilationHFactor, options.dilationWFactor
    return *_slide(options, x.shape, weights.shape[1:3], dilations), weights.shape[0]


def _depthwise(options: Any, x: Tensor, weights: Tensor, bias: Tensor = ABSENT) -> Shape:
    _require(len(x.shape) == len(weights.shape) == 4, "its input and weights must have 4 dimensions")
    _require(weights.shape[0] == 1 and not weights.shape[3] % x.shape[3], "its weights do not match the input")
    dilations = options.dilationHFactor, options.dilationWFactor
    return *_slide(options, x.shape, weights.shape[1:3], dilations), weights.shape[3]


def _transposed(options: Any, size: Tensor, weights: Tensor, x: Tensor, bias: Tensor = ABSENT) -> Shape:
    shape = tuple(_known(size).reshape(4).tolist())
    _require(len(x.shape) == len(weights.shape) == 4, "its input and weights must have 4 dimensions")
    source = *_slide(options, shape, weights.shape[1:3]), weights.shape[3]
    _require(x.shape == source and weights.shape[0] == shape[3], "its input, weights and output do not match")
    return shape


def _pool(options: Any, x: Tensor) -> Shape:
    _require(len(x.shape) == 4, "its input must have 4 dimensions")
    return *_slide(options, x.shape, (options.filterHeight, options.filterWidth)), x.shape[3]


def _dense(options: Any, x: Tensor, weights: Tensor, bias: Tensor = ABSENT) -> Shape:
    _require(len(weights.shape) == 2, "its weights must have 2 dimensions")
    units, depth = weights.shape
    _require(x.shape[-1] == depth if options.keepNumDims else x.size % depth == 0, "its weights do not match the input")
    return (*x.shape[:-1], units) if options.keepNumDims else (x.size // depth, units)


def _lstm(options: Any, x: Tensor, *others: Tensor) -> Shape:
    _require(len(others) in (19, 23) and len(x.shape) == 3, "it needs 20 or 24 inputs, the first with 3 dimensions")
    return *x.shape[:2], others[7].shape[1]


def _svdf(options: Any, x: Tensor, features: Tensor, time: Tensor, bias: Tensor, state: Tensor) -> Shape:
    _require(options.rank > 0 and features.shape[0] % options.rank == 0, "its rank must divide its filters")
    return x.shape[0], features.shape[0] // options.rank


def _reduction(options: Any, x: Tensor, axes: Tensor) -> Shape:
    reduced, kept = reduced_axes(x, axes), getattr(options, "keepDims", False)
    return tuple(1 if axis in reduced else n for axis, n in enumerate(x.shape) if kept or axis not in reduced)


def _resize(options: Any, x: Tensor, size: Tensor) -> Shape:
    _require(len(x.shape) == 4, "its input must have 4 dimensions")
    return x.shape[0], *_known(size).reshape(2).tolist(), x.shape[3]


SHAPE_RULES: dict[str, Callable[..., Shape]] = {
    **dict.fromkeys((*UNARY, "SOFTMAX"), lambda options, x: x.shape),
    **dict.fromkeys(BINARY, lambda options, a, b: np.broadcast_shapes(a.shape, b.shape)),
    **dict.fromkeys((*REDUCTIONS, "ARG_MAX", "ARG_MIN"), _reduction),
    "AVERAGE_POOL_2D": _pool,
    "CONV_2D": _convolution,
    "DEPTHWISE_CONV_2D": _depthwise,
    "FULLY_CONNECTED": _dense,
    "MAX_POOL_2D": _pool,
    "RESIZE_BILINEAR": _resize,
    "SVDF": _svdf,
    "TRANSPOSE_CONV": _transposed,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
}
