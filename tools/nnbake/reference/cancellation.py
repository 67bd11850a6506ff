"""Finding the float tensors that hold nothing but rounding errors, such as the mean of values that are centred."""

from collections.abc import Mapping

from nnbake.ir import Graph, Tensor

_SUMS = ("MEAN", "SUM", "AVERAGE_POOL_2D")
_NOISE = 1e-5  # of the terms' magnitude; float32 has about seven digits


def cancelled_tensors(graph: Graph, peaks: Mapping[int, float]) -> dict[int, float]:
    """Return each such tensor's index, with the magnitude of the terms whose rounding it holds.

    `peaks` has the largest magnitude of some tensors. Any other is taken to be as large as what it is made from.
    """
    sizes: dict[Tensor, float] = {}
    terms_of: dict[Tensor, float] = {}
    for op in graph.ops:
        largest_input = max((sizes.get(tensor, 0) for tensor in op.inputs), default=0)
        inherited = max((terms_of.get(tensor, 0) for tensor in op.inputs), default=0)
        terms = max(inherited, largest_input) if op.kind in _SUMS else inherited
        for tensor in op.outputs:
            sizes[tensor] = largest_input if tensor.index is None else peaks.get(tensor.index, largest_input)
            if sizes[tensor] < _NOISE * terms:
                terms_of[tensor] = terms
    return {tensor.index: terms for tensor, terms in terms_of.items() if tensor.index is not None}
