"""Networks of any number of layers, for seeing how the compiler's time grows."""

from nnbake.ir import Graph
from synthetic.layers import Builder
from synthetic.networks import between

_IMAGE = (1, 16, 16, 8)


def chain(layers: int) -> Graph:
    b = Builder(0)
    x = b.input(_IMAGE)
    for _ in range(layers):
        x = b.conv(x, 8, activation="relu")
    return b.graph()


def varied_chain(layers: int) -> Graph:
    """Few of its layers have the same shape, so few share their code."""
    b = Builder(0)
    x = b.input(_IMAGE)
    for _ in range(layers):
        x = b.conv(x, between(b, 4, 24), 3 if between(b, 0, 1) else 1, activation="relu")
    return b.graph()


def residual_chain(layers: int) -> Graph:
    b = Builder(0)
    x = b.input(_IMAGE)
    for _ in range(layers // 3):
        x = b.add(x, b.conv(b.conv(x, 8, activation="relu"), 8))
    return b.graph()


def joined_branches(layers: int) -> Graph:
    """All the branches read the input, and one join takes all of their results."""
    b = Builder(0)
    x = b.input(_IMAGE)
    branches = [b.pool(b.conv(x, 8, activation="relu"), "max", 4) for _ in range(layers // 2)]
    for branch in branches:
        branch.quantization = branches[0].quantization
    return b.graph(b.concatenate(branches))


def long_skips(layers: int) -> Graph:
    """As in a U-Net, each result of the first half is kept until the second half adds it in."""
    b = Builder(0)
    kept = [b.input(_IMAGE)]
    for _ in range(layers // 2):
        kept.append(b.conv(kept[-1], 8, activation="relu"))
    x = kept.pop()
    while kept:
        x = b.add(x, kept.pop())
    return b.graph()


def growing_join(layers: int) -> Graph:
    """As in a DenseNet, each layer's result is joined to all the earlier ones. A layer reads only the latest."""
    b = Builder(0)
    x = joined = b.input((1, 4, 4, 4))
    for _ in range(layers // 2):
        x = b.conv(x, 4)
        x.quantization = joined.quantization
        joined = b.concatenate([joined, x], axis=1)
    return b.graph()


def stacked_steps(layers: int) -> Graph:
    """As in two unrolled recurrent layers, a sequence is split into steps and joined again, twice."""
    b = Builder(0)
    x = b.input((layers // 2, 8))
    for _ in range(2):
        steps = [b.dense(step, 8) for step in b.split(x, layers // 2, axis=0)]
        for step in steps:
            step.quantization = steps[0].quantization
        x = b.concatenate(steps, axis=0)
    return b.graph()


def many_outputs(layers: int) -> Graph:
    b = Builder(0)
    x = b.dense(b.input((1, 32)), 32)
    return b.graph(*(b.dense(x, 4) for _ in range(layers - 1)))


SHAPES = (chain, varied_chain, residual_chain, joined_branches, long_skips, growing_join, stacked_steps, many_outputs)
