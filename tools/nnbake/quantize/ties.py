"""Which operators and tensors must be quantized alike.

The time steps of an unrolled recurrent layer share their weights. If they share their scales too, the compiler turns
them back into a loop. A resource variable must be read with the scale with which it was written.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Generic, TypeVar

from nnbake.ir import Graph, Op, Tensor
from nnbake.quantize.rules import has_weights, operands, reals

_FEWEST_STEPS = 3  # a layer that is used twice is more likely shared between branches, whose values may differ in size

_Member = TypeVar("_Member", bound=Hashable)


class Partition(Generic[_Member]):
    """Disjoint sets, each known by one of its members. Whatever was never joined is a set of its own."""

    def __init__(self) -> None:
        self._parents: dict[_Member, _Member] = {}

    def __getitem__(self, member: _Member) -> _Member:
        root = member
        while root in self._parents:
            root = self._parents[root]
        while member != root:
            self._parents[member], member = root, self._parents[member]
        return root

    def join(self, first: _Member, second: _Member) -> None:
        if self[first] != self[second]:
            self._parents[self[second]] = self[first]


@dataclass(frozen=True)
class Ties:
    ops: Partition[Op] = field(default_factory=Partition)  # each set gets one type
    tensors: Partition[Tensor] = field(default_factory=Partition)  # each set is calibrated as one tensor
    in_steps: set[Op] = field(default_factory=set)  # the operators of unrolled time steps


def tie(graph: Graph) -> Ties:
    """Each operator first gets its own copy of its constant operands, which may need another scale in each place."""
    ties = Ties()
    ops = [op for subgraph in (graph, *graph.subgraphs) for op in subgraph.ops]
    for op in ops:
        constants = {tensor: replace(tensor) for tensor in operands(op) if tensor.constant}
        op.inputs = [constants.get(tensor, tensor) for tensor in op.inputs]
    steps = list(_same_place_in_steps(graph.ops))
    ties.in_steps.update(op for pair in steps for op in pair)
    for first, second in (*steps, *_same_variable(ops)):
        ties.ops.join(first, second)
        for pair in zip(_values(first), _values(second), strict=True):
            ties.tensors.join(*pair)
    return ties


def _values(op: Op) -> list[Tensor]:
    return operands(op) + reals(op.outputs)


def _same_place_in_steps(ops: list[Op]) -> Iterator[tuple[Op, Op]]:
    """From two uses of the same weights, pair off the operators that follow them for as long as they are alike."""
    uses = defaultdict(list)
    for position, op in enumerate(ops):
        if has_weights(op):
            uses[op.inputs[1]].append(position)
    paired = set()
    for positions in uses.values():
        for first, second in pairwise(positions) if len(positions) >= _FEWEST_STEPS else ():
            while second < len(ops) and first not in paired and _outline(ops[first]) == _outline(ops[second]):
                paired.add(first)
                yield ops[first], ops[second]
                first, second = first + 1, second + 1


def _outline(op: Op) -> tuple[object, ...]:
    weights = op.inputs[1] if has_weights(op) else None
    return op.kind, op.attributes, weights, [(tensor.shape, tensor.dtype) for tensor in op.inputs + op.outputs]


def _same_variable(ops: list[Op]) -> Iterator[tuple[Op, Op]]:
    names = {op.outputs[0]: op.attributes for op in ops if op.kind == "VAR_HANDLE"}
    firsts: dict[object, Op] = {}
    for op in ops:
        if op.kind in ("READ_VARIABLE", "ASSIGN_VARIABLE") and _values(op):
            yield firsts.setdefault(names.get(op.inputs[0]), op), op
