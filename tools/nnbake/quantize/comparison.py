"""Measuring the int8 model against the float one, in LiteRT."""

from collections import defaultdict

import numpy as np

from nnbake.common.errors import CheckFailed
from nnbake.data.scores import predictions
from nnbake.data.values import real_range, to_real, to_stored
from nnbake.ir import Graph, Tensor
from nnbake.quantize.floats import BATCH, FloatRun
from nnbake.quantize.replay import visits_named_in
from nnbake.quantize.report import LayerError, OutputError, Weights
from nnbake.reference import Run, run_reference
from nnbake.tflite import Model

WEIGHTED = ("FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "UNIDIRECTIONAL_SEQUENCE_LSTM")
COMPARED_SAMPLES = 200
_SATURATING_STEP = 4  # one such step of a logit takes a probability from 0.5 to 0.98


def compare_layers(model: Model, run: FloatRun, stateful: bool) -> list[LayerError]:
    """A row for each layer whose result is a tensor of the file; the others were fused into a later one."""
    candidates = _results_by_layer(model.graph, run)
    wanted = {tensor.index or 0 for tensors in candidates.values() for tensor in tensors}
    runs = _run(model, run, BATCH, stateful, wanted)
    rows = []
    errors: list[float] = []
    for number, layer in enumerate(run.layers):
        inherited = max((errors[source] for source in layer.sources), default=0.0)
        measured = [
            _relative_error(_stacked([each.tensors[tensor.index or 0] for each in runs], tensor), layer.values)
            for tensor in candidates[number]
        ]
        errors.append(min(measured, default=inherited))
        if measured:
            rows.append(LayerError(layer.name, layer.kind, layer.values.shape[1:], errors[-1], errors[-1] - inherited))
    return rows


def compare_outputs(
    model: Model, run: FloatRun, labels: np.ndarray | None, stateful: bool, strict: bool
) -> list[OutputError]:
    runs = _run(model, run, COMPARED_SAMPLES, stateful, set())
    rows = []
    for position, (tensor, floats) in enumerate(zip(model.graph.outputs, run.outputs, strict=True)):
        expected = floats[: len(runs)].reshape(len(runs), -1)
        actual = _stacked([each.outputs[position] for each in runs], tensor)
        if strict:
            _check_alive(tensor, model.graph, actual, expected)
        truth = labels[: len(runs)] if labels is not None and position == 0 else None
        is_scores = floats.ndim == 2 and (floats.shape[1] > 1 or 0 <= floats.min() <= floats.max() <= 1)
        difference = np.abs(actual - expected)
        rows.append(
            OutputError(
                tensor.name,
                len(runs),
                _relative_error(actual, expected),
                float(difference.mean()),
                float(difference.max()),
                agreement=_share_right(actual, predictions(expected) if is_scores else None),
                accuracy=_share_right(actual, truth),
                float_accuracy=_share_right(expected, truth),
            )
        )
    return rows


def weights_of(graph: Graph) -> list[Weights]:
    inputs = (x for op in graph.ops if op.kind in WEIGHTED for x in op.inputs[1:])
    tensors = dict.fromkeys(x for x in inputs if x.dtype == "int8" and x.data is not None)
    return [Weights(tensor.name, tensor.size, len(np.unique(tensor.values))) for tensor in tensors]


def _share_right(scores: np.ndarray, labels: np.ndarray | None) -> float | None:
    if labels is None or labels.max() < 0:
        return None
    return float(np.mean((predictions(scores) == labels)[labels >= 0]))


def _run(model: Model, run: FloatRun, count: int, stateful: bool, tensors: set[int]) -> list[Run]:
    stored = [to_stored(x[:count], tensor) for x, tensor in zip(run.inputs, model.graph.inputs, strict=True)]
    return run_reference(model.data, zip(*stored, strict=True), reset=not stateful, tensors=tensors)


def _results_by_layer(graph: Graph, run: FloatRun) -> defaultdict[int, list[Tensor]]:
    """A tensor is the result of the last layer that it is named after, unless only that layer's operators read it."""
    readers = graph.consumers()
    results = defaultdict(list)
    for tensor in (*graph.inputs, *graph.producers()):
        layers = [n for n in visits_named_in(tensor.name) if run.layers[n].values[0].size == tensor.size]
        if layers and tensor.dtype == "int8":
            onward = [visits_named_in(later.name) for op in readers[tensor] for later in op.outputs]
            if tensor in graph.outputs or any(max(layers) not in visits for visits in onward):
                results[max(layers)].append(tensor)
    return results


def _stacked(arrays: list[np.ndarray], tensor: Tensor) -> np.ndarray:
    return to_real(np.stack(arrays), tensor).reshape(len(arrays), -1)


def _relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    """The RMS of the difference, as a share of the RMS of the float values."""
    return float(np.linalg.norm(actual.ravel() - expected.ravel()) / (np.linalg.norm(expected) or 1))


def _check_alive(tensor: Tensor, graph: Graph, actual: np.ndarray, expected: np.ndarray) -> None:
    """Refuse an output that says nothing about the input, or has lost all shades."""
    advice = "Check that the model is trained, and that the data is scaled as it was in training."
    if (actual == actual[0]).all():
        raise CheckFailed(
            f"output {tensor.name} is constant over {len(actual)} samples "
            f"(in float it moves by {np.ptp(expected, axis=0).max():.2g}). {advice}"
        )
    writers = graph.producers()
    op = writers.get(tensor)
    while op and op.kind in ("QUANTIZE", "DEQUANTIZE", "RESHAPE"):
        op = writers.get(op.inputs[0])
    if op and op.kind in ("SOFTMAX", "LOGISTIC", "TANH") and op.inputs[0].scale > _SATURATING_STEP:
        low, high = real_range(op.inputs[0])
        raise CheckFailed(
            f"output {tensor.name} is saturated: its {op.kind} is given {low:.0f} to {high:.0f}. {advice}"
        )
