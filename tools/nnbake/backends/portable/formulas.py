"""What a binary operator does to one pair of elements.

For addition there are two: LiteRT's formula with its six roundings, and a weighted sum that is proved equal to it.
"""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from nnbake.ir import Tensor
from nnbake.ir.arithmetic.fixed_point import multiplier_words, multiply_rounding_twice
from nnbake.ir.problems import Binary, Limits

_VALUES = np.arange(-128, 128)
# The changes to the two weights that are tried: a relative gain for both, which pushes ties away from zero, and a step
# for each.
_NUDGES = [
    *((gain, (0, 0)) for gain in (0, 2**-22, 2**-20, 2**-18, 2**-16)),
    *((0, steps) for size in (6, 24, 96) for steps in product((0, size, -size), repeat=2) if any(steps)),
]


@dataclass(frozen=True)
class Formula:
    """The template of this name defines a function of two elements and `words`."""

    name: str
    words: list[int]
    cycles_each: float
    shift: int = 0  # the last step shifts right by this much, if the formula has such a step
    values: dict[str, Any] = field(default_factory=dict)  # for the template


class _Grid(NamedTuple):
    """This is all that a formula depends on in a tensor."""

    dtype: str
    scale: float
    zero_point: int

    @staticmethod
    def of(tensor: Tensor) -> "_Grid":
        return _Grid(tensor.dtype, tensor.scale, tensor.zero_point)


def formula_of(problem: Binary) -> Formula:
    a, b, output = problem.source, problem.other, problem.output
    clamp = _clamp(problem.limits, output.zero_point)
    match problem.operation:
        case "add" | "subtract" if problem.shifts:
            sign = 1 if problem.operation == "add" else -1
            return Formula("shifted_sum", [*problem.shifts, sign, *problem.limits], cycles_each=14)
        case "add" | "subtract":
            sign = 1 if problem.operation == "add" else -1
            return _addition(_Grid.of(a), _Grid.of(b), _Grid.of(output), sign, problem.limits)
        case "multiply":
            multiplier, exponent = multiplier_words(a.scale * b.scale / output.scale)
            words = [a.zero_point, b.zero_point, multiplier, exponent, *clamp]
            shrinks_bytes = a.itemsize == b.itemsize == 1 and exponent < 0
            values = {"shrinks_bytes": shrinks_bytes, "spans_int8": shrinks_bytes and problem.limits == (-128, 127)}
            return Formula("multiply", words, cycles_each=23, shift=-exponent, values=values)
        case "divide":
            words = [a.zero_point, b.zero_point, *multiplier_words(a.scale / (b.scale * output.scale)), *clamp]
            return Formula("divide", words, cycles_each=138)
        case "squared_difference":
            return _squared_difference(problem, clamp)
        case "prelu":
            above, below = multiplier_words(a.scale / output.scale), multiplier_words(a.scale * b.scale / output.scale)
            return Formula("prelu", [a.zero_point, b.zero_point, *above, *below, *clamp], cycles_each=18)
        case "maximum" | "minimum":  # LiteRT compares the stored values, whatever their scales
            return Formula("extreme", [0 if problem.operation == "maximum" else -1], cycles_each=11)


def _clamp(limits: Limits, zero_point: int) -> list[int]:
    """The limits apply before the zero point is added."""
    return [*(limit - zero_point for limit in limits), zero_point]


def _squared_difference(problem: Binary, clamp: list[int]) -> Formula:
    a, b = problem.inputs
    common = 2 * max(a.scale, b.scale)
    scales = a.scale / common, b.scale / common, common**2 / (2**14 * problem.output.scale)
    for_a, for_b, for_square = ([multiplier, -exponent] for multiplier, exponent in map(multiplier_words, scales))
    words = [a.zero_point, *for_a, b.zero_point, *for_b, *for_square, *clamp]
    return Formula("squared_difference", words, cycles_each=40)


@lru_cache(32)  # The proof takes milliseconds, and unrolled steps ask for the same few again and again.
def _addition(a: _Grid, b: _Grid, output: _Grid, sign: int, limits: Limits) -> Formula:
    is_byte = np.dtype(output.dtype).itemsize == 1
    gain, common = 1 << (20 if is_byte else 15), 2 * max(a.scale, b.scale)
    scales = a.scale / common, b.scale / common, common / (gain * output.scale)
    for_a, for_b, for_sum = map(multiplier_words, scales)
    if is_byte and for_sum[1] <= 0:
        unsigned = output.dtype == "uint8"  # the weighted sum then takes each input less 128
        stored = _VALUES + (128 if unsigned else 0)
        first = multiply_rounding_twice((stored - a.zero_point) * gain, *for_a)
        second = multiply_rounding_twice((stored - b.zero_point) * gain, *for_b)
        results = multiply_rounding_twice(first[:, None] + sign * second, *for_sum) + output.zero_point
        if formula := _weighted_sum(a.scale / output.scale, sign * b.scale / output.scale, results, limits):
            whole_range = limits == (stored[0], stored[-1])
            return replace(formula, values={"unsigned": unsigned, "whole_range": whole_range})
    words = [gain, a.zero_point, for_a[0], -for_a[1], b.zero_point, for_b[0], -for_b[1], sign, *for_sum]
    return Formula("add", [*words, *_clamp(limits, output.zero_point)], cycles_each=39)


def _weighted_sum(first: float, second: float, results: np.ndarray, limits: Limits) -> Formula | None:
    """Find integers for which ((a * A >> 8) + (b * B >> 8) + C) >> shift clamps to the same for all 65,536 pairs."""
    largest = max(int(np.abs(results).max()) + 2, 256.1 * max(abs(first), abs(second)))
    shift, (low, high) = min(31 - math.ceil(math.log2(largest)), 24), limits
    if shift < 1:
        return None
    # Beyond a limit, the sum only has to stay beyond it, and within 32 bits.
    least = np.where(results > low, np.minimum(results, high) << shift, -(1 << 31))
    most = np.where(results < high, (np.maximum(results, low) + 1) << shift, 1 << 31) - 1
    for gain, steps in _NUDGES:
        unit = (1 + gain) * 2 ** (shift + 8)
        weights = [round(first * unit) + steps[0], round(second * unit) + steps[1]]
        sums = ((_VALUES * weights[0]) >> 8)[:, None] + ((_VALUES * weights[1]) >> 8)
        addend = int((least - sums).max())
        if addend <= (most - sums).min() and abs(addend) < 1 << 31:
            return Formula("weighted_sum", [*weights, addend, shift, low, high], cycles_each=23, shift=shift)
    return None
