"""A recipe's [search] table as Optuna's distributions, and a trial's values as a recipe."""

from collections.abc import Mapping
from typing import Any

import optuna

from nnbake.common.errors import BadInput
from nnbake.train.recipe import Range, Recipe

_FIXED = ("split.", "search.")  # scores on different groups could not be compared


def check_ranges(recipe: Recipe) -> None:
    if not recipe.search:
        raise BadInput(
            f"recipe {recipe.name} has no [search] table, so there is nothing to vary. Add one, as\n"
            '  [search]\n  batch = { keys = ["training.batch"], choices = [16, 32, 64] }'
        )
    rehearsal = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask()
    for name, searched in recipe.search.items():
        if fixed := [key for key in searched.keys if key.startswith(_FIXED)]:
            raise BadInput(f"search.{name} names {fixed[0]}, which must be the same in every trial")
        try:
            _suggest(rehearsal, name, searched)
        except ValueError as error:
            raise BadInput(f"search.{name}: {error}") from None


def suggest(trial: optuna.Trial, recipe: Recipe) -> dict[str, Any]:
    return {name: _suggest(trial, name, searched) for name, searched in recipe.search.items()}


def varied(recipe: Recipe, values: Mapping[str, Any]) -> Recipe:
    return recipe.changed({key: tidy(values[name]) for name, each in recipe.search.items() for key in each.keys})


def tidy(value: Any) -> Any:
    """Round off the noise of float steps, which give 0.30000000000000004 for 0.3."""
    return float(f"{value:.6g}") if isinstance(value, float) else value


def own_values(recipe: Recipe) -> dict[str, Any]:
    """Return the recipe's present values, as far as they lie within its ranges. The first trial takes them."""
    values = {}
    for name, searched in recipe.search.items():
        value: Any = recipe.model_dump()
        for part in searched.keys[0].split("."):
            value = value[int(part) if isinstance(value, list) else part]
        if _allows(searched, value):
            values[name] = value
    return values


def _allows(searched: Range, value: Any) -> bool:
    if searched.low is None or searched.high is None:
        return value in (searched.choices or ())
    if not isinstance(value, int | float) or not searched.low <= value <= searched.high:
        return False
    steps = (value - searched.low) / searched.step if searched.step else 0
    return abs(steps - round(steps)) < 1e-8


def _suggest(trial: optuna.Trial, name: str, searched: Range) -> Any:
    low, high, step = searched.low, searched.high, searched.step
    if low is None or high is None:
        return trial.suggest_categorical(name, searched.choices or ())
    if isinstance(low, int) and isinstance(high, int) and not isinstance(step, float):
        return trial.suggest_int(name, low, high, step=1 if step is None else step, log=searched.log)
    return trial.suggest_float(name, low, high, step=step, log=searched.log)
