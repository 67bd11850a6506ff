"""CONV_2D, DEPTHWISE_CONV_2D and TRANSPOSE_CONV.

The inputs are the image, the weights and perhaps a bias; TRANSPOSE_CONV takes the output's shape, the weights, the
image and the bias. Weights are (filters, height, width, channels), or (1, height, width, filters) if depthwise.
"""

from dataclasses import dataclass

from nnbake.ir import Op, Shape
from nnbake.ir.ops.checks import data_input
from nnbake.ir.ops.operator import Operator, indices, require
from nnbake.ir.ops.quantization import QuantizationRule
from nnbake.ir.ops.weighted import WEIGHTED_CHECKS, weighted_macs
from nnbake.ir.ops.windows import Windowed, short_window, window_positions

CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")


@dataclass(frozen=True, kw_only=True)
class ConvolutionAttributes(Windowed):
    bias_type: str | None = None  # of the bias and the sums, where the file states it


@dataclass(frozen=True, kw_only=True)
class TransposedConvolutionAttributes(ConvolutionAttributes):
    """The window is that of the convolution from the output to the input, so the margins crop the output."""

    def image(self, op: Op) -> Shape:
        size = op.inputs[0]
        return tuple(indices(size).reshape(4).tolist()) if size.constant else op.outputs[0].shape


def _operand_shapes(op: Op) -> tuple[Shape, Shape]:
    source, weights = data_input(op), op.inputs[1]
    require(len(source.shape) == len(weights.shape) == 4, "its input and weights must have 4 dimensions")
    require(weights.size > 0, "its weights are empty")
    return source.shape, weights.shape


def convolution_shape(op: Op) -> list[Shape]:
    (_, _, _, depth), (filters, _, _, filter_depth) = _operand_shapes(op)
    groups, remainder = divmod(depth, filter_depth)
    require(groups > 0 and not remainder and not filters % groups, "its weights do not match the input's channels")
    return [(*window_positions(op), filters)]


def depthwise_shape(op: Op) -> list[Shape]:
    (_, _, _, depth), (leading, _, _, filters) = _operand_shapes(op)
    require(leading == 1 and not filters % depth, "its weights do not match the input's channels")
    return [(*window_positions(op), filters)]


def transposed_shape(op: Op) -> list[Shape]:
    shape = tuple(indices(op.inputs[0]).reshape(4).tolist())
    source, (filters, _, _, depth) = _operand_shapes(op)
    matches = source == (*window_positions(op), depth) and filters == shape[3]
    require(matches, "its input, weights and output do not match")
    return [shape]


def constant_shape(op: Op) -> bool:
    """the output's shape must be known when compiling"""
    return op.inputs[0].constant


def small_strides(op: Op) -> bool:
    """each stride must be at most 16"""
    return max(Windowed.of(op).strides) <= 16


_CHECKS = (*WEIGHTED_CHECKS, short_window)
_TRANSPOSED_CHECKS = (*WEIGHTED_CHECKS, constant_shape, small_strides)
_FILTERS_FIRST, _FILTERS_LAST = QuantizationRule(weight_axis=0), QuantizationRule(weight_axis=3)

OPERATORS = {
    "CONV_2D": Operator(
        convolution_shape,
        ConvolutionAttributes,
        inputs=(2, 3),
        checks=_CHECKS,
        macs=weighted_macs,
        quantization=_FILTERS_FIRST,
    ),
    "DEPTHWISE_CONV_2D": Operator(
        depthwise_shape,
        ConvolutionAttributes,
        inputs=(2, 3),
        checks=_CHECKS,
        macs=weighted_macs,
        quantization=_FILTERS_LAST,
    ),
    "TRANSPOSE_CONV": Operator(
        transposed_shape,
        TransposedConvolutionAttributes,
        inputs=(3, 4),
        checks=_TRANSPOSED_CHECKS,
        macs=weighted_macs,
        quantization=_FILTERS_FIRST,
    ),
}
