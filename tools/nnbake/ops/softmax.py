"""SOFTMAX along the last axis. The exponentials come from tables made here; the rest runs on the target."""

from collections.abc import Callable

import numpy as np

from nnbake.ir import Op
from nnbake.ir.arithmetic.fixed_point import exp_of_negative, multiplier_words, multiply_rounding_twice, round_half_away
from nnbake.ir.ops.softmax import SoftmaxAttributes
from nnbake.kernels import Code, Lowered, elementwise
from nnbake.kernels.kernel import row_count
from nnbake.ops.registry import operator


@operator("SOFTMAX")
def softmax(op: Op) -> Lowered:
    source, output = op.inputs[0], op.outputs[0]
    scalars = {"width": output.size // row_count(output), "classes": output.shape[-1]}
    if source.dtype == "int16":
        step = source.scale * SoftmaxAttributes.of(op).beta / (10 / 65535)
        scalars |= zip(("multiplier", "exponent"), multiplier_words(step), strict=True)
        tables = {"exp_knots": _knots(np.exp, -10, 0), "reciprocal_knots": _knots(lambda x: 1 / (1 + x), 0, 1)}
        code = Code("kernels/softmax16.c.j2", constants=tables, scalars=scalars)
        return [elementwise([source], output, code, 58, code_bytes=330)]
    bits = 8 * output.itemsize
    table = _exponentials(SoftmaxAttributes.of(op).beta * source.scale, bits)
    values = {"bits": bits, "lowest": np.iinfo(output.dtype).min}
    code = Code("kernels/softmax.c.j2", values, {"exponentials": table}, scalars | {"last": len(table) - 1})
    return [elementwise([source], output, code, 50 + 100 / output.shape[-1], code_bytes=330)]


def _exponentials(step: float, bits: int) -> np.ndarray:
    """exp(-step * i) for each distance i from the largest input, up to the first too small to change a result."""
    multiplier, exponent = multiplier_words(min(step * 2**26, 2**31 - 1))
    distances = np.arange(min(255, (31 << 26) >> exponent) + 1)
    table = np.append(exp_of_negative(multiply_rounding_twice(-distances, multiplier, exponent), 5, 32), 0)
    return table[: np.flatnonzero(table >= 1 << min(11, 29 - bits))[-1] + 2].astype(np.int32)


def _knots(function: Callable[[np.ndarray], np.ndarray], start: float, end: float) -> np.ndarray:
    """513 values with 15 fraction bits, each moved by half the error of interpolating after it."""
    exact = function(np.linspace(start, end, 1025)) * 32768
    knots = round_half_away(exact[::2])
    error = round_half_away((exact[2::2] + knots[:-1]) / 2) - round_half_away(exact[1::2])
    return np.minimum(knots - np.append(round_half_away(error / 2), 0), 32767).astype(np.int16)
