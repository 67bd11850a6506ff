"""Element-wise kernels, which do whole blocks of bytes in assembly and leave the rest to the portable loop."""

import numpy as np

from nnbake.backends.kernel import Code, Kernel, elementwise, has_parts, row_width
from nnbake.backends.machine import Machine
from nnbake.backends.portable import elementwise as in_c
from nnbake.backends.portable.binary import Block, binary_kernel
from nnbake.backends.portable.formulas import formula_of
from nnbake.ir.problems import Binary, Lookup, Quantize

_BLOCKS = {
    "weighted_sum": Block("weighted_sum_block", cycles_each=7),
    "multiply": Block("multiply_block", cycles_each=8.5),
}
_QUANTIZE_CYCLES = 22  # for each value, besides its division
_DIVISION_CYCLES = 14  # on any core, as nothing overlaps it
_GREATEST_SHIFTS = {"weighted_sum": 31, "multiply": 22}  # the product's zero point is added before its shift


def binary(problem: Binary, machine: Machine) -> Kernel:
    """The blocks clamp by saturating, so they serve only the whole range of int8 or, for a sum, of uint8."""
    formula = formula_of(problem)
    saturates = problem.output.itemsize == 1 and problem.limits == (
        (0, 255) if formula.values.get("unsigned") else (-128, 127)
    )
    has_block = saturates and 0 < formula.shift <= _GREATEST_SHIFTS.get(formula.name, 0)
    return binary_kernel(problem, machine, formula, _BLOCKS[formula.name] if has_block else None)


def lookup(problem: Lookup, machine: Machine) -> Kernel:
    if has_parts(problem):
        return in_c.lookup(problem, machine)
    scalars = {"width": row_width(problem.output)}
    if np.array_equal(problem.table.view(np.uint8), np.arange(256) ^ 0x80):
        return elementwise(problem, machine, Code("flip_sign", scalars=scalars), cycles_each=1.1, code_bytes=90)
    code = Code("lookup", {"block": "lookup_block"}, {"table": problem.table}, scalars)
    return elementwise(problem, machine, code, cycles_each=4, code_bytes=150)


def quantize(problem: Quantize, machine: Machine) -> Kernel:
    return in_c.quantize(problem, machine, cycles_each=_QUANTIZE_CYCLES + _DIVISION_CYCLES / machine.pace)
