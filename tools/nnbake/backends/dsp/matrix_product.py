"""Products of two computed int8 matrices, in tiles of two rows by four columns.

Both are widened into scratch as a tile reads them: all the columns, which act as its weights, and two rows at a time.
"""

from dataclasses import replace

import numpy as np

from nnbake.backends.dsp.encodings import Encoding, sxtb16_order
from nnbake.backends.dsp.matrix_tiles import WIDEN_BYTES, Tile
from nnbake.backends.dsp.rescaling import Rescaling
from nnbake.backends.kernel import Code, Kernel
from nnbake.backends.machine import Machine
from nnbake.backends.portable import matrix_product as in_c
from nnbake.backends.portable.rescale_forms import cheapest_form
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.problems import MatrixProduct

_ROWS, _COLUMNS = 2, 4  # of a tile
_BYTE_CYCLES = 0.5  # what a byte of unrolled code may cost
_DRIVER_BYTES = 300 + 2 * WIDEN_BYTES
_TILE_INSTRUCTIONS = 30  # to start the sums, and to store the results
_CALL_CYCLES = 60
_STRIDED_CALL_CYCLES = 15
_STRIDED_ELEMENT_CYCLES = 4.5


def matrix_product(problem: MatrixProduct, machine: Machine) -> Kernel:
    (rows, depth, columns), form = problem.sizes, cheapest_form(problem.rescale)
    if problem.source.dtype != "int8" or form.kind not in ("scaled", "twice"):
        return in_c.matrix_product(problem, machine)
    rescaling, groups, calls = Rescaling(form), ceil_div(columns, _COLUMNS), ceil_div(rows, _ROWS)
    finish = _ROWS * _COLUMNS * rescaling.instructions + _TILE_INSTRUCTIONS
    tile = Tile(machine, depth, "widened", Encoding.HALFWORDS, rows=_COLUMNS, vectors=_ROWS)
    room = machine.code_cache_bytes - 4 * finish - _DRIVER_BYTES
    tile = tile.unrolled(len(problem.pairs) * calls * groups, _BYTE_CYCLES, room)

    def widening(count: int, step: int) -> float:
        return count * (tile.widen_cycles if step == 1 else _STRIDED_CALL_CYCLES + _STRIDED_ELEMENT_CYCLES * depth)

    cycles = widening(calls * _ROWS, problem.row_steps[1]) + widening(groups * _COLUMNS, problem.column_steps[1])
    cycles += calls * (_CALL_CYCLES + groups * (tile.cycles(from_flash=False) + finish))
    values = {
        "tile": tile,
        "column_tile": replace(tile, vectors=_COLUMNS),
        "order": sxtb16_order(np.arange(2 * tile.pairs)).tolist(),
        "rescaling": rescaling,
    }
    size, scratch = tile.code_bytes + 4 * finish + _DRIVER_BYTES, 4 * tile.pairs * (groups * _COLUMNS + _ROWS)
    method = in_c.Method(Code("tiled_product", values), cycles, size, scratch)
    return in_c.product_kernel(problem, machine, form, [method])
