"""Layers that sum weighted inputs, all in one form: filters, and the windows of the input that they are laid on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnbake.ir import Op, Tensor
from nnbake.ir.ops.lstm import LSTM
from nnbake.ir.ops.windows import window_axes
from nnbake.ir.sliding import Axis

PADDING = -1  # in a window, a tap that lies outside the input

_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
_WEIGHT_POSITIONS = {"FULLY_CONNECTED": [1], "SVDF": [1], LSTM: [1, 2, 3, 4]} | {kind: [1] for kind in _CONVOLUTIONS}
_RESCALED_SUMS = ("FULLY_CONNECTED", *_CONVOLUTIONS)  # Their result is the sum itself, rescaled and clamped.


@dataclass(frozen=True)
class Filters:
    op: Op
    weights: np.ndarray  # real values: a row for each filter, and a column for each tap

    @property
    def source(self) -> Tensor:
        return self.op.inputs[0]

    @property
    def gives_its_sums(self) -> bool:
        return self.op.kind in _RESCALED_SUMS

    @cached_property
    def windows(self) -> np.ndarray:
        """A row for each position of the first filter, holding the flat index in the source that each tap reads."""
        elements = np.arange(self.source.size, dtype=np.int32)
        if self.op.kind not in _CONVOLUTIONS:
            return elements.reshape(-1, self.weights.shape[1])
        down, across = window_axes(self.op)
        rows, columns = _taps(down)[:, None, :, None], _taps(across)[None, :, None, :]
        image = elements.reshape(self.source.shape)[..., : self._depth]
        bordered = np.pad(image, [(0, 0), (0, 1), (0, 1), (0, 0)], constant_values=PADDING)
        return bordered[:, rows, columns].reshape(-1, self.weights.shape[1])

    @cached_property
    def channels(self) -> np.ndarray:
        """The first channel that each filter reads, which is to be added to a window's indices."""
        count = len(self.weights)
        groups = self.source.shape[-1] // self._depth if self.op.kind in _CONVOLUTIONS else 1
        return np.arange(count) // (count // groups) * self._depth

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The real sums, with their bias, for these stored values of the source. They are in the result's order."""
        real = (values.ravel().astype(float) - self.source.zero_point) * (self.source.scale or 1)
        sums = np.empty((len(self.windows), len(self.weights)))
        for channel in np.unique(self.channels):
            taps = np.where(self.windows == PADDING, 0, real[self.windows + channel])
            sums[:, self.channels == channel] = taps @ self.weights[self.channels == channel].T
        bias = self.op.optional(2)
        return (sums + bias.real_values().ravel() if bias and bias.constant else sums).ravel()

    @property
    def _depth(self) -> int:
        return 1 if self.op.kind == "DEPTHWISE_CONV_2D" else self.op.inputs[1].shape[-1]


def filters_of(op: Op) -> Filters | None:
    """The filters of a dense, convolution, LSTM or SVDF layer that are laid on its first input."""
    matrices = [tensor for position in _WEIGHT_POSITIONS.get(op.kind, []) if (tensor := op.optional(position))]
    if not matrices or not all(tensor.constant and tensor.size for tensor in matrices):
        return None
    weights = np.concatenate([tensor.real_values() for tensor in matrices], dtype=float)
    if op.kind == "DEPTHWISE_CONV_2D":
        weights = np.moveaxis(weights, -1, 0)
    return Filters(op, weights.reshape(len(weights), -1))


def _taps(axis: Axis) -> np.ndarray:
    """Return the position that each tap of each window reads, or the axis's length where it reads padding."""
    taps = np.arange(axis.outputs)[:, None] * axis.stride + np.arange(axis.taps) * axis.dilation - axis.before
    return np.where((taps >= 0) & (taps < axis.length), taps, axis.length)
