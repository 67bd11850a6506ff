"""One module for each operator or family. Importing the package registers them all."""

import importlib
import pkgutil
from collections import Counter
from collections.abc import Hashable

from nnbake.ir import Graph, Op
from nnbake.ir.ops.lstm import LSTM
from nnbake.kernels import Join, Kernel, View
from nnbake.ops.lstm import lower_lstm
from nnbake.ops.registry import LOWERINGS

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")


def lower(graph: Graph) -> list[Kernel | View | Join]:
    items: list[Kernel | View | Join] = []
    repeats = Counter(map(_likeness, graph.ops))
    for op in graph.ops:
        lowered = lower_lstm(op, graph) if op.kind == LSTM else LOWERINGS[op.kind](op)
        for number, kernel in enumerate(item for item in lowered if isinstance(item, Kernel)):
            kernel.label, kernel.layers = kernel.label or op.kind, op.layers
            kernel.sharers = repeats[_likeness(op)]
            if op.macs:
                kernel.macs = 0 if number else op.macs
        items += lowered
    return items


def _likeness(op: Op) -> Hashable:
    """Equal for the same operator in different unrolled steps, which then share their code and weights."""
    return op.kind, *(tensor if tensor.constant and tensor.size > 16 else tensor.shape for tensor in op.inputs)
