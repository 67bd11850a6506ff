"""Arguments and options of the commands that work from a recipe."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nnbake.cli import _extras
from nnbake.common.errors import BadInput

if TYPE_CHECKING:
    from nnbake.train.recipe import Recipe

FOLDER = click.Path(file_okay=False, path_type=Path)

recipe = click.argument("recipe")
data = click.option("--data", type=click.Path(exists=True, path_type=Path), help="The recordings or pictures.")
changes = click.option(
    "--set",
    "changes",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change the recipe for this run, as training.epochs=20.",
)
seed = click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True, help="The first seed.")


def seeds(default: int = 1) -> Any:
    help = "Train this many times, and report means and ranges."
    return click.option("--seeds", type=click.IntRange(1, 100), default=default, show_default=True, help=help)


def chosen_recipe(name_or_path: str, settings: Sequence[str]) -> "Recipe":
    _extras.need("train")
    from nnbake.train.recipe import load_recipe

    return load_recipe(name_or_path).changed(dict(map(_setting, settings)))


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise BadInput(f"--set takes KEY=VALUE, not {text}")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value  # a word, whose quotes the shell took
