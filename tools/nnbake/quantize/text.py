"""The report, for a terminal."""

from collections import Counter

from rich.console import Console
from rich.table import Column, Table

from nnbake.quantize.report import OutputError, Report


def print_report(report: Report) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    figures = (Column(title, justify="right") for title in ("shape", "type", "error", "added"))
    table = Table("layer", "kind", *figures, box=None, pad_edge=False)
    for layer in report.layers:
        shape = "x".join(map(str, layer.shape))
        table.add_row(layer.name, layer.kind, shape, layer.dtype, f"{layer.error:.1%}", f"{layer.added:+z.1%}")
    console.print(f"Calibrated on {report.samples} samples. The table's errors come from only a few of them.")
    console.print("An error is the RMS difference from float, as a share of how much the float values vary.")
    console.print(table)
    if report.worst:
        console.print(f"{report.worst.name} loses most: it adds {report.worst.added:.1%}.")
    for output in report.outputs:
        console.print(_describe(output))
    by_bits: Counter[int] = Counter()
    for weights in report.weights:
        by_bits[weights.bits] += weights.count
    if by_bits:
        counts = " and ".join(f"{by_bits[bits]:,} weights of {bits} bits" for bits in sorted(by_bits))
        console.print(f"The model has {counts}.")
    if report.stateful:
        console.print("The model is stateful: its state lasts from one run to the next.")
    for note in report.notes:
        console.print(f"Note: {note}.")


def _describe(output: OutputError) -> str:
    text = (
        f"Output {output.name}, on {output.samples} of the samples: error {output.error:.1%}, "
        f"mean difference {output.mean_difference:.2g}, largest {output.largest_difference:.2g}"
    )
    if output.agreement is not None:
        text += f"; same class as float on {output.agreement:.1%}"
    if output.accuracy is not None:
        text += f"; accuracy {output.accuracy:.1%} (float {output.float_accuracy:.1%})"
    return text + "."
