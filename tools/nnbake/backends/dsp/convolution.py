"""Every way in which this back end can run a convolution."""

from dataclasses import replace

from nnbake.backends.dsp.convolution_direct import Direct, skipping
from nnbake.backends.dsp.convolution_packed import packed_methods
from nnbake.backends.dsp.expansion import table_cycles
from nnbake.backends.dsp.winograd import winograd_methods
from nnbake.backends.kernel import Kernel, Rows, Variant
from nnbake.backends.machine import Machine
from nnbake.backends.portable.expansion import convolution_variants
from nnbake.backends.portable.rescale_forms import cheapest_form
from nnbake.ir.problems import Convolution

_LEAST_DOUBLED_BAND = 8


def convolution(problem: Convolution, machine: Machine) -> Kernel:
    form = cheapest_form(problem.rescale)
    direct = Direct(problem, machine, form)
    doubled = [replace(direct, doubled=True)] if direct.straddles_words else []
    methods = [method for layer in (direct, *doubled, *skipping(direct)) for method in layer.methods]
    winograd, packed = winograd_methods(problem, machine, form), packed_methods(direct)

    def variants(band: int) -> list[Variant]:
        is_worth_doubling = direct.rows_straddle_words and band >= _LEAST_DOUBLED_BAND
        for_band = replace(direct, doubled_rows=problem.y.span(band)).methods if is_worth_doubling else []
        return [
            *(method.variant(band) for method in methods + for_band),
            *(method.variant(band) for method in winograd),
            *convolution_variants(problem, form, machine, table_cycles, band),
            *(method.variant(band) for method in packed),
        ]

    return Kernel(problem, variants, Rows.sliding(problem.y, problem.batches))
