"""Joining what the converter wrote and the recurrent layers into one graph, named after the user's layers."""

import heapq
from collections import Counter
from graphlib import TopologicalSorter

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.importers.keras.records import Trace, last_call_in
from nnbake.importers.recurrent import recur, without_unread
from nnbake.ir import STATE_KEY, Graph, Op, Tensor
from nnbake.ir.ops.reshapes import reshaping
from nnbake.tflite import read_model
from nnbake.tflite.signatures import DEFAULT


def assemble(trace: Trace, converted: bytes) -> Graph:
    pieces = read_model(converted).graph
    if pieces.subgraphs:
        raise BadInput("the model has a loop or a condition that TensorFlow's converter cannot write out")
    for op in pieces.ops:
        op.layers = ()
    output_count = len(pieces.outputs) - sum(cut.reads for cut in trace.cuts)
    graph = Graph(pieces.ops, pieces.inputs[: len(trace.input_names)], pieces.outputs[:output_count], signature=DEFAULT)
    _name_tensors(pieces, trace)
    _fill_cuts(graph, trace, pieces.outputs[output_count:], pieces.inputs[len(graph.inputs) :])
    graph.ops = without_unread(_in_running_order(graph.ops), graph.outputs)
    _name_outputs(graph, trace)
    for tensor in graph.tensors():
        tensor.index = None
        if tensor.constant and np.isnan(tensor.values).any():
            raise BadInput(f"layer {tensor.name.partition('/')[0]} gives NaN; did training diverge?")
    return graph


def _fill_cuts(graph: Graph, trace: Trace, reads: list[Tensor], results: list[Tensor]) -> None:
    keeps_state = any(cut.stateful for cut in trace.cuts)
    computed: dict[Tensor, Tensor] = {}
    for cut in trace.cuts:
        x, *initial = (reads.pop(0) for _ in range(cut.reads))
        fuse = "last_cell" not in cut.results and cut.stateful == keeps_state
        recurrence = recur(graph, cut.name, cut.cell, x, initial=initial, stateful=cut.stateful, fuse=fuse)
        computed |= {results.pop(0): getattr(recurrence, part) for part in cut.results}
        graph.metadata[STATE_KEY] = b"keep" if keeps_state else b"reset"
    for tensors in (graph.outputs, *(op.inputs for op in graph.ops)):
        tensors[:] = [computed.get(tensor, tensor) for tensor in tensors]


def _name_tensors(pieces: Graph, trace: Trace) -> None:
    """A layer's last tensor gets the layer's name, and any others a number too, as in "attention/3"."""
    givers = {tensor: name for tensor, name in zip(pieces.outputs, trace.output_names, strict=True) if name}
    layers = dict(zip(pieces.inputs, trace.input_names, strict=False))
    for tensor, name in layers.items():
        tensor.name = name
    for op in pieces.ops:
        for tensor in op.outputs:
            call = last_call_in(tensor.name)
            # What the converter adds by itself goes with the layer that it reads from.
            before = next((layers[source] for source in op.inputs if source in layers), "model")
            layers[tensor] = givers.get(tensor) or (before if call is None else trace.calls[call])
    computed = [tensor for op in pieces.ops for tensor in op.outputs]
    last = {layers[tensor]: tensor for tensor in (*computed, *pieces.outputs, *pieces.inputs) if tensor in layers}
    last |= {cut.name: pieces.inputs[-1] for cut in trace.cuts}  # The cuts' own results will have these names.
    counts = Counter[str]()
    for tensor in computed:
        layer = layers[tensor]
        counts[layer] += 1
        tensor.name = layer if last[layer] is tensor else f"{layer}/{counts[layer]}"
    for op in reversed(pieces.ops):
        for position, tensor in enumerate(op.inputs):
            if tensor.constant:
                is_weights = position == 1 and tensor.dtype == "float32"
                tensor.name = f"{op.outputs[0].name}/{'weights' if is_weights else f'constant_{position}'}"


def _name_outputs(graph: Graph, trace: Trace) -> None:
    """A signature needs a tensor and a name of its own for each output."""
    taken = set(trace.input_names)
    for position, (tensor, layer) in enumerate(zip(list(graph.outputs), trace.output_names, strict=False)):
        if tensor in graph.inputs + graph.outputs[:position]:
            graph.outputs[position] = Tensor("", tensor.shape, tensor.dtype)
            graph.ops.append(reshaping(tensor, graph.outputs[position], ()))
        name = layer or "output"
        graph.outputs[position].name = f"{name}_{position}" if name in taken else name
        taken.add(graph.outputs[position].name)


def _in_running_order(ops: list[Op]) -> list[Op]:
    """Return the operators in their given order, except that each comes after those that it reads from."""
    writers = {tensor: position for position, op in enumerate(ops) for tensor in op.outputs}
    sorter = TopologicalSorter(
        {position: [writers[x] for x in op.inputs if x in writers] for position, op in enumerate(ops)}
    )
    sorter.prepare()
    ordered, ready = [], list[int]()
    while sorter.is_active():
        for position in sorter.get_ready():
            heapq.heappush(ready, position)
        earliest = heapq.heappop(ready)
        ordered.append(ops[earliest])
        sorter.done(earliest)
    return ordered
