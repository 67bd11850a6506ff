"""The float kernels in which each output depends on several inputs, with no weights."""

import math

import numpy as np

from nnbake.backends.kernel import Code, Kernel, whole
from nnbake.backends.machine import Machine
from nnbake.backends.portable.pooling import pooling_kernel
from nnbake.backends.portable.reduction import Action, reduction_kernel
from nnbake.ir.float_problems import FloatBilinear, FloatCumulativeSum, FloatPooling, FloatReduction

_LOAD_CYCLES = 4  # for each input, with its share of the loops
_OUTPUT_CYCLES = 14
_PIXEL_CYCLES = 20
_COMPARISON_OPERATIONS = 4
_BILINEAR_OPERATIONS = 12


def pooling(problem: FloatPooling, machine: Machine) -> Kernel:
    operations = _COMPARISON_OPERATIONS if problem.reduction == "max" else 1
    window = problem.y.taps * problem.x.taps * (_LOAD_CYCLES + operations * machine.float_cycles)
    code = Code("float_pooling", {"pool": problem})
    return pooling_kernel(problem, machine, code, problem.depth * (window + _OUTPUT_CYCLES) + _PIXEL_CYCLES)


def total(problem: FloatReduction, machine: Machine) -> Kernel:
    action = Action(problem.function, input_cycles=2 + machine.float_cycles, output_cycles=_OUTPUT_CYCLES)
    return reduction_kernel(
        problem, problem.axes, machine, action, {"count": problem.source.size // problem.output.size}
    )


def cumulative_sum(problem: FloatCumulativeSum, machine: Machine) -> Kernel:
    shape, axis = problem.source.shape, problem.axis
    values = {
        "sum": problem,
        "outer": math.prod(shape[:axis]),
        "length": shape[axis],
        "inner": math.prod(shape[axis + 1 :]),
    }
    cycles = problem.source.size * (2 * _LOAD_CYCLES + machine.float_cycles)
    return whole(problem, machine, Code("float_cumulative_sum", values), cycles=cycles, code_bytes=120)


def bilinear(problem: FloatBilinear, machine: Machine) -> Kernel:
    _, _, width, depth = problem.source.shape
    (rows, down), (columns, across) = problem.down, problem.across
    constants = {
        "tops": (rows * width * depth).astype(np.int32),
        "downs": down.astype(np.float32),
        "lefts": (columns * depth).astype(np.int32),
        "acrosses": across.astype(np.float32),
    }
    code = Code("float_bilinear", {"source": problem.source, "output": problem.output}, constants)
    each = 4 * _LOAD_CYCLES + _BILINEAR_OPERATIONS * machine.float_cycles + _PIXEL_CYCLES / depth
    cycles = problem.output.size * each
    return whole(problem, machine, code, cycles=cycles, code_bytes=300)
