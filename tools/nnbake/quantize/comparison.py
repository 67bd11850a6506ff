"""The figures of the report: the quantized model against the float one, layer by layer and at its outputs."""

from collections.abc import Mapping

import numpy as np

from nnbake.data.scores import predictions
from nnbake.data.shapes import sample_shape
from nnbake.data.values import to_real
from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.reshapes import RESHAPES
from nnbake.quantize.error import relative_error
from nnbake.quantize.mending import Attempt
from nnbake.quantize.report import LayerError, OutputError, Weights
from nnbake.quantize.rules import PRECISIONS, has_weights, operands, reals
from nnbake.quantize.running import values_of
from nnbake.reference import run_reference
from nnbake.tflite import Model

_FEWEST_SAMPLES, _MOST_SAMPLES = 8, 32
_AFFORDABLE_MACS = 100_000_000  # in all those samples together, as the reference kernels are slow
_SETTING_UP_MACS = 10_000  # take as long as preparing one operator, which is done anew for each sample
_STEPS = "unrolled steps"


def layer_name(tensor: Tensor) -> str:
    """TensorFlow's converter lists in a name all the operations that went into the tensor, the last one first."""
    return tensor.name.partition(";")[0]


def compare_layers(attempt: Attempt, model: Model, kinds: Mapping[str, str]) -> list[LayerError]:
    """Return a row for each layer that was not folded into another. This runs the file itself, as `validate` does."""
    graph, result = attempt.calibration.graph, attempt.result
    shown = _shown_tensors(attempt, kinds)
    macs = sum(OPERATORS[op.kind].macs(op) + _SETTING_UP_MACS for op in graph.ops)
    count = np.clip(_AFFORDABLE_MACS // max(macs, 1), _FEWEST_SAMPLES, _MOST_SAMPLES)
    feed = attempt.judge.feed.only(attempt.judge.subsets[-1]).first(count)
    numbers = {tensor: number for number, tensor in enumerate(result.graph.tensors())}
    stored = feed.stored_for(model.graph)
    wanted = [numbers[result.tensors[tensor]] for tensor in shown]
    runs = run_reference(model.data, zip(*stored, strict=True), reset=not feed.stateful, tensors=wanted)
    measured = {}
    for tensor, number, floats in zip(shown, wanted, values_of(graph, feed, list(shown)), strict=True):
        actual = to_real(np.array([run.tensors[number] for run in runs]), result.tensors[tensor])
        needed = attempt.calibration.needed_range(tensor)  # Clipping what no later layer tells apart is no error.
        measured[tensor] = relative_error(actual.clip(*needed), floats.clip(*needed))

    rows, writers = [], graph.producers()
    errors: dict[Tensor, float] = {}
    hidden_types: dict[Tensor, str] = {}  # the widest type among the operators since the last row
    for tensor in reals([*graph.inputs, *writers]):
        sources = operands(writers[tensor]) if tensor in writers else []
        inherited = max((errors.get(source, 0.0) for source in sources), default=0.0)
        errors[tensor] = measured.get(tensor, inherited)
        types = [result.tensors[tensor].dtype, *(hidden_types[x] for x in sources if x in hidden_types)]
        dtype = max(types, key=PRECISIONS.index)
        if tensor in shown:
            error = errors[tensor]
            rows.append(
                LayerError(layer_name(tensor), shown[tensor], sample_shape(tensor), dtype, error, error - inherited)
            )
        else:
            hidden_types[tensor] = dtype
    return rows


def _shown_tensors(attempt: Attempt, kinds: Mapping[str, str]) -> dict[Tensor, str]:
    """Return the tensors that end the user's layers, each with its layer's kind. Unrolled steps make one layer."""
    graph, in_steps = attempt.calibration.graph, attempt.calibration.ties.in_steps
    stepped = {tensor for op in in_steps for tensor in op.outputs}
    ends: dict[str, tuple[Tensor, str]] = {}
    for op in (op for op in graph.ops if op not in in_steps):
        from_steps = stepped.intersection(op.inputs)
        if len(from_steps) == 1 and not kinds and not _ends_its_layer(op, *from_steps):
            last = from_steps.pop()  # The next layer must not be blamed for what the steps lose.
            ends[last.name] = last, _STEPS
        if op.kind in RESHAPES and op.outputs[0] not in graph.outputs:
            source = op.inputs[0]
            if source in graph.inputs or (source.name in ends and source.name != op.outputs[0].name):
                continue  # Its row would repeat the one before.
        for tensor in reals(op.outputs):
            computes = not OPERATORS[op.kind].move or tensor in graph.outputs
            kind = _STEPS if from_steps else op.kind if computes else None
            if kind := kinds.get(tensor.name) if kinds else kind:
                ends[tensor.name] = tensor, kind
    return dict.fromkeys(reals(graph.inputs), "Input") | dict(ends.values())


def _ends_its_layer(op: Op, part: Tensor) -> bool:
    """The importers name a layer's parts after its result, as in "gru/hidden". Saving state has no result."""
    return all(part.name.startswith(f"{result.name}/") for result in op.outputs)


def compare_outputs(attempt: Attempt, floats: list[np.ndarray], labels: np.ndarray | None) -> list[OutputError]:
    """Outliers are left out, as they would swamp the figures."""
    rows, counted = [], attempt.judge.subsets[-1]
    for position, tensor in enumerate(attempt.result.graph.outputs):
        actual, expected = (each[position][counted].reshape(-1, tensor.size) for each in (attempt.outputs, floats))
        truth = labels[counted] if labels is not None and position == 0 else None
        is_vector = len(sample_shape(tensor)) == 1
        is_scores = is_vector and (tensor.size > 1 or 0 <= expected.min() <= expected.max() <= 1)
        difference = np.abs(actual - expected)
        rows.append(
            OutputError(
                tensor.name,
                len(actual),
                relative_error(actual, expected),
                float(difference.mean()),
                float(difference.max()),
                agreement=_share_right(actual, predictions(expected) if is_scores else None),
                accuracy=_share_right(actual, truth),
                float_accuracy=_share_right(expected, truth),
            )
        )
    return rows


def weights_of(graph: Graph) -> list[Weights]:
    """A scaling that became a convolution has one weight a channel, and is no layer with weights to the user."""
    inputs = (x for op in graph.ops if has_weights(op) for x in op.inputs[1:] if x.shape[:3] != (1, 1, 1))
    tensors = dict.fromkeys(x for x in inputs if x.dtype == "int8" and x.constant)
    return [Weights(tensor.name, tensor.size, len(np.unique(tensor.values))) for tensor in tensors]


def _share_right(scores: np.ndarray, labels: np.ndarray | None) -> float | None:
    if labels is None or labels.max() < 0:
        return None
    return float(np.mean((predictions(scores) == labels)[labels >= 0]))
