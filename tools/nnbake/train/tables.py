"""`experiment.results` as rows of text, for the terminal and for the card alike."""

from typing import Any

import numpy as np

from nnbake.report.terminal import Rows, console, print_rows
from nnbake.train.scoring import is_regression, spread, titles

_POOR_RECALL = 0.25
_LEAST_SHARE_TO_NAME = 0.1


def percent(figure: dict[str, float] | None) -> str:
    """A mean and, if the seeds differ, their range."""
    if figure is None:
        return "-"
    span = f" ({100 * figure['min']:.1f} to {100 * figure['max']:.1f})" if figure["min"] < figure["max"] else ""
    return f"{figure['mean']:.1%}{span}"


def amount(figure: dict[str, float]) -> str:
    """As `percent`, for a figure in the data's own unit."""
    span = f" ({figure['min']:.4g} to {figure['max']:.4g})" if figure["min"] < figure["max"] else ""
    return f"{figure['mean']:.4g}{span}"


def head_tables(results: dict[str, Any], head: str) -> list[Rows]:
    """A head's figures in each form and, if it has classes, those of each class."""
    forms, (_, seeds) = results["summary"][head], _final_figures(results, head)
    own = seeds[0]
    formatted = amount if is_regression(own) else percent
    rows = [[f"{head}, in {own['unit']}" if own.get("unit") else head, *forms]]
    rows += [[title, *(formatted(forms[form][name]) for form in forms)] for name, title in titles(own).items()]
    return [rows] if is_regression(own) else [rows, _class_rows(results, head)]


def warnings(results: dict[str, Any]) -> list[str]:
    """A sentence for each thing that a good mean may hide: a class that is lost, or a number that was not learnt."""
    sentences = []
    for head, forms in results["summary"].items():
        form, seeds = _final_figures(results, head)
        if is_regression(seeds[0]):
            if forms[form]["mean_absolute_error"]["mean"] >= forms[form]["constant_error"]["mean"]:
                sentences.append(f"{head} is predicted no better than by a constant.")
            continue
        classes, confusion = seeds[0]["classes"], np.sum([each["confusion"] for each in seeds], axis=0)
        for number in np.flatnonzero(confusion.sum(axis=1)):
            shares = confusion[number] / confusion[number].sum()
            if shares[number] < _POOR_RECALL:
                likeliest, *others = (other for other in np.argsort(-shares, kind="stable") if other != number)
                named = [likeliest, *(other for other in others[:2] if shares[other] >= _LEAST_SHARE_TO_NAME)]
                mistakes = " or ".join(f'"{classes[other]}" ({shares[other]:.0%})' for other in named)
                sentences.append(
                    f'"{classes[number]}" is almost never recognised: {shares[number]:.0%} of its test examples are. '
                    f"It is taken for {mistakes}."
                )
    return sentences


def _final_figures(results: dict[str, Any], head: str) -> tuple[str, list[dict[str, Any]]]:
    """Return "int8", or "float" if the model was not quantized, and each seed's figures in that form."""
    form = list(results["summary"][head])[-1]
    return form, [run["figures"][head][form] for run in results["runs"]]


def _class_rows(results: dict[str, Any], head: str) -> Rows:
    """Tabulate each class's figures as means over the seeds."""
    form, seeds = _final_figures(results, head)
    rows = [[f"Class ({form})", "Examples", "Precision", "Recall", "F1"]]
    for number, name in enumerate(seeds[0]["classes"]):
        examples = sum(seeds[0]["confusion"][number])
        means = [spread(each[key][number] for each in seeds if examples) for key in ("precision", "recall", "f1")]
        rows.append([name, f"{examples:,}", *(f"{mean['mean']:.1%}" if mean else "-" for mean in means)])
    return rows


def method(results: dict[str, Any]) -> str:
    """How the figures were got, in a sentence or two."""
    splits, seeds = results["splits"], [run["seed"] for run in results["runs"]]
    if len(splits) > 1:
        text = f"Cross-validated in {len(splits)} folds of whole groups, with the predictions pooled."
    elif seeds == [None]:
        text = f"Tested on {_part(splits[0]['test'])}."
    else:
        verbs = {"train": "Trained", "validation": "validated", "test": "tested"}
        parts = [f"{verb} on {_part(splits[0][part])}" for part, verb in verbs.items() if splits[0][part]["examples"]]
        text = "; ".join(parts) + "."
    if len(seeds) > 1:
        text += f" Figures are means and ranges over seeds {seeds[0]} to {seeds[-1]}."
    return text


def print_results(results: dict[str, Any]) -> None:
    console().print(f"{results['recipe']}: {results['data']}.\n{method(results)}")
    for head in results["summary"]:
        for rows in head_tables(results, head):
            print_rows(rows)


def print_warnings(results: dict[str, Any]) -> None:
    for sentence in warnings(results):
        console(stderr=True).print(f"Warning: {sentence}")


def _part(part: dict[str, Any]) -> str:
    if part["names"]:
        return f"{', '.join(part['names'])} ({part['examples']:,} examples)"
    return f"{part['examples']:,} examples in {part['groups']:,} groups"
