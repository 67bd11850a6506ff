"""Scoring a trial's recipe. The test groups take no part."""

import statistics
from pathlib import Path

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.train import splits
from nnbake.train.dataset import Dataset
from nnbake.train.recipe import Recipe

_USUAL_FOLDS = 3


class Validation:
    """A trial is scored on the validation groups or, if there are none or `folds` is given, by cross-validation."""

    def __init__(self, recipe: Recipe, source: Path | None, folds: int | None, seed: int) -> None:
        if any(head.regresses for head in recipe.heads):
            raise BadInput("tune searches for accuracy, which a regression head lacks; use `evaluate --spare-test`")
        self._source, self._seed = source, seed
        self._table, self._dataset = recipe.data, recipe.data.load(source, recipe.heads)
        self.recipe = _with_named_groups(recipe, self._dataset)
        own = splits.fixed(self._dataset, self.recipe.split)
        groups = len(np.unique(self._dataset.groups[own.train]))
        self.folds = folds or (None if len(own.validation) else min(_USUAL_FOLDS, groups))
        if self.folds == 1:
            raise BadInput("tuning needs two groups besides the test groups: one to train on and one to validate on")
        self._splits(self._dataset)

    @property
    def method(self) -> str:
        how = (
            f"over {self.folds} folds of the groups outside the test set" if self.folds else "on the validation groups"
        )
        return f"the int8 model's balanced accuracy {how}"

    def score(self, recipe: Recipe) -> tuple[float, bytes]:
        """The mean over the heads, and one of the models that were trained."""
        from nnbake.train import experiment

        if recipe.data != self._table:
            self._table, self._dataset = recipe.data, recipe.data.load(self._source, recipe.heads)
        outcomes = experiment.run_all(recipe, self._dataset, self._splits(self._dataset), [self._seed])
        heads = experiment.results(recipe, self._dataset, outcomes)["summary"].values()
        return statistics.fmean(head["int8"]["balanced_accuracy"]["mean"] for head in heads), outcomes[0].model

    def _splits(self, dataset: Dataset) -> list[splits.Split]:
        """Return the splits to train on. The examples that score a trial go into each split's `test` part."""
        if self.folds:
            return splits.folds(dataset, self.recipe.split, self.folds, spare_test=True)
        own = splits.fixed(dataset, self.recipe.split)
        return [splits.Split("validation", own.train, own.validation, test=own.validation)]


def _with_named_groups(recipe: Recipe, dataset: Dataset) -> Recipe:
    """Replace the split's shares by the groups that they select, if the search varies the data.

    Shares count examples, so a trial with another window could otherwise move a test group into training.
    """
    if not any(key.startswith("data.") for searched in recipe.search.values() for key in searched.keys):
        return recipe
    own = splits.fixed(dataset, recipe.split)
    shares = [part for part in ("test", "validation") if not isinstance(getattr(recipe.split, part), list)]
    named = {f"split.{part}": np.unique(dataset.groups[getattr(own, part)]).tolist() for part in shares}
    return recipe.changed({key: groups for key, groups in named.items() if groups})
