"""TRANSPOSE_CONV as ordinary convolutions, one for each position within a stride, whose results are interleaved.

No product with an inserted zero is computed, and the sums and their rescaling are LiteRT's.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from nnbake.ir import ABSENT, Fused, Op, Tensor
from nnbake.ir.ops.convolution import ConvolutionAttributes
from nnbake.ir.ops.windows import margins_of, window_axes
from nnbake.ir.sliding import Axis
from nnbake.kernels import Join, Kernel, Lowered, View
from nnbake.kernels.gather import gather
from nnbake.ops.conv import lower_conv
from nnbake.ops.registry import operator


class Phase(NamedTuple):
    """The outputs along one axis that lie a whole number of strides apart."""

    axis: Axis
    taps: list[int]  # of the filter; -1 stands for a zero
    positions: np.ndarray  # in the output, of each result; those outside it are dropped


def _as_conv(op: Op) -> Op:
    return replace(op, kind="CONV_2D", inputs=[op.inputs[2], op.inputs[1], op.optional(3) or ABSENT])


@operator("TRANSPOSE_CONV")
def transpose_conv(op: Op) -> Lowered:
    conv, output = _as_conv(op), op.outputs[0]
    source, weights, bias = conv.inputs
    filters = np.pad(weights.values, ((0, 0), (0, 1), (0, 1), (0, 0)))
    down, across = (list(_phases(axis)) for axis in window_axes(op))
    items: list[Kernel | View | Join] = []
    parts, origins, start = [], np.empty(output.shape, np.int32), 0
    for y, x in product(down, across):
        taps = filters[:, y.taps][:, :, x.taps]
        shape = output.shape[0], y.axis.outputs, x.axis.outputs, output.shape[3]
        part = replace(output, shape=shape, index=None)
        inputs = [source, replace(weights, shape=taps.shape, data=taps), bias]
        window = ConvolutionAttributes(margins=margins_of(y.axis, x.axis), activation=Fused.of(op).activation)
        items += lower_conv(replace(conv, inputs=inputs, outputs=[part], attributes=window))
        rows, columns = ((p.positions >= 0) & (p.positions < output.shape[n]) for n, p in ((1, y), (2, x)))
        numbers = np.arange(start, start + part.size).reshape(shape)[:, rows][:, :, columns]
        origins[:, y.positions[rows, None], x.positions[columns]] = numbers
        parts.append(part)
        start += part.size
    joined = Tensor(output.name, (start,), output.dtype)
    return [*items, Join(joined, parts), gather(joined, output, origins)]


def _phases(window: Axis) -> Iterator[Phase]:
    """Input i adds tap t to output i * stride + t - cropped. All phases get one length, to merge in a loop."""
    inputs, outputs, taps, stride = (
        window.outputs,
        window.length,
        window.taps,
        window.stride,
    )  # it slides over the output
    cropped, count = window.before, -(-outputs // stride)
    own = [list(range(phase, taps, stride))[::-1] or [-1] for phase in range(stride)]
    # Result r of a phase is output r * stride + phase - cropped, and reads inputs up to r.
    wanted = [-((phase - cropped) // stride) for phase in range(stride)]
    firsts = [min(first, len(taken) - 1) for first, taken in zip(wanted, own, strict=True)]
    count += max(a - b for a, b in zip(wanted, firsts, strict=True))
    for phase, (first, taken) in enumerate(zip(firsts, own, strict=True)):
        positions = (first + np.arange(count)) * stride + phase - cropped
        if ((positions >= 0) & (positions < outputs)).any():
            yield Phase(Axis(inputs, count, len(taken), before=len(taken) - 1 - first), taken, positions)
