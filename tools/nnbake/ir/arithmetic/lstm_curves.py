"""The int16 logistic and tanh of LiteRT's LSTM, and a table that reproduces them.

Both come from one curve, 16384 / (1 + exp(-x)) for x >= 0: the logistic is twice it, and tanh(x / 2) is four times
it less 32768. LiteRT computes it in 16-bit steps whose rounding shows, so it is not even monotone. The table holds
a straight line for every 512 inputs, and 4 bits of correction for each input.
"""

from functools import cache

import numpy as np

from nnbake.ir.arithmetic.fixed_point import exp_of_negative, multiply_fractions, round_half_away

GATE_BITS = 3  # integer bits of x, for the gates and for cells scaled by 2^-13 or more
KNOTS = 65
TABLE_BYTES = 8 * KNOTS + 32772
_SEGMENT = 512


def _fixed(value: float, integer_bits: int = 0) -> int:
    return int(round_half_away(value * 2 ** (15 - integer_bits)))


EXP_EIGHTH, THIRD = _fixed(np.exp(-1 / 8)), _fixed(1 / 3)
EXP_POWERS = [_fixed(np.exp(-(2.0**power))) for power in range(-2, 3)]
SEED, SEED_SLOPE = _fixed(48 / 17, 2), _fixed(-32 / 17, 2)


def curve(bits: int) -> np.ndarray:
    """At 0..32768, for an x with so many integer bits. The reciprocal takes three Newton steps."""
    half = (exp_of_negative(-np.arange(1, 32769), bits, 16) + 32768) >> 1
    estimate = SEED + multiply_fractions(half, SEED_SLOPE, 16)
    for _ in range(3):
        estimate = estimate + 4 * multiply_fractions(estimate, 8192 - multiply_fractions(half, estimate, 16), 16)
    return np.concatenate([[8192], estimate])


def _fit(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Knots and corrections with values[a] = (a * low half of knot + knot >> 15) + correction[a]."""
    segments = np.pad(values, (0, _SEGMENT - 1), "edge").reshape(KNOTS, _SEGMENT)
    inputs = np.arange(segments.size).reshape(segments.shape)
    slopes = np.clip(np.round(32768 * np.polyfit(inputs[0], segments.T, 1)[0]), 0, 32767).astype(np.int64)[:, None]
    above = segments - ((inputs + 1) * slopes >> 15)
    heights = above.min(1, keepdims=True) >> 1
    corrections = (above - 2 * heights).ravel()[: len(values)]
    assert corrections.max() < 16
    return (heights << 16 | slopes).ravel(), corrections


@cache
def table(fine_bits: int) -> np.ndarray:
    """The knots of the curve with `fine_bits` and of the gates' curve, both backwards; then a byte for each input,
    with the gates' correction in its high half and the other in its low half."""
    (gate_knots, high), (fine_knots, low) = _fit(curve(GATE_BITS)), _fit(curve(fine_bits))
    knots = np.concatenate([gate_knots, fine_knots])[::-1].astype(np.int32)
    return np.concatenate([knots, np.pad(high << 4 | low, (0, 3)).astype(np.uint8).view(np.int32)])
