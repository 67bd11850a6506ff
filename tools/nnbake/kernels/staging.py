"""Copying a band of input into scratch as int16, less its zero point and with its padding written out.

The loops that follow then need no border cases, and the output is free to overwrite the input.
"""

from dataclasses import dataclass

import numpy as np

from nnbake.ir import Tensor
from nnbake.ir.sliding import Axis


def shuffle(weights: np.ndarray) -> np.ndarray:
    """Put the last axis in the order of a shuffled staging."""
    return weights.reshape(*weights.shape[:-1], -1, 2, 2).swapaxes(-2, -1).reshape(weights.shape)


@dataclass(frozen=True)
class Staging:
    """Values for lib/stage.j2. Lengths count elements."""

    dtype: str  # of the input
    zero_point: int
    source_pitch: int
    before: int
    used: int
    pitch: int
    shuffled: bool  # each four elements are in the order 0 2 1 3, as SXTB16 leaves them

    @staticmethod
    def of(source: Tensor, x: Axis, channels: int, pitch: int, may_shuffle: bool) -> "Staging":
        shuffled = may_shuffle and source.itemsize == 1 and channels % 4 == 0
        before = min(x.before, x.width) * channels
        return Staging(source.dtype, source.zero_point, x.length * channels, before, x.used * channels, pitch, shuffled)

    @property
    def is_dense(self) -> bool:
        """Rows follow on without gaps, both in the input and in scratch."""
        return self.source_pitch == self.used == self.pitch

    def cycles(self, rows: int) -> float:
        each = (
            1.6
            if self.dtype == "int16"
            else 1.5
            if self.shuffled
            else 2.0 + 0.3 * (self.before % 2 or self.source_pitch % 4 > 0)
        )
        calls = 1 if self.is_dense else rows * (1 + (self.used < self.pitch))
        return rows * (each * self.used + 0.9 * (self.pitch - self.used)) + 35 * calls
