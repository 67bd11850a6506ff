"""Dropping operators whose results nothing uses."""

from nnbake.ir import Graph


def remove_dead_ops(graph: Graph) -> None:
    graph.drop_dead_ops()
