"""Bilinear resizing."""

import numpy as np

from nnbake.backends.kernel import Code, Kernel, whole
from nnbake.backends.machine import Machine
from nnbake.ir.problems import Bilinear

_ELEMENT_CYCLES = 24
_PIXEL_CYCLES = 20


def bilinear(problem: Bilinear, machine: Machine) -> Kernel:
    source, output = problem.source, problem.output
    _, _, width, depth = source.shape
    down, across = problem.down * [width * depth, width * depth, 1], problem.across * [depth, depth, 1]
    constants = {"down": down.astype(np.int32), "across": across.astype(np.int32)}
    code = Code("resize_bilinear", {"source": source, "output": output}, constants)
    cycles = output.size * (_ELEMENT_CYCLES + _PIXEL_CYCLES / depth)
    return whole(problem, machine, code, cycles=cycles, code_bytes=260)
