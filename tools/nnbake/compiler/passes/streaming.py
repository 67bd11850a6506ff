"""Streaming models join a variable and new rows into a window, and store its end. The window becomes the state."""

from collections import Counter

import numpy as np

from nnbake.ir import Graph
from nnbake.tflite.movement import origins


def keep_windows(graph: Graph) -> None:
    producers, consumers = graph.producers(), graph.consumers()
    assignments = [op for op in graph.ops if op.kind == "copy" and op.outputs[0].variable]
    counts, replaced = Counter(op.outputs[0] for op in assignments), set()
    for assignment in assignments:
        state, tail = assignment.outputs[0], producers.get(assignment.inputs[0])
        join = producers.get(tail.inputs[0]) if tail and tail.kind in ("SLICE", "STRIDED_SLICE") else None
        if not (tail and join and join.kind == "CONCATENATION" and len(join.inputs) == 2 and counts[state] == 1):
            continue
        (old, new), window = join.inputs, join.outputs[0]
        is_only_reader = [read.outputs for read in consumers[state]] == [[old]] and consumers[old] == [join]
        is_outermost = np.prod(window.shape[: join.options.axis]) == 1
        keeps_end = np.array_equal(origins(tail)[0].ravel(), np.arange(new.size, window.size))
        if is_only_reader and old not in (new, *graph.outputs) and is_outermost and keeps_end:
            # The first run shifts out whatever stands before the initial value.
            initial = np.pad(state.values.ravel(), (new.size, 0), "edge")
            window.variable, window.data = True, initial.reshape(window.shape)
            join.kind, join.inputs = "shift_in", [new]
            replaced.add(assignment)
    graph.ops = [op for op in graph.ops if op not in replaced]
