"""A matrix times one vector: as quads.py or links.py does it, or four rows at a time with plain products."""

from functools import partial

import numpy as np

from nnbake.backends.kernel import Code, Kernel, Variant
from nnbake.backends.machine import Machine
from nnbake.backends.portable import quads
from nnbake.backends.portable.links import Links, offered_links
from nnbake.backends.portable.pairs import signed_zero_point
from nnbake.backends.portable.rescale_forms import Form, cheapest_in_c, shared_form
from nnbake.backends.portable.weights import LANES, byte_offset, interleaved
from nnbake.ir.arithmetic import ceil_div, round_up
from nnbake.ir.problems import MatrixVector

PRODUCT_CYCLES = 3.05  # in four_rows.j2
_WIDE_SUM_CYCLES = 2  # more, where the sums are unsigned or take 64 bits
_ROW_CYCLES = 17
_OFFSET_CYCLES = 7  # for each input, where the weights are stored with an offset
_CODE_BYTES = 120
_PRODUCT_BYTES = 9

_PANEL_SIZES = ((128, 256), (32, 64))  # the most rows in a panel, and columns in a chunk
_PANEL_ROW_CYCLES = 7
_PANEL_DRIVER_BYTES = 170


def matrix_vector(problem: MatrixVector, machine: Machine) -> Kernel:
    matrix, form = problem.matrix, shared_form(problem.rescale, cheapest_in_c) or cheapest_in_c(problem.rescale)
    variants = [_four_rows(problem, machine, form)]
    if problem.source.itemsize > 1 or form.kind == "plain":
        return Kernel(problem, lambda band: variants)
    largest_input = 128 if problem.source.dtype == "int8" else 255
    variants += [_in_links(problem, machine, form, links) for links in offered_links(matrix, largest_input, machine)]
    if quads.suits(matrix):
        (rows, columns), split = matrix.shape, quads.Split(matrix)
        sizes = ((min(round_up(rows, LANES), most), ceil_div(columns, widest)) for most, widest in _PANEL_SIZES)
        for panel_rows, chunks in dict.fromkeys(sizes):
            panels = quads.Panels(split, machine, panel_rows, chunks)
            if (chunks - 1) * panels.quads * 4 < columns:  # no chunk is left empty by rounding them up to whole quads
                variants.append(_in_panels(problem, machine, form, panels))
    return Kernel(problem, lambda band: variants)


def _channels(problem: MatrixVector, form: Form, zero_point: int) -> np.ndarray:
    """Lay out each row's bias and rescaling words. Words that all rows share come once, before the biases.

    They are kept apart from the weights, so that the steps of an unrolled layer can share those.
    """
    form = form.adding(-zero_point * problem.matrix.sum(1, dtype=np.int64))
    if len(form.words) == 1:
        return np.append(form.words, form.bias).astype(np.int32)
    return np.column_stack([form.bias, form.words]).astype(np.int32)


def _channel_bytes(form: Form) -> int:
    return 4 * (len(form.bias) + form.words.size)


def _four_rows(problem: MatrixVector, machine: Machine, form: Form) -> Variant:
    matrix = problem.matrix
    offset, largest_input = byte_offset(matrix), 1 << (8 if problem.source.itemsize == 1 else 15)
    sum_type = form.sum_type(np.abs(matrix.astype(np.int16)) + 2 * abs(offset), largest_input)

    def code() -> Code:
        channels = _channels(problem, form, problem.source.zero_point)
        values = {"form": form, "inputs": matrix.shape[1], "outputs": len(matrix), "output": problem.output}
        constants = {"weights": interleaved(matrix - offset), "channels": channels}
        return Code("matrix_vector", values | {"offset": offset, "type": sum_type}, constants)

    rows = round_up(len(matrix), LANES)
    size = rows * matrix.shape[1] + _channel_bytes(form)
    summed = rows if len(matrix) >= LANES else len(matrix) + 0.6  # fewer rows share each load of an input
    cycles = summed * matrix.shape[1] * (PRODUCT_CYCLES + (0 if sum_type == "int32_t" else _WIDE_SUM_CYCLES))
    cycles += len(matrix) * (form.cycles_in_c + _ROW_CYCLES) + machine.flash_cycles_per_byte * size
    cycles += _OFFSET_CYCLES * matrix.shape[1] if offset else 0
    unrolled = min(summed, LANES) * min(matrix.shape[1], 8 + matrix.shape[1] % 8)
    code_bytes = _CODE_BYTES + form.bytes_in_c + round(_PRODUCT_BYTES * unrolled)
    return Variant(code, cycles + machine.call(code_bytes), size + code_bytes)


def _in_links(problem: MatrixVector, machine: Machine, form: Form, links: Links) -> Variant:
    def code() -> Code:
        values = {"links": links, "form": form, "source": problem.source, "output": problem.output}
        constants = {"weights": links.words(), "channels": _channels(problem, form, problem.source.zero_point)}
        return Code("matrix_vector_links", values, constants)

    size, code_bytes = links.weight_bytes + _channel_bytes(form), links.code_bytes + _CODE_BYTES + form.bytes_in_c
    cycles = (
        links.cycles + len(problem.matrix) * (form.cycles_in_c + _ROW_CYCLES) + machine.flash_cycles_per_byte * size
    )
    return Variant(code, cycles + machine.call(code_bytes), size + code_bytes)


def _in_panels(problem: MatrixVector, machine: Machine, form: Form, panels: quads.Panels) -> Variant:
    code_bytes = panels.code_bytes + quads.STAGE_BYTES + _PANEL_DRIVER_BYTES
    cycles = panels.cycles() + panels.stage_cycles * (panels.count if panels.chunks > 1 else 1)
    stalls = machine.flash_cycles_per_byte * _channel_bytes(form)
    cycles += panels.rows * (form.cycles_in_c + _PANEL_ROW_CYCLES) + stalls
    flash = panels.stream_bytes + _channel_bytes(form) + code_bytes
    scratch = 4 * (panels.panel_rows + quads.QUAD_WORDS * panels.quads)
    return Variant(partial(_panel_code, problem, form, panels), cycles + machine.call(code_bytes), flash, scratch)


def _panel_code(problem: MatrixVector, form: Form, panels: quads.Panels) -> Code:
    constants = {"stream": panels.stream(), "channels": _channels(problem, form, signed_zero_point(problem.source))}
    values = {"panels": panels, "form": form, "source": problem.source, "output": problem.output}
    return Code("matrix_vector_quads", values, constants)
