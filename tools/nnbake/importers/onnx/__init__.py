"""An ONNX model, float or QDQ, as a graph for a batch of one.

`walk` takes the nodes in order and hands each to its importer in `ops`. What passes between them is described in
`values`, which is also where channels come to be last. `tidy`, `integers` and `permutations` then rewrite the
whole graph.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.importers.onnx import ends, tidy
from nnbake.importers.onnx.integers import to_integers
from nnbake.importers.onnx.library import onnx
from nnbake.importers.onnx.node import Target
from nnbake.importers.onnx.permutations import fold_transposes
from nnbake.importers.onnx.reading import opset_of, read_onnx
from nnbake.importers.onnx.runtime import run_model
from nnbake.importers.onnx.scope import Refusal, Scope
from nnbake.importers.onnx.walk import Walk
from nnbake.ir import STATE_KEY, Graph
from nnbake.ir.ops.lstm import LSTM

__all__ = ["graph_of", "import_graph", "run_source"]


def import_graph(path: Path, channels_last: bool = False) -> Graph:
    """With `channels_last`, the inputs and outputs that have channels have them last. Raises BadInput."""
    return graph_of(read_onnx(path), channels_last)


def graph_of(model: onnx.ModelProto, channels_last: bool = False) -> Graph:
    graph = Graph([], [], [])
    target, scope = Target(graph), Scope(opset_of(model))
    moved = ends.channels_first_ends(model.graph) if channels_last else set()
    for entry in ends.fed_inputs(model.graph):
        scope.values[entry.name] = ends.add_input(target, entry, entry.name in moved)
    for entry, value in zip(model.graph.output, Walk(target, model.functions).graph(model.graph, scope), strict=True):
        if isinstance(value, Refusal):
            raise BadInput(f"its {value.node} cannot be imported: {value.reason}")
        ends.add_output(target, str(entry.name), value, entry.name in moved)
    with np.errstate(all="ignore"):
        tidy.simplify(graph)
        to_integers(graph, target.grids)
    tidy.drop_unread(graph)
    fold_transposes(graph)
    tidy.drop_needless_reshapes(graph)
    tidy.share_constants(graph)
    if any(op.kind == LSTM for op in graph.ops):
        graph.metadata[STATE_KEY] = b"reset"  # ONNX keeps nothing between runs, even for a single time step.
    return graph


def run_source(path: Path, inputs: Sequence[np.ndarray], channels_last: bool = False) -> list[np.ndarray]:
    """Return onnxruntime's outputs. The first axis of each array counts samples."""
    return run_model(read_onnx(path), inputs, channels_last)
