"""Depthwise convolution over a staged band of the input, four channels at a time."""

from nnbake.backends.kernel import Code, Kernel, Rows, Variant, bands
from nnbake.backends.machine import Machine
from nnbake.backends.portable.rescale_forms import cheapest_form
from nnbake.backends.portable.staging import IN_C, Staging
from nnbake.backends.portable.weights import LANES, byte_offset, stream
from nnbake.ir.problems import Depthwise

_PRODUCT_CYCLES = 7.2
_FILTER_ROW_CYCLES = 6
_PIXEL_CYCLES = 22
_CODE_BYTES = 600


def depthwise(problem: Depthwise, machine: Machine) -> Kernel:
    y, x, form = problem.y, problem.x, cheapest_form(problem.rescale)
    staging = Staging.of(problem.source, x, problem.depth, x.width * problem.depth)
    constants = stream(form.bias, problem.filters.reshape(problem.channels, -1), form.words)
    lanes = min(problem.channels, LANES)
    values = {
        "layer": problem,
        "form": form,
        "staging": staging,
        "lanes": lanes,
        "offset": byte_offset(problem.filters),
    }
    code = Code("depthwise", values, {"stream": constants})
    pixel = lanes * (y.taps * x.taps * _PRODUCT_CYCLES + form.cycles_in_c) + y.taps * _FILTER_ROW_CYCLES + _PIXEL_CYCLES

    def band_cycles(rows: int) -> float:
        sums = len(constants) * rows * x.outputs * pixel + machine.flash_cycles_per_byte * constants.nbytes
        return sums + staging.cycles(y.span(rows), IN_C) + machine.call(_CODE_BYTES)

    def variants(band: int) -> list[Variant]:
        cycles = problem.batches * sum(times * band_cycles(rows) for rows, times in bands(y.outputs, band))
        # The lanes of a short last group read on past the last pixel.
        scratch = staging.bytes_for(y.span(band)) + 2 * max(staging.before, LANES)
        return [Variant(lambda: code, cycles, constants.nbytes + _CODE_BYTES, scratch, overwrites=(0,))]

    return Kernel(problem, variants, Rows.sliding(y, problem.batches))
