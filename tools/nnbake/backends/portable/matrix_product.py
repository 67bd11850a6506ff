"""Products of two computed matrices, a row by four columns at a time."""

from dataclasses import replace

import numpy as np

from nnbake.backends.kernel import Code, Kernel, Rows, Variant, Window
from nnbake.backends.machine import Machine
from nnbake.backends.portable.rescale_forms import Form, cheapest_form
from nnbake.backends.portable.weights import LANES
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.problems import MatrixProduct, row_count

_TERM_CYCLES = 18  # for one element of a row and four columns
_LONG_SUM_CYCLES = 20  # more, where the sums take 64 bits
_TILE_CYCLES = 25
_CODE_BYTES = 450


def matrix_product(problem: MatrixProduct, machine: Machine) -> Kernel:
    (rows, depth, columns), form = problem.sizes, cheapest_form(problem.rescale)
    term = _TERM_CYCLES + (_LONG_SUM_CYCLES if form.kind == "plain" else 0)
    tile = depth * term + LANES * form.cycles_in_c + _TILE_CYCLES
    cycles = rows * ceil_div(columns, LANES) * tile
    return product_kernel(problem, machine, form, Code("matrix_product"), cycles, _CODE_BYTES)


def product_kernel(
    problem: MatrixProduct, machine: Machine, form: Form, code: Code, cycles_each: float, size: int, scratch: int = 0
) -> Kernel:
    """The code takes `size` bytes, and loops as each_product.j2 does. Where nothing broadcasts, it runs in bands."""
    products, count = len(problem.pairs), row_count(problem.output)
    in_step = products > 1 and bool((problem.pairs == np.arange(products)[:, None]).all())
    constants = {"parameters": np.append(form.bias, form.words).astype(np.int32)}
    if not in_step:
        constants["pairs"] = problem.pairs.astype(np.int32)
    values = code.values | {"problem": problem, "form": form, "banded": in_step}
    code = replace(code, values=values, constants=constants, scalars={"count": products // (count if in_step else 1)})

    def variants(band: int) -> list[Variant]:
        calls = ceil_div(count, band) if in_step else 1
        cycles = products * cycles_each + calls * machine.call(size)
        return [Variant(lambda: code, cycles, size + code.constant_bytes, scratch)]

    return Kernel(problem, variants, Rows(count, (Window(count), Window(count))) if in_step else None)
