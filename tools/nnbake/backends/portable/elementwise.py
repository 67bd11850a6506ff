"""The kernels that map each element, or each vector of scores, by itself."""

import numpy as np

from nnbake.backends.kernel import Code, Kernel, elementwise, has_parts, row_width
from nnbake.backends.machine import Machine
from nnbake.ir.arithmetic.fixed_point import multiplier_words
from nnbake.ir.problems import (
    Curve16,
    Dequantize,
    LogSoftmax,
    Lookup,
    Quantize,
    Requantize,
    Sigmoid16,
    Softmax,
    Softmax16,
    UnitVectors,
    pitch_of,
)

_PIXEL_CYCLES = 8  # to step over the channels that belong to other parts
_RECIPROCAL_CYCLES = 100  # for each vector of scores
_MANY_SCORES = 128  # as in attention, which are worth the code that takes four at a time
_LOGARITHM_CYCLES = 220
_INVERSE_ROOT_CYCLES = 250


def lookup(problem: Lookup, machine: Machine) -> Kernel:
    output, table = problem.output, {"table": problem.table}
    if not has_parts(problem):
        code = Code("lookup", {"block": None}, table, {"width": row_width(output)})
        return elementwise(problem, machine, code, cycles_each=9, code_bytes=50)
    depth = output.shape[-1]
    values = {"depth": depth, "pitches": (pitch_of(problem.source, depth), pitch_of(output, depth))}
    code = Code("lookup_pixels", values, table, {"pixels": row_width(output) // depth})
    return elementwise(problem, machine, code, cycles_each=8 + _PIXEL_CYCLES / depth, code_bytes=120)


def requantize(problem: Requantize, machine: Machine) -> Kernel:
    output, word = problem.output, np.iinfo(np.int32)
    values = {
        "above": multiplier_words(problem.above),
        "below": multiplier_words(problem.below),
        "input_zero": problem.source.zero_point,
        "output_zero": output.zero_point,
        "limits": [min(max(limit - output.zero_point, word.min), word.max) for limit in problem.limits],
    }
    code = Code("requantize", values, scalars={"width": row_width(output)})
    return elementwise(problem, machine, code, cycles_each=20, code_bytes=100)


def quantize(problem: Quantize, machine: Machine, cycles_each: float) -> Kernel:
    output, bounds = problem.output, np.iinfo(problem.output.dtype)
    floats = np.array([output.scale, bounds.min - output.zero_point, bounds.max - output.zero_point], np.float32)
    code = Code("quantize", {}, {"floats": floats}, {"width": row_width(output), "zero_point": output.zero_point})
    return elementwise(problem, machine, code, cycles_each=cycles_each, code_bytes=110)


def dequantize(problem: Dequantize, machine: Machine, cycles_each: float = 75) -> Kernel:
    """The default cost is that of a core without an FPU."""
    source = problem.source
    scalars = {"width": row_width(problem.output), "zero_point": source.zero_point}
    code = Code("dequantize", {}, {"scale": np.array([source.scale], np.float32)}, scalars)
    return elementwise(problem, machine, code, cycles_each=cycles_each, code_bytes=50)


def sigmoid16(problem: Sigmoid16, machine: Machine) -> Kernel:
    scalars = {"width": row_width(problem.output), "multiplier": problem.multiplier, "shift": problem.shift}
    code = Code("sigmoid16", {"tanh": problem.tanh}, {"knots": problem.knots}, scalars)
    return elementwise(problem, machine, code, cycles_each=33, code_bytes=130)


def softmax(problem: Softmax, machine: Machine) -> Kernel:
    output, table, classes = problem.output, problem.exponentials, problem.output.shape[-1]
    batch, cycles_each, code_bytes = (4, 33, 620) if output.size >= _MANY_SCORES and classes >= 8 else (1, 45, 330)
    values = {"bits": 8 * output.itemsize, "lowest": np.iinfo(output.dtype).min, "batch": batch}
    scalars = {"width": row_width(output), "classes": classes, "last": len(table) - 1}
    code = Code("softmax", values, {"exponentials": table}, scalars)
    return elementwise(
        problem, machine, code, cycles_each=cycles_each + _RECIPROCAL_CYCLES / classes, code_bytes=code_bytes
    )


def softmax16(problem: Softmax16, machine: Machine) -> Kernel:
    output, (multiplier, exponent) = problem.output, multiplier_words(problem.step)
    scalars = {"width": row_width(output), "classes": output.shape[-1], "multiplier": multiplier, "exponent": exponent}
    tables = {"exp_knots": problem.exp_knots, "reciprocal_knots": problem.reciprocal_knots}
    return elementwise(problem, machine, Code("softmax16", {}, tables, scalars), cycles_each=58, code_bytes=330)


def curve16(problem: Curve16, machine: Machine) -> Kernel:
    scalars = {"width": row_width(problem.output), "least": problem.least}
    code = Code("curve16", {}, {"knots": problem.knots}, scalars)
    return elementwise(problem, machine, code, cycles_each=22, code_bytes=80)


def log_softmax(problem: LogSoftmax, machine: Machine) -> Kernel:
    output, table, classes = problem.output, problem.exponentials, problem.output.shape[-1]
    scalars = {"width": row_width(output), "classes": classes, "last": len(table) - 1, "radius": problem.radius}
    scalars |= {"multiplier": problem.multiplier, "exponent": problem.exponent}
    code = Code("log_softmax", {"highest": np.iinfo(output.dtype).max}, {"exponentials": table}, scalars)
    return elementwise(problem, machine, code, cycles_each=55 + _LOGARITHM_CYCLES / classes, code_bytes=650)


def unit_vectors(problem: UnitVectors, machine: Machine) -> Kernel:
    source, depth = problem.source, problem.source.shape[-1]
    scalars = {"width": row_width(source), "depth": depth, "zero_point": source.zero_point}
    code = Code("unit_vectors", {"unsigned": source.dtype == "uint8"}, scalars=scalars)
    return elementwise(problem, machine, code, cycles_each=32 + _INVERSE_ROOT_CYCLES / depth, code_bytes=380)
