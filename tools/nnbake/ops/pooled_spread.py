"""What passes/pooled_spread.py makes of a 1x1 convolution from one channel and the max pooling after it."""

from nnbake.ir import Op
from nnbake.kernels import Lowered
from nnbake.kernels.filters import rescale_of
from nnbake.kernels.spread import spread_kernel
from nnbake.ops.registry import operator


@operator("pooled_spread")
def lower_pooled_spread(op: Op) -> Lowered:
    conv, pool = op.options
    rescale, weights = rescale_of(conv, conv.options.activation), conv.inputs[1].values.ravel()
    kernel = spread_kernel(op.inputs[0], op.outputs[0], weights, rescale, pool.options.y, pool.options.x)
    kernel.label = f"{conv.kind}+{pool.kind}"
    return [kernel]
