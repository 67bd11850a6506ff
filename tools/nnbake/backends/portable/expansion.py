"""A 1x1 convolution from one int8 channel is a table of 256 pixels.

Each channel is monotone in the input, so max pooling after it needs only the window's least and greatest input.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from nnbake.backends.kernel import Code, Kernel, Rows, Variant
from nnbake.backends.machine import Machine
from nnbake.backends.portable.rescale_forms import Form, cheapest_form
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.problems import Convolution, Expansion, Part, expands_one_channel

TableCost = Callable[[Expansion], float | None]  # a back end's cycles for one pixel; None if it has no such routine

_MOST_TABLED_CHANNELS = 64
_CODE_BYTES = 200
_TAP_CYCLES = 11
_PIXEL_CYCLES = 2
_CHANNEL_CYCLES = 9.5
_COPIED_CHANNEL_CYCLES = 3  # from the table


def table_cycles_in_c(problem: Expansion) -> float:
    return problem.y.taps * problem.x.taps * _TAP_CYCLES + _PIXEL_CYCLES + problem.channels * _COPIED_CHANNEL_CYCLES


def expansion(problem: Expansion, machine: Machine, table_cost: TableCost = table_cycles_in_c) -> Kernel:
    variants = partial(_variants, problem, cheapest_form(problem.rescale), machine, table_cost)
    return Kernel(problem, variants, Rows.sliding(problem.y, problem.batches))


def convolution_variants(
    conv: Convolution, form: Form, machine: Machine, table_cost: TableCost, band: int
) -> list[Variant]:
    if conv.depth > 1 or not expands_one_channel(conv.source, conv.y, conv.x) or isinstance(conv.source, Part):
        return []
    problem = Expansion(conv.source, conv.output, conv.y, conv.x, conv.filters.ravel(), conv.rescale)
    return _variants(problem, form, machine, table_cost, band)


def _variants(problem: Expansion, form: Form, machine: Machine, table_cost: TableCost, band: int) -> list[Variant]:
    count, taps = problem.channels, problem.y.taps * problem.x.taps
    weights, rescale, zero_point = problem.weights.astype(np.int64), problem.rescale, problem.source.zero_point

    def tabled() -> Code:
        inputs = np.arange(256).astype(np.int8).astype(np.int64) - zero_point
        table = rescale.apply(rescale.bias[:, None] + weights[:, None] * inputs).T
        return Code("expansion_table", {"layer": problem}, {"table": table.astype(np.int8)})

    def computed() -> Code:
        rows = np.column_stack([weights, form.bias - weights * zero_point, form.words])
        return Code("expansion", {"layer": problem, "form": form}, {"channels": rows.astype(np.int32)})

    pixels, calls = problem.output.size // count, ceil_div(problem.y.outputs, band) * machine.call(_CODE_BYTES)
    pixel = taps * _TAP_CYCLES + _PIXEL_CYCLES + count * (_CHANNEL_CYCLES + form.cycles_in_c)
    variants = [Variant(computed, pixels * pixel + calls, _CODE_BYTES + 4 * count * (2 + form.word_count))]
    if count <= _MOST_TABLED_CHANNELS and (tabled_pixel := table_cost(problem)):
        variants.append(Variant(tabled, pixels * tabled_pixel + calls, _CODE_BYTES + 256 * count))
    return variants
