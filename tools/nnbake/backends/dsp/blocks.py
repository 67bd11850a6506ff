"""Element-wise kernels, which do whole blocks of bytes in assembly and leave the rest to the portable loop."""

from dataclasses import replace

import numpy as np

from nnbake.backends.kernel import Code, Kernel, elementwise, has_parts, row_width
from nnbake.backends.machine import Machine
from nnbake.backends.portable import elementwise as in_c
from nnbake.backends.portable import quantize_table
from nnbake.backends.portable.binary import Block, binary_kernel
from nnbake.backends.portable.formulas import formula_of
from nnbake.ir.problems import Binary, Lookup, Quantize

_BLOCKS = {
    "weighted_sum": Block("weighted_sum_block", cycles_each=7),
    "multiply": Block("multiply_block", cycles_each=8.5),
}
_CLAMP_CYCLES = 3
_QUANTIZE_CYCLES = 22  # for each value, besides its division
_DIVISION_CYCLES = 14  # on any core, as nothing overlaps it
_GREATEST_SHIFTS = {"weighted_sum": 31, "multiply": 22}  # the product's zero point is added before its shift


def binary(problem: Binary, machine: Machine) -> Kernel:
    """The blocks serve int8 and, for a sum, uint8. They saturate, and then apply any limit that is narrower."""
    formula, dtype = formula_of(problem), problem.output.dtype
    has_block = dtype == ("uint8" if formula.values.get("unsigned") else "int8")
    if not (has_block and 0 < formula.shift <= _GREATEST_SHIFTS.get(formula.name, 0)):
        return binary_kernel(problem, machine, formula, None)
    block, bounds = _BLOCKS[formula.name], np.iinfo(dtype)
    sides = zip(("lt", "gt"), problem.limits, (bounds.min, bounds.max), strict=True)
    clamps = [(condition, limit) for condition, limit, bound in sides if limit != bound]
    block = block._replace(cycles_each=block.cycles_each + _CLAMP_CYCLES * len(clamps))
    return binary_kernel(problem, machine, replace(formula, values=formula.values | {"clamps": clamps}), block)


def lookup(problem: Lookup, machine: Machine) -> Kernel:
    if has_parts(problem):
        return in_c.lookup(problem, machine)
    scalars = {"width": row_width(problem.output)}
    if np.array_equal(problem.table.view(np.uint8), np.arange(256) ^ 0x80):
        return elementwise(problem, machine, Code("flip_sign", scalars=scalars), cycles_each=1.1, code_bytes=90)
    code = Code("lookup", {"block": "lookup_block"}, {"table": problem.table}, scalars)
    return elementwise(problem, machine, code, cycles_each=4, code_bytes=150)


def quantize(problem: Quantize, machine: Machine) -> Kernel:
    return quantize_table.quantize(problem, machine, dividing=_QUANTIZE_CYCLES + _DIVISION_CYCLES / machine.pace)
