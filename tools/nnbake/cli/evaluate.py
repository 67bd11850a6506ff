import json
from pathlib import Path

import click

from nnbake.cli import _data_options, _options, _recipe_options, _report_options


@click.command("evaluate")
@_recipe_options.recipe
@_recipe_options.data
@click.option("--model", type=_options.MODEL, help="Score this .tflite on the recipe's test groups, without training.")
@_data_options.labels
@click.option(
    "--split", "scheme", default="fixed", show_default=True, help="fixed, leave-one-out, or K-fold as 5-fold."
)
@click.option(
    "--spare-test", is_flag=True, help="Keep the recipe's test groups out of all folds: for choosing a recipe."
)
@click.option("-o", "--output", type=_recipe_options.FOLDER, help="Write the figures and pictures into this folder.")
@_recipe_options.changes
@_recipe_options.seed
@_recipe_options.seeds()
@_report_options.report
@_options.as_json
def command(
    recipe: str,
    data: Path | None,
    model: Path | None,
    labels: str | None,
    scheme: str,
    spare_test: bool,
    output: Path | None,
    changes: tuple[str, ...],
    seed: int,
    seeds: int,
    report: Path | None,
    as_json: bool,
) -> None:
    """Score a recipe in float and int8, on groups that it has not seen.

    RECIPE is a TOML file or the name of a shipped recipe, as har_tiny.
    """
    chosen = _recipe_options.chosen_recipe(recipe, changes)
    from nnbake.importers import load_model
    from nnbake.train.commands import evaluate
    from nnbake.train.tables import print_results, print_warnings

    trained = load_model(model).data if model else None
    results = evaluate(
        chosen,
        data,
        scheme=scheme,
        spare_test=spare_test,
        seeds=range(seed, seed + seeds),
        model=trained,
        labels=labels,
        out=output,
        report=report,
    )
    if as_json:
        click.echo(json.dumps(results))
    else:
        print_results(results)
        if output:
            click.echo(f"\nWrote the figures and pictures into {output}.")
    print_warnings(results)
