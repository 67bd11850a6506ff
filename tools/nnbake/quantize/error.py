"""The measure of what quantizing costs: the RMS of the difference from float, over the float values' deviation.

The deviation is how much each value varies from sample to sample. An error of 1 is as bad as a constant output.
"""

from dataclasses import dataclass

import numpy as np

from nnbake.quantize.running import Feed

_MOST_QUANTITIES = 16  # an output with up to so many values may hold separate quantities, each in its own unit


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=float))))


def deviation(values: np.ndarray) -> float:
    """Values that never change are measured against their size instead."""
    varies = (values != values[0]).any()
    return rms(values - values.mean(axis=0, dtype=float)) if varies else rms(values) or 1.0


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    return rms(actual.reshape(expected.shape) - expected) / deviation(expected)


@dataclass(frozen=True)
class Judge:
    """It gives a model's outputs the error of the worst of them."""

    feed: Feed
    expected: list[np.ndarray]  # the float model's outputs
    are_real: list[bool]  # for each output; the others are class numbers and the like
    # Masks of the samples. The model must do well on each, and the last has no outliers, which could hide the rest.
    subsets: list[np.ndarray]

    def error_of(self, outputs: list[np.ndarray]) -> float:
        errors = [
            _output_error(actual, expected, subset) if is_real else float(np.mean((actual != expected)[subset]))
            for actual, expected, is_real in zip(outputs, self.expected, self.are_real, strict=True)
            for subset in self.subsets
            if subset.any()
        ]
        return float(np.nan_to_num(np.max(errors, initial=0), nan=np.inf))

    def on_first(self, count: int) -> "Judge":
        expected, subsets = ([array[:count] for array in arrays] for arrays in (self.expected, self.subsets))
        return Judge(self.feed.first(count), expected, self.are_real, subsets)


def _output_error(actual: np.ndarray, expected: np.ndarray, subset: np.ndarray) -> float:
    actual, expected = actual.reshape(len(subset), -1), expected.reshape(len(subset), -1)
    if np.abs(expected).max() <= 1:  # Probabilities have one unit, and no outlier can inflate their deviation.
        return rms((actual - expected)[subset]) / deviation(expected)
    actual, expected = actual[subset], expected[subset]
    errors = [relative_error(actual, expected)]
    if expected.shape[1] <= _MOST_QUANTITIES:
        # A unit that is mostly clamped hardly varies, and would be held to a precision that nobody needs.
        lively = [n for n, column in enumerate(expected.T) if len(np.unique(column)) > max(len(column) / 2, 1)]
        errors += [relative_error(actual[:, n], expected[:, n]) for n in lively]
    return max(errors)
