"""Quantizing floats to bytes with no division, which is slow even on a core with an FPU.

The output never falls as the input rises, so it is the number of thresholds that the input reaches. A float's key is
the integer of its magnitude's bits, with its sign. Keys are in the same order as floats. A rough product of
mantissas narrows the output down to two levels, and the threshold between them decides.
"""

import math

import numpy as np

from nnbake.backends.kernel import Code, Kernel, elementwise, row_width
from nnbake.backends.machine import Machine
from nnbake.backends.portable.elementwise import quantize as by_division
from nnbake.ir import Tensor
from nnbake.ir.problems import Quantize

_INFINITY = 0x7F800000  # as a key
_NEVER = (1 << 31) - 1  # the threshold after the highest level
_EXPONENT_BIAS = 127
_MANTISSA_BITS = 14  # of the float and of the scale's reciprocal; the estimate is then within a tenth of a step
_LEAST_SCALE, _LARGEST_SCALE = 2.0**-100, 2.0**100  # every float that matters is then normal and finite

_CYCLES_EACH = 36
_SOFT_FLOAT_CYCLES = 330
_CODE_BYTES = 150


def quantize(problem: Quantize, machine: Machine, dividing: float = _SOFT_FLOAT_CYCLES) -> Kernel:
    """`dividing` is the cycles for one value without the table."""
    output, divided = problem.output, by_division(problem, machine, dividing)
    if output.itemsize > 1 or not _LEAST_SCALE < output.scale < _LARGEST_SCALE:
        return divided
    scalars = {"width": row_width(output), "zero_level": output.zero_point - int(np.iinfo(output.dtype).min)}
    values, table = {"dtype": output.dtype, "bits": _MANTISSA_BITS}, np.append(thresholds(output), _NEVER)
    code = Code("quantize_table", values, {"thresholds": table.astype(np.int32)}, scalars | _estimate(output.scale))
    tabled = elementwise(problem, machine, code, cycles_each=_CYCLES_EACH, code_bytes=_CODE_BYTES)
    return Kernel(problem, lambda band: [*tabled.variants(band), *divided.variants(band)], tabled.rows)


def _estimate(scale: float) -> dict[str, int]:
    """A magnitude is about mantissa * reciprocal >> (shift - its exponent field) steps.

    It is first brought within a quarter of a step and 257 steps, which changes no result and keeps the shift in range.
    """
    least, largest = np.array([scale / 4, scale * 257], np.float32).view(np.int32).tolist()
    fraction, exponent = math.frexp(1 / scale)
    shift = 2 * _MANTISSA_BITS - 1 + _EXPONENT_BIAS - exponent
    return {"least": least, "largest": largest, "reciprocal": round(fraction * 2**_MANTISSA_BITS), "shift": shift}


def thresholds(output: Tensor) -> np.ndarray:
    """Each level but the lowest gets the least key that reaches it, which is found by bisection."""
    steps = np.arange(1, 256) + np.iinfo(output.dtype).min - output.zero_point
    below, reaching = np.full(len(steps), -_INFINITY), np.full(len(steps), _INFINITY)
    while (reaching - below).max() > 1:
        keys = (below + reaching) // 2
        floats = np.copysign(np.abs(keys).astype(np.int32).view(np.float32), keys, dtype=np.float32)
        with np.errstate(over="ignore", under="ignore"):
            quotients = (floats / np.float32(output.scale)).astype(np.float64)
        reaches = np.where(steps > 0, quotients >= steps - 0.5, quotients > steps - 0.5)  # ties go away from zero
        below, reaching = np.where(reaches, below, keys), np.where(reaches, keys, reaching)
    return reaching.astype(np.int32)
