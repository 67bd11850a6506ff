"""Finding the samples with values far beyond those of the rest, such as a sensor's -9999 for a missing reading."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

_TAIL = 0.1  # the usual range is the one that so large a share of the samples leaves at either end
_WIDE_TAIL = 0.4  # the same where outliers are common, which counts only if they are a long way out
# How many widths of the usual range a value must lie beyond it. For normal values, 4 widths are 11 deviations.
_FENCE, _CHANNEL_FENCE, _WIDE_FENCE = 4, 20, 400
_MOST_CHANNELS = 32
_FEWEST_SAMPLES = 10
_RARE = 0.02


@dataclass(frozen=True)
class Outliers:
    found: np.ndarray  # for each sample, whether it has one
    example: str = ""

    @property
    def count(self) -> int:
        return int(self.found.sum())

    @property
    def rare(self) -> bool:
        """So few are taken for faults. More may well be the events that the model is there to find."""
        return self.count <= max(1, _RARE * len(self.found))

    def __str__(self) -> str:
        return f"{self.count} of the {len(self.found)} samples {'has' if self.count == 1 else 'have'} {self.example}"


def find_outliers(inputs: list[np.ndarray], count: int) -> Outliers:
    found, example, farthest = np.zeros(count, bool), "", 1.0
    if count < _FEWEST_SAMPLES:
        return Outliers(found)
    for values, fence in (view for array in inputs if array.dtype.kind == "f" for view in _views(array)):
        lows, highs = values.min(axis=1).astype(float), values.max(axis=1).astype(float)
        for tail, widths in ((_TAIL, fence), (_WIDE_TAIL, _WIDE_FENCE)):
            low, high = np.quantile(lows, tail, method="higher"), np.quantile(highs, 1 - tail, method="lower")
            if high <= low:
                continue
            distances = np.maximum(low - lows, highs - high) / ((high - low) * widths)
            found |= distances > 1
            if distances.max() > farthest:
                farthest, worst = distances.max(), distances.argmax()
                value = lows[worst] if low - lows[worst] > highs[worst] - high else highs[worst]
                usual = lows[distances <= 1].min(), highs[distances <= 1].max()
                example = f"an outlier, such as {value:.6g} where the others have {usual[0]:.3g} to {usual[1]:.3g}"
    return Outliers(found, example) if found.mean() < 0.5 else Outliers(np.zeros_like(found))


def _views(array: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Yield a row for each sample, of all its values and then of each channel's, with the fence that goes with it."""
    yield array.reshape(len(array), -1), _FENCE
    samples = array.reshape(len(array), *(length for length in array.shape[1:] if length > 1))
    # Channels come first or last, and there are fewer of them than rows or time steps.
    axis = 1 if samples.ndim > 2 and samples.shape[1] < samples.shape[-1] else -1
    if samples.ndim > 1 and samples.shape[axis] <= _MOST_CHANNELS:
        for channel in np.moveaxis(samples, axis, 0):
            if len(np.unique(rows := channel.reshape(len(array), -1).max(axis=1))) > len(rows) * _TAIL:
                yield channel.reshape(len(array), -1), _CHANNEL_FENCE
