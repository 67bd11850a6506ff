"""Convolution over a staged band of the input, in tiles of two pixels by four channels."""

from nnbake.backends.kernel import Code, Kernel, Rows, Variant, bands
from nnbake.backends.machine import Machine
from nnbake.backends.portable import expansion
from nnbake.backends.portable.rescale_forms import cheapest_form
from nnbake.backends.portable.staging import IN_C, Staging
from nnbake.backends.portable.weights import LANES, byte_offset, stream
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.problems import Convolution

_PIXELS = 2
_INPUT_CYCLES = 31  # for a tile's eight products with one input of each pixel
_LONG_SUM_CYCLES = 40  # more, where the sums take 64 bits
_RUN_CYCLES = 14
_TILE_CYCLES = 115
_CODE_BYTES = 800


def convolution(problem: Convolution, machine: Machine) -> Kernel:
    y, x, depth, form = problem.y, problem.x, problem.depth, cheapest_form(problem.rescale)
    staging = Staging.of(problem.source, x, depth, x.width * depth)
    matrix = problem.filters.reshape(problem.channels, -1)
    constants = stream(form.bias, matrix, form.words)
    # Without dilation, the inputs under a row of the filter are one run.
    run = x.taps * depth if x.dilation == 1 else depth
    values = {"conv": problem, "form": form, "staging": staging, "run": run, "offset": byte_offset(matrix)}
    code = Code("convolution", values, {"stream": constants})

    input_cycles = _INPUT_CYCLES + (_LONG_SUM_CYCLES if form.kind == "plain" else 0)
    tile = matrix.shape[1] * (input_cycles + _RUN_CYCLES / run) + _PIXELS * LANES * form.cycles_in_c + _TILE_CYCLES
    if constants[0].nbytes > machine.data_cache_bytes:
        tile += machine.flash_cycles_per_byte * constants[0].nbytes

    def band_cycles(rows: int) -> float:
        tiles = len(constants) * ceil_div(rows * x.outputs, _PIXELS)
        return tiles * tile + staging.cycles(y.span(rows), IN_C) + machine.call(_CODE_BYTES)

    def variants(band: int) -> list[Variant]:
        cycles = problem.batches * sum(times * band_cycles(rows) for rows, times in bands(y.outputs, band))
        scratch = staging.bytes_for(y.span(band)) + 2 * staging.before
        tiled = Variant(lambda: code, cycles, constants.nbytes + _CODE_BYTES, scratch, overwrites=(0,))
        return [tiled, *expansion.convolution_variants(problem, form, machine, expansion.table_cycles_in_c, band)]

    return Kernel(problem, variants, Rows.sliding(y, problem.batches))
