"""Turning operators into neutral problems. There is one module for each family, and importing it registers it."""

import importlib
import pkgutil
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

from nnbake.compiler.lowering.recurrent import share_activation_table
from nnbake.compiler.lowering.registry import lower_op
from nnbake.ir import Graph, Op
from nnbake.ir.problems import Join, Lookup, Lowered, MatrixVector, Problem, View

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

_LARGEST_SETTING = 16  # elements: a constant this small is a shape or an axis, and not weights


def lower(graph: Graph) -> Lowered:
    items: list[Problem | View | Join] = []
    repeats = Counter(map(_likeness, graph.ops))
    earlier: dict[Hashable, Problem] = {}
    for op in graph.ops:
        macs = op.macs
        for item in _lower_step(op, earlier):
            if isinstance(item, Problem):
                label, sharers = item.label or op.kind, repeats[_likeness(op)]
                item = replace(item, label=label, layers=op.layers, macs=macs, sharers=sharers)
                macs = 0  # an operator that becomes several problems has its count put down to the first
            items.append(item)
    return share_activation_table(items)


def _lower_step(op: Op, earlier: dict[Hashable, Problem]) -> Lowered:
    """A matrix or a table is worked out once for all unrolled steps. Their kernels then share its proofs too."""
    computation, ends = op.computation, op.inputs[:1] + op.outputs
    if computation in earlier:
        return [replace(earlier[computation], source=ends[0], output=ends[1])]
    lowered = lower_op(op)
    match lowered:
        case [MatrixVector() | Lookup() as problem] if [problem.source, problem.output] == ends:
            earlier[computation] = problem
    return lowered


def _likeness(op: Op) -> Hashable:
    """The result is equal for one operator in different unrolled steps, which then share their code and weights."""
    return op.kind, *(t if t.constant and t.size > _LARGEST_SETTING else t.shape for t in op.inputs)
