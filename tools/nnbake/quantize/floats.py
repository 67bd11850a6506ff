"""The float model on the calibration data: what the converter is given, and what the result is compared with."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.quantize.converter import Job
from nnbake.quantize.framework import keras, tf
from nnbake.quantize.gru import Gru
from nnbake.quantize.lstm import Lstm
from nnbake.quantize.recurrence import Recurrence
from nnbake.quantize.replay import Replay

BATCH = 32  # the first batch also serves the comparison layer by layer


@dataclass(frozen=True)
class Layer:
    name: str
    kind: str
    sources: list[int]  # the layers that it reads
    values: np.ndarray  # on the first batch


@dataclass(frozen=True)
class FloatRun:
    inputs: list[np.ndarray]
    outputs: list[np.ndarray]
    layers: list[Layer]
    recurrences: list[Recurrence]
    hidden: list[np.ndarray]  # what each of them gave
    unrolled: dict[str, str]


@dataclass(frozen=True)
class Trace:
    """The model with its recurrences cut out: their inputs are further outputs, and their results further inputs."""

    job: Job
    output_layers: list[int | None]  # the layer that gives each of the job's outputs


def run_float(model: Any, inputs: list[np.ndarray]) -> FloatRun:
    recurrences: list[Recurrence] = []
    hidden: list[list[np.ndarray]] = []
    outputs: list[list[np.ndarray]] = []

    def recur(layer: Any, x: Any) -> Any:
        number = len(hidden[-1])
        if number == len(recurrences):
            recurrences.append(Lstm(layer) if isinstance(layer, keras.layers.LSTM) else Gru(layer))
        values = recurrences[number].run(x.numpy())
        last_only = isinstance(layer, keras.layers.GRU) and not layer.return_sequences
        hidden[-1].append(values[:, -1:] if last_only else values)
        return tf.constant(hidden[-1][-1])

    for start in range(0, len(inputs[0]), BATCH):
        hidden.append([])
        replay = Replay(recur)
        outputs.append([np.asarray(y) for y in replay.run(model, [tf.constant(x[start:][:BATCH]) for x in inputs])])
        _check_finite(replay)
        if start == 0:
            layers = _layers(replay)
    return FloatRun(inputs, _joined(outputs), layers, recurrences, _joined(hidden), replay.unrolled)


def trace(model: Any, run: FloatRun) -> Trace:
    pairs = zip(run.recurrences, run.hidden, strict=True)
    calibration = run.inputs + [recurrence.hidden.marked_in(values) for recurrence, values in pairs]
    output_layers: list[int | None] = []

    def cut_open(*values: Any) -> list[Any]:
        results, cuts = list(values[len(run.inputs) :]), []

        def recur(layer: Any, x: Any) -> Any:
            cuts.append(x)
            return results.pop(0)

        replay = Replay(recur)
        with keras.StatelessScope(frozen):
            outputs = replay.run(model, list(values[: len(run.inputs)])) + cuts
        producers = _producers(replay)
        output_layers.extend(producers.get(id(output)) for output in outputs)
        return outputs

    frozen = [(variable, variable.numpy()) for variable in model.variables]
    specs = [tf.TensorSpec((1, *samples.shape[1:])) for samples in calibration]
    function = tf.function(cut_open, autograph=False).get_concrete_function(*specs)
    names = [[tensor.name for tensor in end] for end in (function.inputs[: len(specs)], function.outputs)]
    captured = {inner.name: outer.numpy() for outer, inner in function.graph.captures}  # as Normalization's mean
    graph = function.graph.as_graph_def().SerializeToString()
    return Trace(Job(graph, names[0], names[1], captured, calibration), output_layers)


def in_float32(model: Any) -> Any:
    """The model or, if it was trained in mixed precision, a copy that computes in float32."""
    if all(layer.compute_dtype == "float32" for layer in model._flatten_layers()):
        return model
    copy = copy_of(model)
    for layer in copy._flatten_layers():
        layer.dtype_policy = "float32"
    return copy


def copy_of(model: Any) -> Any:
    copy = keras.models.clone_model(model)
    copy.set_weights(model.get_weights())
    for layer in copy._flatten_layers():
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()  # it computes with tensors that it derives from its weights
    return copy


def _producers(replay: Replay) -> dict[int, int]:
    """Map each value to the first layer that produces it: dropout and the like only pass it on."""
    return {id(visit.output): number for number, visit in reversed(list(enumerate(replay.visits)))}


def _layers(replay: Replay) -> list[Layer]:
    producers = _producers(replay)
    return [
        Layer(
            visit.name,
            visit.kind,
            [producers[id(x)] for x in visit.inputs if id(x) in producers],
            np.asarray(visit.output),
        )
        for visit in replay.visits
    ]


def _check_finite(replay: Replay) -> None:
    for visit in replay.visits:
        if not np.isfinite(visit.output).all():
            raise BadInput(f"layer {visit.name} gives NaN or infinity on the calibration data; did training diverge?")


def _joined(batches: list[list[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(parts) for parts in zip(*batches, strict=True)]
