"""SOFTMAX and LOG_SOFTMAX along the last axis. The exponentials come from tables that are made here."""

from collections.abc import Callable

import numpy as np

from nnbake.compiler.lowering.registry import lowers
from nnbake.ir import Op
from nnbake.ir.arithmetic.fixed_point import exp_of_negative, multiplier_words, multiply_rounding_twice, round_half_away
from nnbake.ir.ops.softmax import SoftmaxAttributes
from nnbake.ir.problems import LogSoftmax, Lowered, Softmax, Softmax16


@lowers("SOFTMAX")
def softmax(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    step = SoftmaxAttributes.of(op).beta * source.scale
    if source.dtype == "int16":
        exp, reciprocal = _knots(np.exp, -10, 0), _knots(lambda x: 1 / (1 + x), 0, 1)
        return [Softmax16(source, output, step / (10 / 65535), exp, reciprocal)]
    return [Softmax(source, output, _exponentials(step, 8 * output.itemsize))]


@lowers("LOG_SOFTMAX")
def log_softmax(op: Op) -> Lowered:
    source = op.inputs[0]
    return [LogSoftmax(source, op.outputs[0], _exponentials(source.scale, 8), *_distance_scaling(source.scale))]


def _distance_scaling(step: float) -> tuple[int, int, int]:
    """The multiplier and exponent that give a distance 26 fraction bits, and the greatest distance that has room."""
    multiplier, exponent = multiplier_words(min(step * 2**26, 2**31 - 1))
    return multiplier, exponent, min(255, (31 << 26) >> exponent)


def _exponentials(step: float, bits: int) -> np.ndarray:
    """exp(-step * i) for each distance i from the largest input, up to the first too small to change a result."""
    multiplier, exponent, radius = _distance_scaling(step)
    distances = np.arange(radius + 1)
    table = np.append(exp_of_negative(multiply_rounding_twice(-distances, multiplier, exponent), 5, 32), 0)
    return table[: np.flatnonzero(table >= 1 << min(11, 29 - bits))[-1] + 2].astype(np.int32)


def _knots(function: Callable[[np.ndarray], np.ndarray], start: float, end: float) -> np.ndarray:
    """513 values with 15 fraction bits, each moved by half the error of interpolating after it."""
    exact = function(np.linspace(start, end, 1025)) * 32768
    knots = round_half_away(exact[::2])
    error = round_half_away((exact[2::2] + knots[:-1]) / 2) - round_half_away(exact[1::2])
    return np.minimum(knots - np.append(round_half_away(error / 2), 0), 32767).astype(np.int16)
