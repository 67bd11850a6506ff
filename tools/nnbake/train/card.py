"""A trained model's card, in Markdown: its data, split, figures, cost and recipe."""

import re
from typing import Any

from nnbake.boards import board_names, load_board
from nnbake.common.errors import BadInput
from nnbake.report.analysis import analyze
from nnbake.report.terminal import Rows
from nnbake.train.recipe import Recipe
from nnbake.train.scoring import is_regression
from nnbake.train.tables import head_tables, method, warnings


def card(recipe: Recipe, results: dict[str, Any], model: bytes) -> str:
    """`model` is the first seed's."""
    first = results["runs"][0]
    parts = [f"# {_escaped(recipe.name)}", recipe.description, recipe.notes]
    parts += ["## Data", _escaped(f"{results['data']}. {method(results)}"), recipe.credit]
    parts.append(
        "## Figures" if results["summary"] else "No examples were held out for testing, so there are no figures."
    )
    for head in results["summary"]:
        own = first["figures"][head]
        parts += map(_table, head_tables(results, head))
        if len(results["runs"]) > 1:
            parts.append(f"This file is the first seed's, whatever its score: {_score(own['int8'], own['float'])}.")
    parts += [f"**Warning:** {_escaped(sentence)}" for sentence in warnings(results)]
    parts += ["## Cost", f"{results['parameters']:,} parameters; the .tflite is {len(model):,} bytes.", *_cost(model)]
    toml = recipe.to_toml(leaving_out=("description", "credit", "notes", "search"))
    parts += ["## Recipe", f"Trained with seed {first['seed']} by `nnbake train`.", f"````toml\n{toml}````"]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def _score(int8: dict[str, Any], real: dict[str, Any]) -> str:
    if is_regression(int8):
        return f"a mean error of {int8['mean_absolute_error']:.4g} in int8, {real['mean_absolute_error']:.4g} in float"
    return f"{int8['balanced_accuracy']:.1%} balanced in int8, {real['balanced_accuracy']:.1%} in float"


def _cost(model: bytes) -> list[str]:
    try:
        analysis = analyze(model)
    except BadInput as error:  # the training is not lost over it
        return [_escaped(f"No figures for a board, as {error}")]
    network, front_end = analysis.compiled, analysis.front_end
    parts = {"Network": (network.cycles, network.arena_size, network.flash)}
    if front_end:
        parts["Front end"] = front_end.cycles, front_end.ram, front_end.flash
        parts["In all"] = analysis.cycles, analysis.ram, analysis.flash
    rows = [["", "Cycles", "RAM", "Flash"], *([name, *(f"{n:,}" for n in row)] for name, row in parts.items())]
    fitting = []
    for name in board_names():
        there = analysis.on(load_board(name))
        if not there.misfit:
            fitting.append(name if there.compiled.notes == network.notes else f"{name} (in a smaller, slower form)")
    boards = ", ".join(fitting) or "none of the shipped boards"
    return [_table(rows), f"Cycles are {analysis.cycles_are}. It fits {boards}."]


def _table(rows: Rows) -> str:
    rule = ["---", *["--:"] * (len(rows[0]) - 1)]
    lines = [list(map(_escaped, rows[0])), rule, *(map(_escaped, row) for row in rows[1:])]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*<>\[\]|]", r"\\\g<0>", " ".join(text.split()))
