"""TRANSPOSE_CONV as ordinary convolutions, one for each position within a stride, whose results are interleaved.

No product with an inserted zero is computed, and the sums and their rescaling are LiteRT's.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from nnbake.compiler.lowering.registry import lower_op, lowers
from nnbake.ir import ABSENT, Fused, Op, Tensor
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.ops.convolution import ConvolutionAttributes
from nnbake.ir.ops.windows import margins_of, window_axes
from nnbake.ir.problems import Gather, Join, Lowered, Problem, View
from nnbake.ir.sliding import Axis


class Phase(NamedTuple):
    """A phase is the outputs along one axis that lie a whole number of strides apart."""

    axis: Axis
    taps: list[int]  # of the filter; -1 stands for a zero
    positions: np.ndarray  # in the output, of each result; those outside it are dropped


@lowers("TRANSPOSE_CONV")
@lowers("TRANSPOSE_CONV", floats=True)
def transposed_convolution(op: Op) -> Lowered:
    weights, source, bias = op.inputs[1], op.inputs[2], op.optional(3) or ABSENT
    output = op.outputs[0]
    filters = np.pad(weights.values, ((0, 0), (0, 1), (0, 1), (0, 0)))
    down, across = (list(_phases(axis)) for axis in window_axes(op))
    items: list[Problem | View | Join] = []
    parts, origins, start = [], np.empty(output.shape, np.int32), 0
    for y, x in product(down, across):
        taps = filters[:, y.taps][:, :, x.taps]
        shape = output.shape[0], y.axis.outputs, x.axis.outputs, output.shape[3]
        part = replace(output, shape=shape, index=None)
        inputs = [source, replace(weights, shape=taps.shape, data=taps), bias]
        window = ConvolutionAttributes(margins=margins_of(y.axis, x.axis), activation=Fused.of(op).activation)
        items += lower_op(replace(op, kind="CONV_2D", inputs=inputs, outputs=[part], attributes=window))
        rows, columns = ((p.positions >= 0) & (p.positions < output.shape[n]) for n, p in ((1, y), (2, x)))
        numbers = np.arange(start, start + part.size).reshape(shape)[:, rows][:, :, columns]
        origins[:, y.positions[rows, None], x.positions[columns]] = numbers
        parts.append(part)
        start += part.size
    joined = Tensor(output.name, (start,), output.dtype)
    return [*items, Join(joined, parts), Gather(joined, output, origins)]


def _phases(window: Axis) -> Iterator[Phase]:
    """Input i adds tap t to output i * stride + t - cropped. All phases get one length, to merge in a loop."""
    inputs, outputs = window.outputs, window.length  # the window slides over the output
    taps, stride = window.taps, window.stride
    cropped, count = window.before, ceil_div(outputs, stride)
    own = [list(range(phase, taps, stride))[::-1] or [-1] for phase in range(stride)]
    # Result r of a phase is output r * stride + phase - cropped, and reads inputs up to r.
    wanted = [ceil_div(cropped - phase, stride) for phase in range(stride)]
    firsts = [min(first, len(taken) - 1) for first, taken in zip(wanted, own, strict=True)]
    count += max(a - b for a, b in zip(wanted, firsts, strict=True))
    for phase, (first, taken) in enumerate(zip(firsts, own, strict=True)):
        positions = (first + np.arange(count)) * stride + phase - cropped
        if ((positions >= 0) & (positions < outputs)).any():
            yield Phase(Axis(inputs, count, len(taken), before=len(taken) - 1 - first), taken, positions)
