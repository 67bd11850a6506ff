"""Which layers a set of inputs exercised.

Equal bytes prove little about a layer whose result never changed, or only jumped between the limits of its type: most
wrong code would give them too. A layer is exercised once one of its elements has taken two values, of which at least
one lies between those limits.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from nnbake.common.litert import Run
from nnbake.ir import Graph, Op, Tensor
from nnbake.reference.filters import filters_of
from nnbake.reference.interpreter import run_reference

_FIRST_BATCH = 8  # runs, which are enough for most data
_BATCH_BYTES = 1 << 26  # of layers' results to fetch at a time


class Grade(IntEnum):
    CONSTANT = 0
    SATURATED = 1
    EXERCISED = 2


@dataclass(frozen=True)
class Unexercised:
    layer: int  # its position in the model file
    kind: str  # as "CONV_2D"
    reason: str  # "constant" or "saturated"
    is_output: bool


@dataclass(frozen=True)
class _Seen:
    """The values that each element of a tensor has taken."""

    first: np.ndarray
    changed: np.ndarray
    unsaturated: np.ndarray

    @staticmethod
    def of(values: np.ndarray) -> "_Seen":
        return _Seen(values, np.zeros(values.shape, bool), _unsaturated(values))

    def after(self, values: np.ndarray) -> "_Seen":
        return _Seen(self.first, self.changed | (values != self.first), self.unsaturated | _unsaturated(values))

    @property
    def grade(self) -> Grade:
        if (self.changed & self.unsaturated).any():
            return Grade.EXERCISED
        return Grade.SATURATED if self.changed.any() else Grade.CONSTANT


class Coverage:
    """The layers that the runs so far have left unexercised."""

    def __init__(self, graph: Graph) -> None:
        self._outputs = graph.outputs
        self.left = _movable_results(graph)  # each tensor, in the order of the layers, with the layer that writes it
        self._seen: dict[Tensor, _Seen] = {}

    @property
    def tensors(self) -> list[int]:
        """The tensors to ask `run_reference` for."""
        return [index_of(tensor) for tensor in self.left]

    def add(self, runs: Iterable[Run]) -> None:
        for run in runs:
            for tensor in list(self.left):
                self._seen[tensor] = self._after(tensor, [run])
                if self._seen[tensor].grade == Grade.EXERCISED:
                    del self.left[tensor]

    def gains_from(self, runs: Sequence[Run]) -> bool:
        """Whether adding these runs would raise any layer's grade."""
        return any(self._after(tensor, runs).grade > self._seen[tensor].grade for tensor in self.left)

    def unexercised(self) -> list[Unexercised]:
        """A layer with several results counts as exercised if any of them is, unless another is a model's output."""
        found = {}
        for tensor, op in self.left.items():
            if tensor in self._outputs or all(result in self.left for result in op.outputs):
                is_output = any(result in self._outputs and result in self.left for result in op.outputs)
                found[op] = Unexercised(op.layers[0], op.kind, self._seen[tensor].grade.name.lower(), is_output)
        return list(found.values())

    def _after(self, tensor: Tensor, runs: Iterable[Run]) -> _Seen:
        seen = self._seen.get(tensor)
        for run in runs:
            values = run.tensors[index_of(tensor)]
            seen = seen.after(values) if seen else _Seen.of(values)
        assert seen
        return seen


def unexercised_by(
    model: bytes, coverage: Coverage, inputs: Sequence[Sequence[np.ndarray]], *, stateful: bool, clears_state: bool
) -> list[Unexercised]:
    """Add a user's samples to the coverage, and return what is left. Only as many are run as it takes to know."""
    done = 0
    while coverage.left and done < len(inputs):
        batch = max(done, _FIRST_BATCH)
        if not stateful:
            batch = min(batch, 1 + _BATCH_BYTES // sum(tensor.nbytes for tensor in coverage.left))
        start = 0 if stateful else done  # State has to build up again from the first sample.
        runs = run_reference(model, inputs[start : done + batch], reset=clears_state, tensors=coverage.tensors)
        coverage.add(runs[done - start :])
        done += batch
    return coverage.unexercised()


def index_of(tensor: Tensor) -> int:
    assert tensor.index is not None
    return tensor.index


def _unsaturated(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "iu":
        return np.ones(values.shape, bool)
    bounds = np.iinfo(values.dtype)
    return (values > bounds.min) & (values < bounds.max)


def _movable_results(graph: Graph) -> dict[Tensor, Op]:
    """The results that matter to an output or to the state, without those that are constant by construction."""
    needed = set(graph.outputs)
    for op in reversed(graph.ops):
        if op.kind == "ASSIGN_VARIABLE" or needed.intersection(op.outputs):
            needed.update(op.inputs)

    movable = set(graph.inputs)
    results: dict[Tensor, Op] = {}
    for op in graph.ops:
        if op.kind == "READ_VARIABLE":  # It only repeats the result of a layer in an earlier run.
            movable.update(op.outputs)
        elif movable.intersection(op.inputs) and not _ignores_its_input(op):
            movable.update(op.outputs)
            results |= {tensor: op for tensor in op.outputs if tensor in needed and tensor.size}
    return results


def _ignores_its_input(op: Op) -> bool:
    """Weights or a factor may be all zero, as an unrolled LSTM's first state is. A softmax of one class is 1."""
    if (layer := filters_of(op)) and layer.gives_its_sums:
        return not layer.weights.any()
    if op.kind == "SOFTMAX":
        return op.inputs[0].shape[-1:] == (1,)
    return op.kind == "MUL" and any(t.constant and (t.values == t.zero_point).all() for t in op.inputs)
