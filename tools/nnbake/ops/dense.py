"""FULLY_CONNECTED."""

from nnbake.ir import Fused, Op
from nnbake.kernels import Lowered
from nnbake.kernels.conv import pointwise_conv
from nnbake.kernels.conv_packed import packed_variants
from nnbake.kernels.filters import rescale_of, tame_constants
from nnbake.kernels.matvec import matvec_kernel
from nnbake.ops.registry import operator


@operator("FULLY_CONNECTED")
def lower_dense(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    matrix, rescale = tame_constants(op.inputs[1].values, rescale_of(op, Fused.of(op).activation))
    if output.size == len(matrix):
        return [matvec_kernel(source, output, matrix, rescale)]
    conv = pointwise_conv(source, output, matrix, rescale)
    return [conv.kernel(packed_variants(conv))]
