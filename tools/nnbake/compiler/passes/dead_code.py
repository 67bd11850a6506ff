"""Dropping operators whose results nothing uses."""

from nnbake.ir import Graph


def remove_dead_ops(graph: Graph) -> None:
    needed, kept = set(graph.outputs), []
    for op in reversed(graph.ops):
        sets_state = not op.outputs or any(tensor.variable for tensor in op.outputs)
        if sets_state or needed.intersection(op.outputs):
            needed.update(op.inputs)
            kept.append(op)
    graph.ops = kept[::-1]
