"""Fusing max pooling into a 1x1 convolution from one channel: see kernels/spread.py."""

from dataclasses import replace

from nnbake.ir import Graph, Op
from nnbake.ir.sliding import CONVOLUTIONS
from nnbake.kernels.spread import LARGEST_WINDOW, is_spread
from nnbake.tflite import Activation


def fuse_pooled_spreads(graph: Graph) -> None:
    producers, consumers = graph.producers(), graph.consumers()
    for position, pool in enumerate(graph.ops):
        conv = producers.get(pool.inputs[0]) if pool.kind == "MAX_POOL_2D" else None
        if (
            conv
            and len(consumers[pool.inputs[0]]) == 1
            and pool.inputs[0] not in graph.outputs
            and _fusable(conv, pool)
        ):
            fused = replace(conv, kind="pooled_spread", inputs=conv.inputs[:1], outputs=pool.outputs)
            fused.options, fused.layers = (conv, pool), conv.layers + pool.layers
            graph.ops[position] = fused


def _fusable(conv: Op, pool: Op) -> bool:
    if conv.kind not in CONVOLUTIONS or not is_spread(conv.inputs[0], conv.options.y, conv.options.x):
        return False
    y, x = pool.options.y, pool.options.x
    plain = pool.options.activation == Activation.NONE and not (y.is_padded or x.is_padded)
    return plain and y.taps * x.taps <= LARGEST_WINDOW and conv.options.y.stride == conv.options.x.stride == 1
