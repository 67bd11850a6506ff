"""CONV_2D and DEPTHWISE_CONV_2D."""

from functools import partial

import numpy as np

from nnbake.ir import Fused, Op
from nnbake.ir.arithmetic.rescale import Rescale
from nnbake.ir.ops.windows import window_axes
from nnbake.ir.sliding import Axis
from nnbake.kernels import Kernel, Lowered
from nnbake.kernels.conv import Conv
from nnbake.kernels.conv_packed import packed_variants
from nnbake.kernels.depthwise import depthwise_kernel
from nnbake.kernels.filters import filters_of, rescale_of, tame_constants
from nnbake.kernels.matvec import matvec_kernel
from nnbake.kernels.spread import spread_variants
from nnbake.kernels.winograd import winograd_variants
from nnbake.ops.registry import operator


@operator("CONV_2D", "DEPTHWISE_CONV_2D")
def lower_conv(op: Op) -> Lowered:
    (y, rows), (x, columns) = (axis.cropped() for axis in window_axes(op))
    filters, rescale = tame_constants(filters_of(op)[:, rows, columns], rescale_of(op, Fused.of(op).activation))
    source = op.inputs[0]
    # From one channel, the two operators are the same thing, and the number of filters decides.
    separate = len(filters) <= 2 if source.shape[3] == 1 else op.kind == "DEPTHWISE_CONV_2D"
    return [(_depthwise if separate else _full)(op, filters, rescale, y, x)]


def _depthwise(op: Op, filters: np.ndarray, rescale: Rescale, y: Axis, x: Axis) -> Kernel:
    if x.is_single:  # the kernel pairs up taps along a row
        y, x, filters = x, y, filters.swapaxes(1, 2)
    return depthwise_kernel(op.inputs[0], op.outputs[0], filters[..., 0], rescale, y, x)


def _full(op: Op, filters: np.ndarray, rescale: Rescale, y: Axis, x: Axis) -> Kernel:
    source, output = op.inputs[0], op.outputs[0]
    if filters.shape[3] < source.shape[3]:
        filters = _ungrouped(filters, source.shape[3])
    if output.size == len(filters) and all(axis.taps == axis.length == axis.width for axis in (y, x)):
        return matvec_kernel(source, output, filters.reshape(len(filters), -1), rescale)
    if y.is_single:  # a sequence can then run a band at a time
        y, x, filters = x, y, filters.swapaxes(1, 2)
    conv = Conv(source, output, filters, rescale, y, x)
    return conv.kernel(partial(winograd_variants, conv), partial(spread_variants, conv), packed_variants(conv))


def _ungrouped(filters: np.ndarray, depth: int) -> np.ndarray:
    """A grouped convolution's filters, with zeros for the channels of the other groups."""
    groups = depth // filters.shape[3]
    own = np.arange(len(filters))[:, None] // (len(filters) // groups) == np.arange(depth) // filters.shape[3]
    return np.tile(filters, groups) * own[:, None, None, :]
