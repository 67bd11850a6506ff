"""The most RAM that a plan takes unless it is offered more: what the model needs layer by layer, and some scratch."""

from itertools import accumulate

from nnbake.ir import Graph

_SCRATCH_BYTES = 1536
# An LSTM gets more: its tensors are small, but its gates are eight times their size.
_LSTM_UNIT_BYTES = 100
_MOST_LSTM_BYTES = 3072


def usual_ram(graph: Graph) -> int:
    """The graph must be as the file has it, before any layers are merged."""
    units = [op.outputs[0].shape[-1] for op in graph.ops if op.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM"]
    for_lstms = sum(min(_LSTM_UNIT_BYTES * count, _MOST_LSTM_BYTES) for count in units)
    return layer_by_layer(graph) + _SCRATCH_BYTES + for_lstms


def layer_by_layer(graph: Graph) -> int:
    """This is the peak if the layers run one at a time, and each tensor is whole from its writer to its last reader."""
    end, outputs = len(graph.ops), set(graph.outputs)
    first, last = dict.fromkeys(graph.inputs, 0), dict.fromkeys(graph.inputs, 0)
    for position, op in enumerate(graph.ops):
        for tensor in op.inputs + op.outputs:
            if not tensor.constant and tensor.size:
                first.setdefault(tensor, 0 if tensor.variable else position)
                last[tensor] = end if tensor.variable or tensor in outputs else position
    changes = [0] * (end + 2)
    for tensor, position in first.items():
        changes[position] += tensor.nbytes
        changes[last[tensor] + 1] -= tensor.nbytes
    return max(accumulate(changes))
