import json
from pathlib import Path

import click

from nnbake.cli import _options, _recipe_options


@click.command("train")
@_recipe_options.recipe
@_recipe_options.data
@click.option("-o", "--output", type=_recipe_options.FOLDER, required=True, help="The folder to write into.")
@_recipe_options.changes
@_recipe_options.seed
@_recipe_options.seeds()
@_options.as_json
def command(
    recipe: str, data: Path | None, output: Path, changes: tuple[str, ...], seed: int, seeds: int, as_json: bool
) -> None:
    """Train a recipe into an int8 .tflite and its card.

    RECIPE is a TOML file or the name of a shipped recipe, as har_tiny. The first seed's model is kept.
    """
    chosen = _recipe_options.chosen_recipe(recipe, changes)
    from nnbake.train.commands import train
    from nnbake.train.tables import print_results, print_warnings

    results = train(chosen, data, output, range(seed, seed + seeds))
    if as_json:
        click.echo(json.dumps(results))
    else:
        print_results(results)
        click.echo(f"\nWrote {output / chosen.name}.tflite, with its card, float model, figures and pictures.")
    print_warnings(results)
