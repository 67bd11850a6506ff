"""The most RAM that a plan takes unless it is offered more: what the model's tensors need, and a little scratch."""

from itertools import accumulate

from nnbake.ir import Graph

_SCRATCH_EACH_LAYER = 2048  # bytes, for each layer that has weights
_FEWEST_WEIGHTS = 17  # a smaller constant is a shape or an axis


def usual_ram(graph: Graph) -> int:
    """The graph must be as the file has it, before any layers are merged."""
    weighted = sum(
        any(t.constant and len(t.shape) > 1 and t.size >= _FEWEST_WEIGHTS for t in op.inputs) for op in graph.ops
    )
    return _layer_by_layer(graph) + _SCRATCH_EACH_LAYER * weighted


def _layer_by_layer(graph: Graph) -> int:
    """This is the peak if the layers run one at a time, and each tensor is whole from its writer to its last reader."""
    end = len(graph.ops)
    first, last = dict.fromkeys(graph.inputs, 0), dict.fromkeys(graph.inputs, 0)
    for position, op in enumerate(graph.ops):
        for tensor in op.inputs + op.outputs:
            if not tensor.constant and tensor.size:
                first.setdefault(tensor, 0 if tensor.variable else position)
                last[tensor] = end if tensor.variable or tensor in graph.outputs else position
    changes = [0] * (end + 2)
    for tensor, position in first.items():
        changes[position] += tensor.nbytes
        changes[last[tensor] + 1] -= tensor.nbytes
    return max(accumulate(changes))
