"""How well a model scores on data, for the reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nnbake import reference
from nnbake.common.errors import BadInput
from nnbake.common.progress import waiting
from nnbake.data.class_order import Labels
from nnbake.data.samples import read_for_model
from nnbake.data.scores import Confusion, Errors, class_names, score
from nnbake.data.values import to_real
from nnbake.ir.labels import stored_classes
from nnbake.report.analysis import Analysis
from nnbake.report.terminal import Rows


@dataclass(frozen=True)
class Metrics:
    summary: str  # says how the figures were got
    confusions: Mapping[str, Confusion]  # by their titles
    tables: Sequence[Rows] = ()
    pictures: Mapping[str, bytes] = field(default_factory=dict)  # PNG, by their descriptions
    errors: Errors | None = None  # of a regression, which has no confusions


def score_by_interpreter(analysis: Analysis, data: Path, values: str = "auto", labels: Labels = None) -> Metrics:
    """Score the model's first output on labelled data. The generated C gives the same bytes as the interpreter."""
    graph, compiled = analysis.model.graph, analysis.compiled
    samples, classes = read_for_model(data, graph, values, labels), stored_classes(graph.metadata)
    if samples.labels is not None:
        class_names(samples, graph.outputs[0].size, classes)
    elif samples.targets is None:
        raise BadInput(
            f"{data.name} has no labels, nor a target for each value of the output, so there is nothing to score"
            + "".join(f"; {note}" for note in samples.notes)
        )
    with waiting("Scoring"):
        stored = reference.first_outputs(
            compiled.model, samples.inputs, stateful=compiled.stateful, clears_state=compiled.clears_state
        )
    outputs = to_real(stored, graph.outputs[0])
    method = f"samples of {data.name} run by {reference.NAME}" + "".join(f"; {note}" for note in samples.notes)
    if samples.targets is not None:
        errors = Errors.of(samples.targets, outputs)
        return Metrics(f"{errors}, on {errors.samples:,} {method}.", {}, errors=errors)
    confusion = score(samples, outputs, classes)
    summary = (
        f"Accuracy {confusion.accuracy:.2%}, balanced {confusion.balanced_accuracy:.2%}, "
        f"on {confusion.matrix.sum():,} {method}."
    )
    return Metrics(summary, {data.name: confusion})
