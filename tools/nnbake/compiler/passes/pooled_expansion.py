"""Fusing max pooling into a 1x1 convolution from one channel, which makes it an `Expansion`."""

from dataclasses import replace

from nnbake.ir import Activation, Fused, Graph, Op
from nnbake.ir.ops.convolution import CONVOLUTIONS
from nnbake.ir.ops.fusions import PooledExpansionAttributes
from nnbake.ir.ops.windows import Windowed, window_axes
from nnbake.ir.problems import LARGEST_EXPANSION_WINDOW, expands_one_channel


def fuse_pooled_expansions(graph: Graph) -> None:
    producers, consumers = graph.producers(), graph.consumers()
    for position, pool in enumerate(graph.ops):
        if pool.kind != "MAX_POOL_2D":
            continue
        expanded = pool.inputs[0]
        only_pooled = len(consumers[expanded]) == 1 and expanded not in graph.outputs
        if only_pooled and (conv := producers.get(expanded)) and _is_expansion(conv) and _is_plain(pool):
            graph.ops[position] = replace(
                conv,
                kind="pooled_expansion",
                inputs=conv.inputs[:1],
                outputs=pool.outputs,
                attributes=PooledExpansionAttributes(convolution=conv, pool=pool),
                layers=conv.layers + pool.layers,
            )


def _is_expansion(op: Op) -> bool:
    unstrided = op.kind in CONVOLUTIONS and Windowed.of(op).strides == (1, 1)
    return unstrided and expands_one_channel(op.inputs[0], *window_axes(op))


def _is_plain(pool: Op) -> bool:
    y, x = window_axes(pool)
    small = y.taps * x.taps <= LARGEST_EXPANSION_WINDOW
    return small and Fused.of(pool).activation is Activation.NONE and not (y.is_padded or x.is_padded)
