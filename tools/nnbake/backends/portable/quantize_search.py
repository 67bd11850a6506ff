"""Quantizing floats to bytes with no arithmetic on floats, which a core without an FPU would do in software.

The output never falls as the input rises, so it is the number of thresholds that the input reaches. A float's key is
the integer of its magnitude's bits, with its sign. Keys are in the same order as floats.
"""

import numpy as np

from nnbake.backends.kernel import Code, Kernel, elementwise, row_width
from nnbake.backends.machine import Machine
from nnbake.backends.portable.elementwise import quantize as by_division
from nnbake.ir import Tensor
from nnbake.ir.problems import Quantize

_INFINITY = 0x7F800000  # as a key
_CYCLES_EACH = 70
_CODE_BYTES = 150


def quantize(problem: Quantize, machine: Machine) -> Kernel:
    output, dividing = problem.output, by_division(problem, machine)
    if output.itemsize > 1:
        return dividing
    scalars = {"width": row_width(output)}
    code = Code("quantize_search", {"dtype": output.dtype}, {"thresholds": thresholds(output)}, scalars)
    searching = elementwise(problem, machine, code, cycles_each=_CYCLES_EACH, code_bytes=_CODE_BYTES)
    return Kernel(problem, lambda band: [*searching.variants(band), *dividing.variants(band)], searching.rows)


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
