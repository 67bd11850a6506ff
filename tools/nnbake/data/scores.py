"""How well a model's outputs match the labels or targets. It needs NumPy alone, so a board's can be scored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.table import Table
from rich.text import Text

from nnbake.common.errors import BadInput

if TYPE_CHECKING:
    from nnbake.data.samples import Samples

MAX_CLASSES = 5000


def predictions(scores: np.ndarray) -> np.ndarray:
    """The class that each sample's real scores pick. A lone score is class 1's probability, or else its logit."""
    scores = scores.reshape(len(scores), -1)
    if scores.shape[1] > 1:
        return scores.argmax(axis=1)
    threshold = 0.5 if scores.min() >= 0 and scores.max() <= 1 else 0
    return (scores[:, 0] >= threshold).astype(np.int64)


@dataclass(frozen=True)
class Confusion:
    matrix: np.ndarray  # counts: a row for each true class, a column for each predicted one
    classes: tuple[str, ...]

    @staticmethod
    def of(labels: np.ndarray, predicted: np.ndarray, classes: Sequence[str]) -> Confusion:
        """Samples labelled -1 are left out."""
        matrix = np.zeros((len(classes), len(classes)), np.int64)
        np.add.at(matrix, (labels[labels >= 0], predicted[labels >= 0]), 1)
        return Confusion(matrix, tuple(classes))

    @property
    def accuracy(self) -> float:
        return float(self.matrix.trace() / max(self.matrix.sum(), 1))

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that have samples."""
        return float(self.recall.sum() / max(self.matrix.any(axis=1).sum(), 1))

    @property
    def recall(self) -> np.ndarray:
        return self._hits_among(self.matrix.sum(axis=1))

    @property
    def precision(self) -> np.ndarray:
        return self._hits_among(self.matrix.sum(axis=0))

    @property
    def f1(self) -> np.ndarray:
        return 2 * self._hits_among(self.matrix.sum(axis=0) + self.matrix.sum(axis=1))

    def _hits_among(self, totals: np.ndarray) -> np.ndarray:
        return np.asarray(self.matrix.diagonal() / np.maximum(totals, 1))

    def as_dict(self) -> dict[str, Any]:
        return {
            "classes": list(self.classes),
            "samples": int(self.matrix.sum()),
            "accuracy": self.accuracy,
            "balanced_accuracy": self.balanced_accuracy,
            "precision": self.precision.tolist(),
            "recall": self.recall.tolist(),
            "f1": self.f1.tolist(),
            "confusion": self.matrix.tolist(),
        }

    def table(self) -> Table:
        table = Table("true \\ predicted", box=None)
        for name in (*self.classes, "recall"):
            table.add_column(Text(name), justify="right")
        for name, counts, recall in zip(self.classes, self.matrix, self.recall, strict=True):
            table.add_row(Text(name), *map(str, counts), f"{recall:.1%}" if counts.any() else "")
        return table


@dataclass(frozen=True)
class Errors:
    """How far a regression's outputs lie from their targets, in the targets' units."""

    samples: int
    mean_error: float  # of the absolute differences
    worst_error: float
    worst_sample: int  # counted from 0
    target_deviation: float  # how much the targets vary from sample to sample, to compare the errors with

    @staticmethod
    def of(targets: np.ndarray, outputs: np.ndarray) -> Errors:
        """A target that is NaN or infinite is missing, and its sample is left out."""
        (known,) = np.nonzero(np.isfinite(targets).all(axis=1))
        if not known.size:
            raise BadInput("every sample has a target that is NaN or infinite")
        truth = targets[known].astype(float)
        differences = np.abs(outputs.reshape(targets.shape)[known] - truth)
        worst_sample = int(known[differences.max(axis=1).argmax()])
        deviation = float(np.sqrt(truth.var(axis=0).mean()))
        return Errors(len(known), float(differences.mean()), float(differences.max()), worst_sample, deviation)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return (
            f"Mean error {self.mean_error:.4g}, worst {self.worst_error:.4g} (sample {self.worst_sample}), "
            f"where the targets' deviation is {self.target_deviation:.4g}"
        )


def class_names(samples: Samples, output_size: int, model_classes: Sequence[str] = ()) -> tuple[str, ...]:
    """The classes of an output with so many scores, checked against the samples' labels."""
    assert samples.labels is not None
    count = max(output_size, 2)
    if count > MAX_CLASSES:
        raise BadInput(f"the model's first output has {count:,} values, too many to be the scores of classes")
    names = tuple(model_classes or samples.classes or map(str, range(count)))
    if len(names) != count:
        raise BadInput(
            f"the labels name {len(names)} classes and the model scores {count}, so their order is unknown; "
            "give samples of every class, or label them by number"
        )
    if not -1 <= samples.labels.min() <= samples.labels.max() < count:
        low, high = samples.labels.min(), samples.labels.max()
        raise BadInput(f"the labels run from {low} to {high}, and the model's classes from 0 to {count - 1}")
    return names


def score(samples: Samples, scores: np.ndarray, model_classes: Sequence[str] = ()) -> Confusion:
    """Compare one output's real values for all the samples with their labels."""
    assert samples.labels is not None
    return Confusion.of(samples.labels, predictions(scores), class_names(samples, scores[0].size, model_classes))
