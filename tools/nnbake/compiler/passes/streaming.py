"""Streaming models join a variable and new rows into a window, and store its end. The window becomes the state."""

import math
from collections import Counter

import numpy as np

from nnbake.ir import Graph, Op
from nnbake.ir.ops.joins import JoinAttributes
from nnbake.ir.ops.variables import ShiftInAttributes
from nnbake.ir.origins import origins


def keep_windows(graph: Graph) -> None:
    producers, consumers = graph.producers(), graph.consumers()
    assignments = [op for op in graph.ops if op.kind == "copy" and op.outputs[0].variable]
    counts, replaced = Counter(op.outputs[0] for op in assignments), set()
    for assignment in assignments:
        state, tail = assignment.outputs[0], producers.get(assignment.inputs[0])
        join = producers.get(tail.inputs[0]) if tail and tail.kind in ("SLICE", "STRIDED_SLICE") else None
        if not (tail and join and counts[state] == 1 and _slides(join, tail)):
            continue
        (old, new), window = join.inputs, join.outputs[0]
        is_only_reader = [read.outputs for read in consumers[state]] == [[old]] and consumers[old] == [join]
        if is_only_reader and old not in (new, *graph.outputs):
            # The first run shifts out whatever stands before the initial value.
            initial = np.pad(state.values.ravel(), (new.size, 0), "edge")
            window.variable, window.data = True, initial.reshape(window.shape)
            join.kind, join.inputs, join.attributes = "shift_in", [new], ShiftInAttributes(window=window.shape)
            replaced.add(assignment)
    graph.ops = [op for op in graph.ops if op not in replaced]


def _slides(join: Op, tail: Op) -> bool:
    """Say whether `join` puts new elements after old ones, and `tail` then drops as many from the start."""
    if join.kind != "CONCATENATION" or len(join.inputs) != 2:
        return False
    new, window = join.inputs[1], join.outputs[0]
    is_outermost = math.prod(window.shape[: JoinAttributes.of(join).axis]) == 1
    return is_outermost and np.array_equal(origins(tail)[0].ravel(), np.arange(new.size, window.size))
