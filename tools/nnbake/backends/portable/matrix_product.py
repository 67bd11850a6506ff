"""Products of two computed matrices: a row by four columns at a time, or in tiles of pairs.py.

For pairs, each row and each column is staged as a line of words, which ends with its share of the zero points. The
columns are staged once, and the rows a tile's worth at a time.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnbake.backends.kernel import Code, Kernel, Rows, Variant, Window
from nnbake.backends.machine import Machine
from nnbake.backends.portable.pairs import PairTile
from nnbake.backends.portable.rescale_forms import Form, cheapest_in_c
from nnbake.backends.portable.tiles import Runs, short_body
from nnbake.backends.portable.weights import LANES
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.problems import MatrixProduct, row_count

_TERM_CYCLES = 18  # for one element of a row and four columns
_TILE_CYCLES = 25
_CODE_BYTES = 450

_DEEPEST_PAIRED = 1 << 13  # the signed sums then cannot overflow, even with the zero points' shares
_STAGED_PAIR_CYCLES = 11
_LINE_CYCLES = 25
_PAIR_TILE_CYCLES = 25
_TILE_ROW_CYCLES = 50
_PAIRED_DRIVER_BYTES = 420


class Method(NamedTuple):
    """The code loops as each_product.j2 does."""

    code: Code
    cycles_each: float  # for one product
    code_bytes: int
    scratch: int = 0


def matrix_product(problem: MatrixProduct, machine: Machine) -> Kernel:
    (_, depth, _), form = problem.sizes, cheapest_in_c(problem.rescale)
    methods = [_by_four_columns(problem, form)]
    if problem.source.dtype == problem.other.dtype == "int8" and depth <= _DEEPEST_PAIRED and form.kind != "plain":
        methods.append(_in_pairs(problem, machine, form))
    return product_kernel(problem, machine, form, methods)


def _by_four_columns(problem: MatrixProduct, form: Form) -> Method:
    rows, depth, columns = problem.sizes
    tile = depth * _TERM_CYCLES + LANES * form.cycles_in_c + _TILE_CYCLES
    return Method(Code("matrix_product"), rows * ceil_div(columns, LANES) * tile, _CODE_BYTES)


def _in_pairs(problem: MatrixProduct, machine: Machine, form: Form) -> Method:
    """The columns are the tile's vectors, and the rows its channels."""
    rows, depth, columns = problem.sizes
    most_columns, most_rows = (2, 3) if machine.tile_sums >= 6 else (1, machine.tile_sums)
    runs = Runs((0,), ceil_div(depth, 2), 1)
    tile = PairTile(min(columns, most_columns), min(rows, most_rows), runs, 0, short_body(machine))
    pairs, outputs = tile.turns * tile.piece, tile.vectors * tile.channels
    line = pairs * _STAGED_PAIR_CYCLES + _LINE_CYCLES
    tiles = ceil_div(columns, tile.vectors) * (tile.cycles + outputs * form.cycles_in_c + _PAIR_TILE_CYCLES)
    cycles = columns * line + ceil_div(rows, tile.channels) * (tile.channels * line + tiles + _TILE_ROW_CYCLES)
    code_bytes = tile.body_bytes + outputs * form.bytes_in_c + _PAIRED_DRIVER_BYTES
    scratch = 4 * (pairs + 1) * (columns + tile.channels)
    return Method(Code("matrix_product_pairs", {"tile": tile, "pairs_each": pairs}), cycles, code_bytes, scratch)


def product_kernel(problem: MatrixProduct, machine: Machine, form: Form, methods: Sequence[Method]) -> Kernel:
    """Where nothing broadcasts, the kernel runs in bands."""
    products, count = len(problem.pairs), row_count(problem.output)
    in_step = products > 1 and bool((problem.pairs == np.arange(products)[:, None]).all())
    constants = {"parameters": np.append(form.bias, form.words).astype(np.int32)}
    if not in_step:
        constants["pairs"] = problem.pairs.astype(np.int32)
    values = {"problem": problem, "form": form, "banded": in_step}
    scalars = {"count": products // (count if in_step else 1)}

    def variant(method: Method, band: int) -> Variant:
        code = replace(method.code, values=method.code.values | values, constants=constants, scalars=scalars)
        calls = ceil_div(count, band) if in_step else 1
        cycles = products * method.cycles_each + calls * machine.call(method.code_bytes)
        return Variant(lambda: code, cycles, method.code_bytes + code.constant_bytes, method.scratch)

    rows = Rows(count, (Window(count), Window(count))) if in_step else None
    return Kernel(problem, lambda band: [variant(method, band) for method in methods], rows)
