"""Functions of one float, of two, and of a vector."""

import numpy as np

from nnbake.backends.kernel import Code, Kernel, elementwise, has_parts, row_width
from nnbake.backends.machine import Machine
from nnbake.backends.portable.binary import binary_kernel
from nnbake.backends.portable.formulas import Formula
from nnbake.ir import Activation
from nnbake.ir.float_problems import FloatBinary, FloatNormalisation, FloatUnary
from nnbake.ir.problems import pitch_of

_ELEMENT_CYCLES = 7  # to load, store and loop
_ACTIVATION_CYCLES = 4
_FUNCTION_BYTES = 200

# The time that each function of float_math.c.j2 takes, counted in float operations. The others take about three.
_OPERATIONS = {
    **dict.fromkeys(("div", "floor_div", "floor_mod"), 16),
    **dict.fromkeys(("hard_swish", "floor", "ceil", "round"), 14),
    **dict.fromkeys(("exp", "elu", "sqrt", "rsqrt"), 40),
    **dict.fromkeys(("logistic", "tanh", "log", "sin", "cos"), 58),
    **dict.fromkeys(("gelu", "gelu_tanh"), 80),
    "pow": 110,
    "softmax": 56,
    "log_softmax": 56,
    "l2": 10,
}


def _cycles_each(function: str, machine: Machine) -> float:
    return _ELEMENT_CYCLES + _OPERATIONS.get(function, 3) * machine.float_cycles


def unary(problem: FloatUnary, machine: Machine) -> Kernel:
    output = problem.output
    run = output.shape[-1] if has_parts(problem) else 1
    values = {
        "function": problem.function,
        "run": run,
        "pitches": (pitch_of(problem.source, run), pitch_of(output, run)),
    }
    constants = {"slope": np.array([problem.slope], np.float32)} if problem.function == "leaky_relu" else {}
    code = Code("float_unary", values, constants, {"runs": row_width(output) // run})
    cycles = _cycles_each(problem.function, machine)
    code_bytes = _FUNCTION_BYTES if problem.function in _OPERATIONS else 60
    return elementwise(problem, machine, code, cycles_each=cycles, code_bytes=code_bytes)


def binary(problem: FloatBinary, machine: Machine) -> Kernel:
    cycles = _cycles_each(problem.function, machine)
    if problem.activation is not Activation.NONE:
        cycles += _ACTIVATION_CYCLES
    values = {"function": problem.function, "activation": problem.activation}
    return binary_kernel(problem, machine, Formula("float_binary", [0], cycles_each=cycles, values=values), None)


def normalisation(problem: FloatNormalisation, machine: Machine) -> Kernel:
    output, beta = problem.output, {"beta": np.array([problem.beta], np.float32)}
    scalars = {"width": row_width(output), "length": output.shape[-1]}
    code = Code("float_normalisation", {"function": problem.function}, beta, scalars)
    cycles = _cycles_each(problem.function, machine) + 2 * _ELEMENT_CYCLES  # there are three passes
    return elementwise(problem, machine, code, cycles_each=cycles, code_bytes=2 * _FUNCTION_BYTES)
