"""How LiteRT turns each channel's sum of products into an output value."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from nnbake.ir import Activation, Tensor
from nnbake.ir.arithmetic.fixed_point import (
    activation_range,
    multiply_rounding_twice,
    quantize_multiplier,
    round_half_away,
)


class Rounding(Enum):
    TWICE = "twice"  # a 31-bit multiplier, then a rounding shift: convolutions
    FLOAT = "float"  # one rounding of a float64 product: FULLY_CONNECTED
    SHORT = "short"  # a 15-bit multiplier on a 64-bit sum: int16 activations


@dataclass(frozen=True, eq=False)
class Rescale:
    """Arrays have one entry for each channel. A sum is bias + weights . (input - zero point)."""

    rounding: Rounding
    scales: np.ndarray
    bias: np.ndarray
    least: np.ndarray  # the range of sums that any input can give
    most: np.ndarray
    zero_point: int
    low: int
    high: int

    @staticmethod
    def of(
        source: Tensor,
        weights: Tensor,
        matrix: np.ndarray,
        bias: Tensor | None,
        output: Tensor,
        activation: Activation,
        rounding: Rounding,
    ) -> "Rescale":
        """`matrix` is the weights with a row for each output channel."""
        assert weights.quantization
        channels = len(matrix)
        scales = np.broadcast_to(source.scale * np.array(weights.quantization.scales) / output.scale, channels)
        start = bias.values.astype(np.int64).ravel() if bias else np.zeros(channels, np.int64)
        limits = np.iinfo(source.dtype)
        below, above = limits.min - source.zero_point, limits.max - source.zero_point
        positive = np.maximum(matrix, 0).sum(1, dtype=np.int64)
        negative = np.minimum(matrix, 0).sum(1, dtype=np.int64)
        least, most = start + positive * below + negative * above, start + positive * above + negative * below
        return Rescale(rounding, scales, start, least, most, output.zero_point, *activation_range(activation, output))

    @staticmethod
    def of_products(left: Tensor, right: Tensor, terms: int, output: Tensor, rounding: Rounding) -> "Rescale":
        """There is one channel, whose sums are of so many products of two computed tensors."""
        ranges = (np.array([np.iinfo(t.dtype).min, np.iinfo(t.dtype).max]) - t.zero_point for t in (left, right))
        corners = terms * np.multiply.outer(*ranges).ravel()
        least, most, bounds = corners.min(keepdims=True), corners.max(keepdims=True), np.iinfo(output.dtype)
        scales = np.array([left.scale * right.scale / output.scale])
        return Rescale(rounding, scales, np.zeros(1, np.int64), least, most, output.zero_point, bounds.min, bounds.max)

    @cached_property
    def multipliers(self) -> tuple[np.ndarray, np.ndarray]:
        multiplier, exponent = quantize_multiplier(self.scales)
        if self.rounding is Rounding.SHORT:
            multiplier = np.minimum((multiplier + (1 << 15)) >> 16, 0x7FFF)
        return multiplier, exponent

    def apply(self, sums: np.ndarray) -> np.ndarray:
        """The outputs for `sums`, which has a row for each channel."""
        multiplier, exponent = (column[:, None] for column in self.multipliers)
        if self.rounding is Rounding.TWICE:
            scaled = multiply_rounding_twice(sums, multiplier, exponent)
        elif self.rounding is Rounding.SHORT:
            scaled = (sums * multiplier + (1 << (14 - exponent))) >> (15 - exponent)
        else:
            scaled = round_half_away(sums * self.scales[:, None])
        return np.clip(scaled + self.zero_point, self.low, self.high)

    @cached_property
    def output_range(self) -> np.ndarray:
        """The least and the greatest output of each channel, as two columns."""
        reached = self.apply(np.stack([self.least, self.most], 1))
        return np.where(self.wraps[:, None], [self.low, self.high], reached)

    @cached_property
    def wraps(self) -> np.ndarray:
        """The channels in which some input overflows LiteRT's own integers, so that the output is not monotone."""
        largest = np.maximum(-self.least, self.most).astype(np.float64)
        gain = self.scales if self.rounding is Rounding.SHORT else 2.0 ** np.maximum(self.multipliers[1], 0)
        return np.asarray(largest * gain >= 2.0**31)

    @cached_property
    def thresholds(self) -> np.ndarray:
        """For each channel and each level above `low`, the least sum that reaches it, within least..most + 1."""
        levels = np.arange(self.low + 1, self.high + 1)
        least, most = self.least[:, None], self.most[:, None]
        estimate = (levels - self.zero_point - 0.5) / self.scales[:, None]
        short = np.clip(estimate, least, most + 1).astype(np.int64) - 4  # no rounding moves a step this far
        for stride in (4, 2, 1):
            short += stride * (self.apply(short + stride) < levels)
        return np.clip(short + 1, least, most + 1)
