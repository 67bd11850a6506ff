"""Plots of `experiment.results`: confusion matrices, ROC curves, a regression's errors and learning curves."""

import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nnbake.train.scoring import is_regression

_CLASSES_TO_LABEL = 20


def plots(results: dict[str, Any]) -> dict[str, bytes]:
    """Return PNG files by name. Matrices and ROC curves are means over the seeds."""
    drawn = {}
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):  # a $ in a class name is just a $
        numeric = [head for head, forms in results["summary"].items() if any(map(is_regression, forms.values()))]
        if with_classes := [head for head in results["summary"] if head not in numeric]:
            drawn["confusion.png"] = as_png(_grid(results, with_classes, _confusion))
            drawn["roc.png"] = as_png(_grid(results, with_classes, _roc))
        if numeric:
            drawn["errors.png"] = as_png(_grid(results, numeric, _errors))
        if histories := [history for run in results["runs"] for history in run["histories"].values()]:
            drawn["learning.png"] = as_png(_learning(histories))
    return drawn


def _grid(results: dict[str, Any], heads: list[str], draw: Any) -> Figure:
    """A row for each head, a column each for float and int8."""
    summary = {head: results["summary"][head] for head in heads}
    rows, columns = len(summary), len(next(iter(summary.values())))
    figure = Figure((4.8 * columns, 4.2 * rows), layout="constrained")
    for row, (head, forms) in zip(figure.subplots(rows, columns, squeeze=False), summary.items(), strict=True):
        for axes, form in zip(row, forms, strict=True):
            axes.set_title(f"{head}, {form}")
            draw(axes, [run["figures"][head][form] for run in results["runs"]])
    return figure


def _confusion(axes: Axes, seeds: list[dict[str, Any]]) -> None:
    counts, classes = np.sum([each["confusion"] for each in seeds], axis=0), seeds[0]["classes"]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="predicted", ylabel="true")
    if len(classes) <= _CLASSES_TO_LABEL:
        axes.set_xticks(range(len(classes)), classes, rotation=30, ha="right")
        axes.set_yticks(range(len(classes)), classes)
        for (row, column), share in np.ndenumerate(shares):
            text = f"{share:.1%}" if len(classes) < 6 else f"{share:.0%}"
            axes.text(column, row, text, ha="center", va="center", color="white" if share > 0.55 else "black")


def _roc(axes: Axes, seeds: list[dict[str, Any]]) -> None:
    classes, lines = list(seeds[0]["roc"]), []
    for name in classes:
        curve = np.mean([each["roc"][name] for each in seeds], axis=0)
        lines += axes.plot([0, *np.linspace(0, 1, len(curve))], [0, *curve])
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    axes.set(xlabel="false positive rate", ylabel="true positive rate")
    if 0 < len(classes) <= _CLASSES_TO_LABEL:
        axes.legend(lines, classes, loc="lower right")


def _errors(axes: Axes, seeds: list[dict[str, Any]]) -> None:
    for each in seeds:
        axes.plot(each["points"]["true"], each["points"]["predicted"], ".", color="C0", alpha=0.4)
    least, unit = min(seeds[0]["points"]["true"]), seeds[0]["unit"]
    axes.axline((least, least), slope=1, color="grey", linestyle=":")
    axes.set(xlabel=f"true {unit}", ylabel=f"predicted {unit}")


def _learning(histories: list[dict[str, Any]]) -> Figure:
    figure = Figure((9.6, 3.6), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 2), ("loss", "accuracy"), strict=True):
        for colour, part, key in (("C0", "training", measure), ("C1", "validation", f"validation_{measure}")):
            for number, values in enumerate(history[key] for history in histories if history[key]):
                axes.plot(
                    range(1, len(values) + 1), values, ".-", color=colour, alpha=0.7, label=None if number else part
                )
        axes.set(xlabel="epoch", ylabel=measure)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    return figure


def as_png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=110)
    return file.getvalue()
