"""Class scores of the int8 model, and the figures that scores earn against labels."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from nnbake.data.scores import Confusion
from nnbake.data.values import to_real, to_stored
from nnbake.reference import run_reference
from nnbake.tflite import read_model
from nnbake.train.dataset import UNLABELLED

Scores = list[np.ndarray]  # (examples, classes) for each head

FIGURES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "mean_precision": "Precision",
    "mean_recall": "Recall",
    "mean_f1": "F1",
    "roc_auc": "ROC AUC",
}
ERRORS = {
    "mean_absolute_error": "Mean absolute error",
    "rms_error": "RMS error",
    "bias": "Bias",
    "constant_error": "Mean absolute error of the best constant",
}
_POINTS_TO_KEEP = 500  # of a regression's answers, for its picture
_ROC_POINTS = np.linspace(0, 1, 101)


def int8_scores(model: bytes, inputs: Iterable[np.ndarray]) -> Scores:
    """Score batches of float inputs with the reference interpreter, which the generated C equals."""
    loaded = read_model(model)
    (source,), outputs = loaded.graph.inputs, loaded.graph.outputs
    parts = []
    for batch in inputs:
        stored = to_stored(batch, source).reshape(-1, *source.shape)
        runs = run_reference(loaded.data, ([sample] for sample in stored), reset=True)
        parts.append(
            [to_real(np.stack([run.outputs[n].ravel() for run in runs]), tensor) for n, tensor in enumerate(outputs)]
        )
    return joined(parts)


def joined(parts: Iterable[Scores]) -> Scores:
    return [np.concatenate(head) for head in zip(*parts, strict=True)]


def figures(labels: np.ndarray, scores: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """Compute one head's figures. Means are over the classes with examples; ROC is each class against the rest."""
    from sklearn.metrics import auc, roc_curve

    labels, scores = labels[labels != UNLABELLED], scores[labels != UNLABELLED]
    confusion = Confusion.of(labels, scores.argmax(axis=1), classes)
    present = np.unique(labels)
    curves = {classes[n]: roc_curve(labels == n, scores[:, n])[:2] for n in present if len(present) > 1}
    return {
        **confusion.as_dict(),
        **{f"mean_{name}": float(getattr(confusion, name)[present].mean()) for name in ("precision", "recall", "f1")},
        "roc_auc": float(np.mean([auc(*curve) for curve in curves.values()])) if curves else None,
        "roc": {name: np.interp(_ROC_POINTS, *curve).round(4).tolist() for name, curve in curves.items()},
    }


def errors(truth: np.ndarray, predicted: np.ndarray, unit: str) -> dict[str, Any]:
    """Compute a regression head's figures, in the unit of its data. Unknown answers are NaN, and do not count."""
    known = ~np.isnan(truth)
    truth, predicted = truth[known], predicted[known]
    misses, step = predicted - truth, math.ceil(len(truth) / _POINTS_TO_KEEP)
    return {
        "unit": unit,
        "mean_absolute_error": float(np.abs(misses).mean()),
        "rms_error": float(np.sqrt(np.square(misses).mean())),
        "bias": float(misses.mean()),
        "constant_error": float(np.abs(truth - np.median(truth)).mean()),
        "points": {"true": truth[::step].tolist(), "predicted": predicted[::step].tolist()},
    }


def is_regression(own: Mapping[str, Any]) -> bool:
    """Whether these figures of one head, or their summary, are a regression's."""
    return "mean_absolute_error" in own


def titles(own: Mapping[str, Any]) -> dict[str, str]:
    """The titles of those among a head's figures that are single numbers, by their keys."""
    return ERRORS if is_regression(own) else FIGURES


def spread(values: Iterable[float | None]) -> dict[str, float] | None:
    known = [value for value in values if value is not None]
    return {"mean": float(np.mean(known)), "min": min(known), "max": max(known)} if known else None
