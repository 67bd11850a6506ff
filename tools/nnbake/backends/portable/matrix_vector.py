"""A matrix times one vector, four rows at a time."""

import numpy as np

from nnbake.backends.kernel import Code, Kernel, whole
from nnbake.backends.machine import Machine
from nnbake.backends.portable.rescale_forms import cheapest_form
from nnbake.backends.portable.weights import byte_offset, stream
from nnbake.ir.problems import MatrixVector

PRODUCT_CYCLES = 4.1  # in four_rows.j2
_LONG_SUM_CYCLES = 3  # more, where the sums take 64 bits
_ROW_CYCLES = 23


def matrix_vector(problem: MatrixVector, machine: Machine) -> Kernel:
    matrix, form = problem.matrix, cheapest_form(problem.rescale)
    values = {
        "form": form,
        "inputs": matrix.shape[1],
        "outputs": len(matrix),
        "output": problem.output,
        "offset": byte_offset(matrix),
    }
    starts, zero_point = form.bias, problem.source.zero_point
    if form.kind != "plain":  # a 32-bit sum may wrap on the way, so it can start with the zero point's share
        starts, zero_point = starts - zero_point * matrix.sum(1, dtype=np.int64), 0
    code = Code("matrix_vector", values | {"zero_point": zero_point}, {"stream": stream(starts, matrix, form.words)})
    cycles = matrix.size * (PRODUCT_CYCLES + (_LONG_SUM_CYCLES if form.kind == "plain" else 0))
    cycles += len(matrix) * (form.cycles_in_c + _ROW_CYCLES) + machine.flash_cycles_per_byte * code.constant_bytes
    return whole(problem, machine, code, cycles=cycles, code_bytes=350)
