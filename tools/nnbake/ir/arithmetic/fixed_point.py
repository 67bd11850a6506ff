"""LiteRT's fixed-point arithmetic, on int64 arrays."""

import numpy as np
from numpy.typing import ArrayLike

from nnbake.ir import Activation, Tensor

ACTIVATION_LIMITS = {
    Activation.NONE: (None, None),
    Activation.RELU: (0.0, None),
    Activation.RELU6: (0.0, 6.0),
    Activation.RELU_N1_TO_1: (-1.0, 1.0),
}


def round_half_away(value: ArrayLike) -> np.ndarray:
    real = np.asarray(value, np.float64)
    whole = np.trunc(real)
    return (whole + np.trunc(2 * (real - whole))).astype(np.int64)


def quantize_multiplier(scale: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """(m, e) with scale = m * 2^(e - 31) and m in [2^30, 2^31), or (0, 0) below 2^-32."""
    fraction, exponent = np.frexp(np.asarray(scale, np.float64))
    multiplier = round_half_away(fraction * 2.0**31)
    carried = multiplier == 1 << 31
    multiplier, exponent = multiplier >> carried, exponent.astype(np.int64) + carried
    vanishes = exponent < -31
    return np.where(vanishes, 0, multiplier), np.where(vanishes, 0, exponent)


def multiplier_words(scale: float) -> list[int]:
    """`quantize_multiplier` for one scale, as plain integers."""
    return [int(number) for number in quantize_multiplier(scale)]


def rounding_shift(value: ArrayLike, shift: ArrayLike) -> np.ndarray:
    """value / 2^shift, ties away from zero."""
    value, shift = np.asarray(value, np.int64), np.asarray(shift, np.int64)
    return (value + ((1 << shift) >> 1) - ((value < 0) & (shift > 0))) >> shift


def multiply_rounding_twice(value: ArrayLike, multiplier: ArrayLike, exponent: ArrayLike) -> np.ndarray:
    """MultiplyByQuantizedMultiplier: a doubling high multiply with ties upward, then a rounding shift."""
    exponent = np.asarray(exponent, np.int64)
    raised = (np.asarray(value, np.int64) << np.maximum(exponent, 0)).astype(np.int32)  # wraps, as LiteRT's does
    return rounding_shift(multiply_fractions(raised, multiplier, 32), np.maximum(-exponent, 0))


def activation_range(activation: Activation, output: Tensor) -> tuple[int, int]:
    """The least and greatest values that a fused activation lets through."""
    limits = np.iinfo(output.dtype)

    def quantized(real: float) -> int:
        steps = min(max(float(np.float32(real) / np.float32(output.scale)), -(2.0**32)), 2.0**32)
        return min(max(output.zero_point + int(round_half_away(steps)), limits.min), limits.max)

    low, high = ACTIVATION_LIMITS[activation]
    return limits.min if low is None else quantized(low), limits.max if high is None else quantized(high)


def is_power_of_two(scale: float) -> bool:
    """As LiteRT judges it, which is loosely."""
    return bool(abs(np.log2(scale) - np.round(np.log2(scale))) < 1e-3)


def multiply_fractions(a: ArrayLike, b: ArrayLike, bits: int) -> np.ndarray:
    """a * b / 2^(bits - 1), ties upward."""
    return (np.asarray(a, np.int64) * np.asarray(b, np.int64) + (1 << bits - 2)) >> bits - 1


def exp_of_negative(value: np.ndarray, integer_bits: int, bits: int) -> np.ndarray:
    """gemmlowp's exp for words of 16 or 32 bits, from value <= 0 with `integer_bits` to a fraction with none."""
    one, quarter = (1 << bits - 1) - 1, 1 << bits - 3 - integer_bits

    def fraction(real: float) -> int:
        return round(real * 2 ** (bits - 1))

    # A series around -1/8 covers the last quarter; each bit of the whole quarters then brings its own factor.
    rest = (value & quarter - 1) - quarter
    x = (rest << integer_bits) + fraction(1 / 8)
    square = multiply_fractions(x, x, bits)
    higher = rounding_shift(multiply_fractions(square, square, bits), 2) + multiply_fractions(square, x, bits)
    series = x + rounding_shift(multiply_fractions(higher, fraction(1 / 3), bits) + square, 1)
    centre = fraction(np.exp(-1 / 8))
    result = np.minimum(centre + multiply_fractions(centre, series, bits), one)
    for bit in range(min(integer_bits + 2, 7)):
        scaled = multiply_fractions(result, fraction(np.exp(-(2**bit) / 4)), bits)
        result = np.where((rest - value) & quarter << bit, scaled, result)
    return np.where(value == 0, one, np.where(value < -128 * quarter, 0, result))
