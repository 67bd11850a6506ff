import json
from functools import partial
from pathlib import Path
from typing import Any

import click

from nnbake.cli import _board_options, _options, _recipe_options, _target_options


@click.command("tune")
@_recipe_options.recipe
@_recipe_options.data
@_board_options.board
@_target_options.core
@click.option(
    "--max-ms", type=click.FloatRange(0, min_open=True), metavar="N", help="The longest that one inference may take."
)
@click.option(
    "--ram",
    "--max-ram",
    type=_target_options.ByteCount(),
    help="As 64k, stack included. The board's own limit holds too.",
)
@click.option(
    "--flash", "--max-flash", type=_target_options.ByteCount(), help="As 300k. The board's own limit holds too."
)
@click.option(
    "--trials",
    type=click.IntRange(1, 100_000),
    default=20,
    show_default=True,
    help="Trials to train in all, counting earlier runs' and other workers'.",
)
@click.option("--folds", type=click.IntRange(2), help="Cross-validate, even if the recipe has validation groups.")
@click.option("--storage", metavar="URL", help="A database that workers share. By default, study.db in the output.")
@click.option(
    "-o",
    "--output",
    type=_recipe_options.FOLDER,
    default="tuned",
    show_default=True,
    help="The folder for the results.",
)
@_recipe_options.changes
@_recipe_options.seed
@_options.optimize
@_options.as_json
def command(
    recipe: str,
    data: Path | None,
    board: str,
    core: str | None,
    max_ms: float | None,
    ram: int | None,
    flash: int | None,
    optimize: str,
    output: Path,
    changes: tuple[str, ...],
    as_json: bool,
    **settings: Any,
) -> None:
    """Find the most accurate network within a board's budget.

    It searches the ranges in RECIPE's [search] table. Run it again to resume.
    """
    chosen = _recipe_options.chosen_recipe(recipe, changes)
    from nnbake.boards import load_board
    from nnbake.report.terminal import console, print_rows
    from nnbake.train.tune import Budget, tune

    budget = Budget(load_board(board, core), max_ms, ram, flash, optimize)
    front = tune(chosen, data, budget, output, say=partial(click.echo, err=True), **settings)
    if as_json:
        click.echo(json.dumps(front.as_dict(), indent=2))
        return
    print_rows(front.rows(), text_columns=0)
    console().print(
        f"\nThe front of {len(front.trained)} trained trials; {len(front.rejected)} more were rejected.\n"
        f"{front.legend}\nThe best recipe is {output / front.best_file}, with a plot and all figures beside it."
    )
