"""The steps from a Keras model in memory to a checked .tflite."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nnbake.common.errors import BadInput
from nnbake.common.progress import waiting
from nnbake.data.meaning import check_in_range
from nnbake.data.samples import Samples
from nnbake.data.scores import class_names
from nnbake.data.values import real_range
from nnbake.ir import STATE_KEY, Graph, Quantization, Tensor
from nnbake.ir.labels import labels_metadata
from nnbake.quantize import calibration, comparison, converter
from nnbake.quantize.assemble import assemble, int8_equivalent
from nnbake.quantize.finetune import fine_tune
from nnbake.quantize.floats import FloatRun, Trace, in_float32, run_float, trace
from nnbake.quantize.replay import visits_named_in
from nnbake.quantize.report import Quantized, Report
from nnbake.quantize.tensors import Range
from nnbake.quantize.tuning import Tuning
from nnbake.tflite import read_model, write_model


def run_pipeline(
    model: Any,
    samples: Samples,
    io: str,
    fixed_input: Quantization | None,
    metadata: Mapping[str, bytes],
    tuning: Tuning | None,
    strict: bool,
) -> Quantized:
    model = in_float32(model)
    stateful = bool(calibration.stateful_layers(model))
    chosen = calibration.chosen(samples, stateful)
    with waiting("Running the float model"):
        original = run = run_float(model, chosen.inputs)
    notes = [f"{name} {why}, so it is unrolled: larger, slower and less exact" for name, why in run.unrolled.items()]
    try:
        _check_labels(samples, run.outputs[0][0].size)
    except BadInput as misfit:  # calibration needs no labels, and tuning can do without
        notes.append(f"the labels are not used: {misfit}")
        samples, chosen = Samples(samples.inputs), Samples(chosen.inputs)
    if tuning:
        model = fine_tune(model, samples.inputs, samples.labels, tuning)
    with waiting("Quantizing"):
        run = run_float(model, chosen.inputs) if tuning else run
        traced = trace(model, run)
        graph = _convert(run, traced, io, fixed_input)
        layers = comparison.compare_layers(read_model(write_model(graph)), run, stateful)
        _name_after_layers(graph, original, traced)
        if run.recurrences:
            graph.metadata[STATE_KEY] = b"keep" if stateful else b"reset"
        if samples.classes != tuple(map(str, range(len(samples.classes)))):  # numbers are no names
            graph.metadata |= labels_metadata({graph.outputs[0].name: samples.classes})
        final = read_model(write_model(replace(graph, metadata=graph.metadata | dict(metadata))))
        outputs = comparison.compare_outputs(final, original, chosen.labels, stateful, strict)
    return Quantized(final.data, Report(len(chosen), stateful, layers, outputs, comparison.weights_of(graph), notes))


def _check_labels(samples: Samples, scores: int) -> None:
    if samples.unused_labels:
        raise BadInput(f"they name {samples.unused_labels} classes and the model scores {max(scores, 2)}; see --labels")
    if samples.labels is not None:
        class_names(samples, scores)


def _convert(run: FloatRun, traced: Trace, io: str, fixed_input: Quantization | None) -> Graph:
    if fixed_input:
        fixed_input = int8_equivalent(fixed_input, io)
        fixed = Tensor("input", (), "int8", fixed_input)
        for position, samples in enumerate(run.inputs):
            check_in_range(samples, fixed, "the data")
            traced.job.calibration[position] = Range(*real_range(fixed)).marked_in(samples)
    return assemble(read_model(converter.convert(traced.job)).graph, run, traced, io, fixed_input)


def _name_after_layers(graph: Graph, run: FloatRun, traced: Trace) -> None:
    """The converter's names run to hundreds of characters."""
    for tensor in {tensor for op in graph.ops for tensor in op.inputs + op.outputs}:
        if visits := visits_named_in(tensor.name):
            tensor.name = run.layers[max(visits)].name
    for op in graph.ops:
        if op.kind in comparison.WEIGHTED and "/" not in op.inputs[1].name:
            op.inputs[1].name += "/weights"
    for tensor, source in zip(graph.inputs, run.layers, strict=False):
        tensor.name = source.name
    for tensor, layer in zip(graph.outputs, traced.output_layers, strict=False):
        tensor.name = "output" if layer is None else run.layers[layer].name
