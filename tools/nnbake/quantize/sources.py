"""The float model that is to be quantized, whatever it came as."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nnbake import importers
from nnbake.common.errors import BadInput
from nnbake.compiler.state import clears_state
from nnbake.data.shapes import Shape, sample_shape
from nnbake.importers import keras
from nnbake.ir import Graph
from nnbake.tflite import read_model, write_model


@dataclass(frozen=True)
class Source:
    model: Any  # a Graph, or a Keras model or its path: that may leave lengths open, so it waits for the data
    input_names: list[str]
    input_shapes: list[Shape]  # of one sample
    scores: int  # the length of the first output's last axis
    stateful: bool  # its state lasts from one sample to the next
    kinds: Mapping[str, str] = field(default_factory=dict)  # the class of each Keras layer, by its name
    metadata: Mapping[str, bytes] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def graph(self, shapes: Sequence[tuple[int, ...]]) -> Graph:
        """Return the float graph for samples of these shapes."""
        if isinstance(self.model, Graph):
            return self.model
        return read_model(write_model(keras.import_graph(self.model, shapes))).graph


def open_source(model: Any, channels_last: bool, to_tune: bool) -> Source:
    model = Path(model) if isinstance(model, str) else model
    if not isinstance(model, Path | Graph) or (
        isinstance(model, Path) and importers.format_of_file(model) is importers.Format.KERAS
    ):
        keras.start()
        return _keras_source(keras.load_keras(model) if to_tune and isinstance(model, Path) else model)
    if to_tune:
        raise BadInput("--bits and --clusters train the model further, so they need it as a .keras or .h5 file")
    loaded = importers.load_model(model, channels_last) if isinstance(model, Path) else read_model(write_model(model))
    return replace(_graph_source(loaded.graph), notes=loaded.notes)


def _keras_source(model: Any) -> Source:
    outline = keras.outline(model)
    *_, scores = 1, *outline.output_shapes[0]
    return Source(model, outline.input_names, outline.input_shapes, scores or 1, outline.stateful, outline.kinds)


def _graph_source(graph: Graph) -> Source:
    has_state = any(tensor.variable or tensor.dtype == "resource" for tensor in graph.tensors())
    *_, scores = 1, *graph.outputs[0].shape
    return Source(
        graph,
        input_names=[tensor.name for tensor in graph.inputs],
        input_shapes=[sample_shape(tensor) for tensor in graph.inputs],
        scores=scores,
        stateful=has_state and not clears_state(graph, "auto"),
        metadata=graph.metadata,
    )
