"""`experiment.results` as rows of text, for the terminal and for the card alike."""

from typing import Any

from nnbake.report.terminal import Rows, console, print_rows
from nnbake.train.scoring import FIGURES, spread


def percent(figure: dict[str, float] | None) -> str:
    """A mean and, if the seeds differ, their range."""
    if figure is None:
        return "-"
    span = f" ({100 * figure['min']:.1f} to {100 * figure['max']:.1f})" if figure["min"] < figure["max"] else ""
    return f"{figure['mean']:.1%}{span}"


def figure_rows(results: dict[str, Any], head: str) -> Rows:
    forms = results["summary"][head]
    return [
        [head, *forms],
        *([title, *(percent(forms[form][name]) for form in forms)] for name, title in FIGURES.items()),
    ]


def class_rows(results: dict[str, Any], head: str) -> Rows:
    """Tabulate each class's figures as means over the seeds, for the int8 model if there is one."""
    form = list(results["summary"][head])[-1]
    seeds = [run["figures"][head][form] for run in results["runs"]]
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
        print_rows(figure_rows(results, head))
        print_rows(class_rows(results, head))


def _part(part: dict[str, Any]) -> str:
    if part["names"]:
        return f"{', '.join(part['names'])} ({part['examples']:,} examples)"
    return f"{part['examples']:,} examples in {part['groups']:,} groups"
