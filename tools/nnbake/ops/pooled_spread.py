"""What passes/pooled_expansion.py makes of a 1x1 convolution from one channel and the max pooling after it."""

from nnbake.ir import Fused, Op
from nnbake.ir.ops.fusions import PooledExpansionAttributes
from nnbake.ir.ops.windows import window_axes
from nnbake.kernels import Lowered
from nnbake.kernels.filters import rescale_of
from nnbake.kernels.spread import spread_kernel
from nnbake.ops.registry import operator


@operator("pooled_expansion")
def lower_pooled_spread(op: Op) -> Lowered:
    fused = PooledExpansionAttributes.of(op)
    conv, pool = fused.convolution, fused.pool
    rescale, weights = rescale_of(conv, Fused.of(conv).activation), conv.inputs[1].values.ravel()
    kernel = spread_kernel(op.inputs[0], op.outputs[0], weights, rescale, *window_axes(pool))
    kernel.label = f"{conv.kind}+{pool.kind}"
    return [kernel]
