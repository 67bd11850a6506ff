"""FULLY_CONNECTED."""

from nnbake.ir import Op
from nnbake.kernels import Lowered
from nnbake.kernels.conv import pointwise_conv
from nnbake.kernels.conv_packed import packed_variants
from nnbake.kernels.filters import rescale_of, tame_constants
from nnbake.kernels.matvec import matvec_kernel
from nnbake.ops.checks import channel_bias, int8_or_int16, known_activation, symmetric_weights
from nnbake.ops.conv import sane_scales
from nnbake.ops.registry import operator


def matrix_fits(op: Op) -> bool:
    """the weights must be an unshuffled matrix that matches the input, with one scale or one for each row"""
    weights, vectors = op.inputs[1], op.outputs[0].size // op.outputs[0].shape[-1]
    matches = weights.shape == (op.outputs[0].shape[-1], op.inputs[0].size / vectors) and weights.size > 0
    scales = weights.quantization
    return matches and not op.options.weightsFormat and (not scales or len(scales.scales) == 1 or scales.axis == 0)


_CHECKS = (int8_or_int16, symmetric_weights, channel_bias, known_activation, matrix_fits, sane_scales)


@operator("FULLY_CONNECTED", checks=_CHECKS)
def lower_dense(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    matrix, rescale = tame_constants(op.inputs[1].values, rescale_of(op, op.options.fusedActivationFunction))
    if output.size == len(matrix):
        return [matvec_kernel(source, output, matrix, rescale)]
    conv = pointwise_conv(source, output, matrix, rescale)
    return [conv.kernel(packed_variants(conv))]
