"""The back ends, and the table that says which one each core gets."""

from dataclasses import replace

from nnbake.backends import dsp, portable
from nnbake.backends.backend import Backend

BACKENDS: dict[str, Backend] = {
    "cortex-m0": portable.BACKEND,
    "cortex-m3": portable.BACKEND,
    "cortex-m4": dsp.BACKEND,
    "cortex-m7": replace(dsp.BACKEND, machine=dsp.CORTEX_M7),
    "cortex-m33": dsp.BACKEND,
    "riscv32": portable.BACKEND,
    "generic": portable.BACKEND,
}

__all__ = ["BACKENDS", "Backend"]
