"""The back end for cores with a single-precision FPU: it adds assembly for sums of float products to the DSP's."""

from dataclasses import replace
from pathlib import Path

from nnbake.backends import dsp
from nnbake.backends.fpu import products
from nnbake.backends.fpu.costs import InAssembly
from nnbake.backends.portable.floats import float_kernels

BACKEND = replace(
    dsp.BACKEND,
    kernels={**dsp.BACKEND.kernels, **float_kernels(InAssembly())},
    templates=(Path(__file__).with_name("templates"), *dsp.BACKEND.templates),
    filters={
        **dsp.BACKEND.filters,
        "tile_products": lambda tile: "\n".join(products.of_tile(tile)),
        "row_products": lambda groups: "\n".join(products.of_rows(groups)),
    },
)
