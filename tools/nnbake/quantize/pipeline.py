"""The steps from a float model and its samples to a checked .tflite."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

from nnbake.common.errors import BadInput
from nnbake.common.progress import waiting
from nnbake.compiler.lowering import lower
from nnbake.compiler.passes import simplified
from nnbake.compiler.support import check_support
from nnbake.data.meaning import check_in_range
from nnbake.data.samples import Samples
from nnbake.data.scores import class_names
from nnbake.ir import Graph, Tensor, limits
from nnbake.ir.labels import LABELS_KEY
from nnbake.ir.ops import OPERATORS
from nnbake.quantize import comparison, verdict
from nnbake.quantize.equalizing import equalize
from nnbake.quantize.folding import folded
from nnbake.quantize.mending import POOR, RUINED, Attempt, first_attempt, widened
from nnbake.quantize.outliers import find_outliers
from nnbake.quantize.precision import uniform_plan
from nnbake.quantize.report import Quantized, Report
from nnbake.quantize.rewriting import Ends
from nnbake.quantize.running import Feed, values_of
from nnbake.quantize.samples import chosen
from nnbake.quantize.sources import Source
from nnbake.quantize.ties import tie
from nnbake.quantize.tuning import Tuning
from nnbake.tflite import Model, read_model, write_model


@dataclass(frozen=True)
class Request:
    ends: Ends
    activations: str
    tuning: Tuning | None
    metadata: Mapping[str, bytes]
    strict: bool


def run_pipeline(source: Source, samples: Samples, request: Request) -> Quantized:
    shapes = [array.shape[1:] for array in samples.inputs]
    graph = original = _prepared(source.graph(shapes))
    notes = list(source.notes)
    try:
        _check_labels(samples, graph.outputs[0].size)
    except BadInput as misfit:  # calibration needs no labels, and tuning can do without
        notes.append(f"the labels are not used: {misfit}")
        samples = Samples(samples.inputs)
    drawn = chosen(samples, source.stateful)
    feed = Feed(drawn.inputs, source.stateful)
    if request.ends.inner_input:
        for array in feed.inputs:
            check_in_range(array, Tensor("input", (), "int8", request.ends.inner_input), "the data")
    if request.tuning:
        from nnbake.quantize.finetune import fine_tune

        tuned = fine_tune(source.model, samples.inputs, samples.labels, request.tuning)
        graph = _prepared(replace(source, model=tuned).graph(shapes))

    with waiting("Quantizing"):
        attempt = _best_attempt(graph, feed, request, notes)
        integer = attempt.result.graph
        model = _checked(replace(integer, metadata=_metadata(integer, samples) | dict(request.metadata)))
        expected = values_of(original, feed, original.outputs) if request.tuning else attempt.calibration.outputs
        layers = comparison.compare_layers(attempt, model, source.kinds)
        outputs = comparison.compare_outputs(attempt, expected, drawn.labels)
    if request.tuning and (change := max(output.error for output in outputs)) > RUINED:
        advice = "check it on held-out data, and try more bits or epochs"
        notes.append(f"with these weights the outputs are {change:.0%} off the original model's; {advice}")
    weights = comparison.weights_of(integer)
    return Quantized(model.data, Report(len(feed), source.stateful, layers, outputs, weights, notes))


def _prepared(graph: Graph) -> Graph:
    if unknown := [op for op in graph.ops if op.kind not in OPERATORS]:
        check_support(Graph(unknown, [], []))
    graph = folded(graph)
    if any(tensor.quantization and not tensor.constant for tensor in graph.tensors() if tensor.size):
        raise BadInput("the model is quantized already, wholly or in part; the other commands take it as it is")
    return graph


def _best_attempt(graph: Graph, feed: Feed, request: Request, notes: list[str]) -> Attempt:
    """Add to the notes whatever was done that the user did not ask for."""
    outliers = find_outliers(feed.inputs if not request.ends.fixed_input else [], len(feed))
    if not request.tuning:  # Tuned weights lie on a grid.
        equalize(graph, feed, ~(outliers.found & outliers.rare))
    attempt, left_out = first_attempt(
        graph,
        tie(graph),
        feed,
        request.activations,
        request.ends,
        outliers,
        normalises=request.strict,
        tuned=bool(request.tuning),
    )
    asked = uniform_plan(attempt.calibration, request.activations)
    plain = attempt if attempt.plan == asked else attempt.with_plan(asked)
    if request.strict:
        verdict.check_float_model(plain.calibration, outliers)
        attempt = widened(attempt) if attempt.error > POOR else attempt
        verdict.check_result(attempt, outliers)
    notes += verdict.notes(plain, attempt, outliers, left_out)
    return attempt


def _check_labels(samples: Samples, scores: int) -> None:
    if samples.unused_labels:
        raise BadInput(f"they name {samples.unused_labels} classes and the model scores {max(scores, 2)}; see --labels")
    if samples.labels is not None:
        class_names(samples, scores)


def _metadata(graph: Graph, samples: Samples) -> dict[str, bytes]:
    """Other tools' entries describe the float file, and are dropped."""
    metadata = {key: value for key, value in graph.metadata.items() if key.startswith("nnbake.")}
    if samples.classes != tuple(map(str, range(len(samples.classes)))):  # numbers are no names
        metadata.setdefault(LABELS_KEY, json.dumps({graph.outputs[0].name: samples.classes}).encode())
    return metadata


def _checked(graph: Graph) -> Model:
    """Return the file, once the compiler has taken every operator of it."""
    try:
        limits.within(len(graph.ops), limits.OPERATORS, "operators")
        model = read_model(write_model(graph))
        lower(simplified(model.graph))
    except BadInput as refusal:
        raise BadInput(f"once quantized, {refusal}") from None
    return model
