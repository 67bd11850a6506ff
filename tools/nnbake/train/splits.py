"""Parting examples into training, validation and test, always by whole groups.

The parts depend on the data alone, not on the training seed, so runs with different seeds can be compared.
"""

import re
from dataclasses import dataclass

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.data.names import folded
from nnbake.train.dataset import Dataset
from nnbake.train.recipe import SplitTable

MAX_FOLDS = 200


@dataclass(frozen=True)
class Split:
    """Each part is an array of example numbers. Validation and test may be empty."""

    name: str
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def by_scheme(dataset: Dataset, table: SplitTable, scheme: str, spare_test: bool = False) -> list[Split]:
    """`scheme` is "fixed", "leave-one-out" or, for example, "5-fold"."""
    if scheme == "fixed":
        if spare_test:
            raise BadInput("the fixed split scores on the test groups; to spare them, choose leave-one-out or K-fold")
        return [fixed(dataset, table)]
    if match := re.fullmatch(r"leave-one-out|([0-9]{1,6})-fold", scheme):
        return folds(dataset, table, int(match[1]) if match[1] else None, spare_test=spare_test)
    raise BadInput(f"{scheme} is not a split: use fixed, leave-one-out or, for example, 5-fold")


def test_only(dataset: Dataset, table: SplitTable) -> Split:
    """Split for a model that is already trained, whose test groups may be all the data there is."""
    everything = np.arange(len(dataset.labels))
    return Split("fixed", everything[:0], everything[:0], _take(dataset, everything, table.test, "test"))


def fixed(dataset: Dataset, table: SplitTable) -> Split:
    """The recipe's own split."""
    everything = np.arange(len(dataset.labels))
    return _around(dataset, table, "fixed", everything, _take(dataset, everything, table.test, "test"))


def folds(dataset: Dataset, table: SplitTable, count: int | None, *, spare_test: bool = False) -> list[Split]:
    """Cross-validation: each group is tested once. With no count, each fold is one group.

    `spare_test` keeps the recipe's test groups out altogether, as choosing between recipes requires.
    """
    pool = np.arange(len(dataset.labels))
    if spare_test:
        pool = np.setdiff1d(pool, _take(dataset, pool, table.test, "test"))
    names = np.unique(dataset.groups[pool])
    wanted = len(names) if count is None else count
    if not 2 <= wanted <= min(len(names), MAX_FOLDS):
        raise BadInput(
            f"cannot make {wanted} folds of {len(names)} groups: it takes 2 to {MAX_FOLDS}, a group or more each"
        )
    if count is None:
        tests = {f"without {name}": pool[dataset.groups[pool] == name] for name in names}
    else:
        parts = _stratify(dataset, pool, np.full(count, 1 / count))
        tests = {f"fold {number + 1}": part for number, part in enumerate(parts)}
    return [_around(dataset, table, name, pool, test) for name, test in tests.items()]


def _around(dataset: Dataset, table: SplitTable, name: str, pool: np.ndarray, test: np.ndarray) -> Split:
    """Divide what the test part leaves of the pool between validation and training."""
    rest = np.setdiff1d(pool, test)
    validation = _take(dataset, rest, table.validation, "validation")
    if table.validation and not len(validation):
        raise BadInput(f"the {name} split tests on all the groups of split.validation; make that a share, as 0.2")
    train = np.setdiff1d(rest, validation)
    if not len(train):
        raise BadInput(f"the {name} split leaves nothing to train on: every group is in its test or validation part")
    return Split(name, train, validation, test)


def _take(dataset: Dataset, pool: np.ndarray, wanted: list[str] | float, part: str) -> np.ndarray:
    if not wanted:
        return pool[:0]
    if isinstance(wanted, list):
        known = np.unique(dataset.groups)
        chosen = [folded(name) for name in wanted]
        if missing := sorted(set(chosen) - {folded(name) for name in known}):
            listed = ", ".join(known[:20])
            raise BadInput(f"split.{part} names {', '.join(missing)}, but the data's groups are: {listed}")
        return pool[np.isin(dataset.groups[pool], [name for name in known if folded(name) in chosen])]
    if len(np.unique(dataset.groups[pool])) < 2:
        raise BadInput(f"split.{part} needs a group of its own, but only one is left; near-duplicates are never parted")
    return _stratify(dataset, pool, np.array([1 - wanted, wanted]))[1]


def _stratify(dataset: Dataset, pool: np.ndarray, shares: np.ndarray) -> list[np.ndarray]:
    """Deal out groups, largest first, each to the part that most lacks its classes. No part stays empty."""
    _, group_of = np.unique(dataset.groups[pool], return_inverse=True)
    _, class_of = np.unique(dataset.labels[pool], axis=0, return_inverse=True)
    counts = np.zeros((group_of.max() + 1, class_of.max() + 1))
    np.add.at(counts, (group_of, class_of), 1)
    order = np.random.default_rng(0).permutation(len(counts))
    order = order[np.argsort(-counts[order].sum(axis=1), kind="stable")]

    quota = np.outer(shares, counts.sum(axis=0))
    held = np.zeros_like(quota)
    part_of = np.empty(len(counts), int)
    for position, group in enumerate(order):
        fullness = ((held + counts[group] / 2) / quota) @ counts[group]
        empty = ~held.any(axis=1)
        if empty.sum() == len(order) - position:
            fullness[~empty] = np.inf
        part_of[group] = fullness.argmin()
        held[part_of[group]] += counts[group]
    return [pool[part_of[group_of] == part] for part in range(len(shares))]
