"""What calibration remembers of a tensor's values, and the range that follows from it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:  # LiteRT's worker imports this module, and has no use for the IR.
    from nnbake.ir.ops.quantization import Range

# A value's bin is its float32 without the last 18 bits. So bins are 2 to 3% wide at any size, and need no range first.
_DROPPED_BITS = 18
_BINS = 1 << (32 - _DROPPED_BITS)
_SHRINKINGS = np.geomspace(1, 1 / 8, 43)  # tried for each end of a range
_HEADROOMS = np.linspace(0, 2, 9)  # tried beyond it, in lengths over which the tail thins out by a factor of e
_TAIL_VALUES = 8


@dataclass
class Statistics:
    """Zero is always inside the range, because it must be exact."""

    low: float = 0.0
    high: float = 0.0
    lowest_peak: float = np.inf  # the least of the maxima along the last axis; only noted for the input of a softmax
    channel_sums: np.ndarray = field(default_factory=lambda: np.zeros(1))  # along all axes but the last
    rows: int = 0  # the number of terms in each of those sums
    bins: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint32))  # those that are not empty
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    def include(self, values: np.ndarray, peaks: bool = False) -> None:
        """Take in float32 values, with the tensor's own last axis. NaN makes the range NaN."""
        if not values.size:
            return
        rows = np.ascontiguousarray(values).reshape(-1, values.shape[-1] if values.ndim else 1)
        self.low, self.high = float(rows.min(initial=self.low)), float(rows.max(initial=self.high))
        if peaks:
            self.lowest_peak = min(self.lowest_peak, float(rows.max(axis=1).min()))
        with np.errstate(all="ignore"):
            self.channel_sums = self.channel_sums + np.ones(len(rows), np.float32) @ rows
        self.rows += len(rows)
        counts = np.bincount(rows.view(np.uint32).ravel() >> _DROPPED_BITS, minlength=_BINS)
        counts[self.bins] += self.counts
        self.bins = np.flatnonzero(counts > 0).astype(np.uint32)
        self.counts = counts[self.bins]

    @property
    def channel_means(self) -> np.ndarray:
        return self.channel_sums / max(self.rows, 1)

    def best_int8_range(self, wanted: Range, trims: bool) -> Range:
        """Return the range for which rounding and clipping make the least squared error together, on new samples.

        Values beyond `wanted` are clipped at no cost. Unless it `trims`, the range holds all others that were seen.
        """
        centres = (self.bins << _DROPPED_BITS | 1 << (_DROPPED_BITS - 1)).view(np.float32).astype(float)
        values = centres.clip(max(self.low, wanted[0]), min(self.high, wanted[1]))
        rounded = self.counts[np.abs(values) > np.finfo(np.float32).tiny].sum()  # zeros are exact in any range
        depths, below = _ends(-values, self.counts, -self.low, -wanted[0], trims)
        heights, above = _ends(values, self.counts, self.high, wanted[1], trims)
        steps = (depths[:, None] + heights) / 255
        errors = rounded * steps**2 / 12 + below[:, None] + above
        low, high = np.unravel_index(errors.argmin(), errors.shape)
        return -float(depths[low]), float(heights[high])


def _ends(values: np.ndarray, counts: np.ndarray, seen: float, wanted: float, trims: bool) -> tuple[np.ndarray, ...]:
    """Return places where a range could end above, and the squared error of clipping at each.

    Among as many new values, one is expected beyond the greatest seen. The tail is taken to fall off exponentially,
    at the rate that the last few values show. That matters where there are few values, as in a model's last layers.
    """
    greatest = min(seen, wanted)
    order = np.argsort(-values)[: _TAIL_VALUES + 1]
    tail = np.repeat(values[order], np.minimum(counts[order], _TAIL_VALUES + 1))[: _TAIL_VALUES + 1].clip(0)
    decay = float(np.mean(tail[:-1] - tail[-1])) if len(tail) > 1 and seen < wanted else 0.0
    ends = np.minimum(greatest + decay * _HEADROOMS, wanted)
    ends = np.concatenate([ends, greatest * _SHRINKINGS]) if trims else ends
    errors = np.maximum(values - ends[:, None], 0) ** 2 @ counts
    if decay:
        headroom, trimmed = np.maximum(ends - greatest, 0), np.maximum(greatest - ends, 0)
        errors += decay**2 * np.exp(-headroom / decay) * 2 + trimmed * (trimmed + 2 * decay)
    return ends, errors
