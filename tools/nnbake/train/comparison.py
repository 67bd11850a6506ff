"""What each signal and the PCA are worth to a recipe for recordings, and a classical baseline beside them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nnbake.apps.activity.front_end import Signal
from nnbake.common.errors import BadInput
from nnbake.report.terminal import Rows
from nnbake.train import splits
from nnbake.train.dataset import Dataset
from nnbake.train.recipe import Recipe
from nnbake.train.recordings import RecordingsTable
from nnbake.train.scoring import FIGURES, figures, spread
from nnbake.train.tables import percent

_LAGS = 32  # columns of a window's trajectory matrix
_BASELINE_COMPONENTS = 10
_COMPONENTS = 50  # for a recipe that has no PCA of its own


def compare(recipe: Recipe, source: Path | None, seeds: Sequence[int], decimate: int) -> dict[str, Any]:
    """Float figures on the recipe's split. Windows without PCA are decimated by at least `decimate`."""
    data = recipe.data
    if not isinstance(data, RecordingsTable) or not recipe.split.test or recipe.heads[0].regresses:
        raise BadInput(f"{recipe.name} must be a recipe for recordings, with classes and test groups, to be compared")
    choices = [[signal] for signal in data.signals] + ([data.signals] if len(data.signals) > 1 else [])
    plain = {"data.components": 0, "data.decimate": max(decimate, data.decimate)}
    projected = {"data.components": data.components or min(_COMPONENTS, data.length)}
    variants = [
        (signals, name, recipe.changed({"data.signals": [signal.model_dump() for signal in signals], **changes}))
        for name, changes in (("PCA", projected), ("no PCA", plain))
        for signals in choices
    ]

    rows = []
    for signals, name, variant in variants:
        dataset = variant.data.load(source, variant.heads)
        split = splits.fixed(dataset, variant.split)
        row = {"signals": " + ".join(map(_name, signals)), "input": list(variant.data.input_shape())}
        rows.append({**row, "method": f"network, {name}", **_network(variant, dataset, split, seeds)})
        if name == "no PCA":
            rows.append({**row, "method": "SVD + Gaussian Bayes", **_baseline(variant, dataset, split)})
    rows.sort(key=lambda row: str(row["method"]))
    return {"format": 1, "recipe": recipe.name, "data": dataset.summary, "seeds": list(seeds), "rows": rows}


def comparison_rows(results: dict[str, Any]) -> Rows:
    names = ("accuracy", "balanced_accuracy")
    return [
        ["Method", "Signals", *(FIGURES[name] for name in names)],
        *([row["method"], row["signals"], *(percent(row[name]) for name in names)] for row in results["rows"]),
    ]


def _name(signal: Signal) -> str:
    return signal.sensor or signal.channels[0]


def _network(recipe: Recipe, dataset: Dataset, split: splits.Split, seeds: Sequence[int]) -> dict[str, Any]:
    from nnbake.train import experiment

    outcomes = experiment.run_all(recipe, dataset, [split], seeds, int8=False)
    return dict(experiment.results(recipe, dataset, outcomes)["summary"][recipe.heads[0].name]["float"])


def _baseline(recipe: Recipe, dataset: Dataset, split: splits.Split) -> dict[str, Any]:
    """Singular spectra, cut down by the Karhunen-Loeve transform, under one Gaussian for each class. It has no seed."""
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
    from sklearn.pipeline import make_pipeline

    from nnbake.train.fit import batches

    feed, labels, classes = dataset.feed(split.train), dataset.labels[:, 0], recipe.heads[0].classes
    train, test = (
        np.concatenate([_singular_spectra(feed.batch(some)) for some in batches(recipe, part)])
        for part in (split.train, split.test)
    )
    fewest = np.bincount(labels[split.train]).min()
    if fewest <= _BASELINE_COMPONENTS:
        raise BadInput(f"the Bayes baseline needs over {_BASELINE_COMPONENTS} training windows of each class")
    bayes = QuadraticDiscriminantAnalysis(priors=np.full(len(classes), 1 / len(classes)), reg_param=1e-3)
    model = make_pipeline(PCA(min(_BASELINE_COMPONENTS, train.shape[1]), svd_solver="full"), bayes)
    scored = figures(labels[split.test], model.fit(train, labels[split.train]).predict_proba(test), classes)
    return {name: spread([scored[name]]) for name in FIGURES}


def _singular_spectra(windows: np.ndarray) -> np.ndarray:
    """The logarithms of the singular values of each channel's trajectory (Hankel) matrix."""
    lags = min(_LAGS, (windows.shape[1] + 1) // 2)
    trajectories = np.lib.stride_tricks.sliding_window_view(windows.transpose(0, 2, 1), lags, axis=2)
    return np.log(np.linalg.svd(trajectories, compute_uv=False) + 1e-3).reshape(len(windows), -1)
