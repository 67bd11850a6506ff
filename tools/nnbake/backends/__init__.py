"""The back ends, and the table that says which one each core gets."""

from dataclasses import replace
from functools import cache

from nnbake.backends import dsp, fpu, portable
from nnbake.backends.backend import Backend
from nnbake.common.targets import Core, FlashTiming

BACKENDS: dict[str, Backend] = {
    Core.CORTEX_M0: replace(portable.BACKEND, machine=portable.CORTEX_M0),
    Core.CORTEX_M3: portable.BACKEND,
    Core.CORTEX_M4: fpu.BACKEND,
    Core.CORTEX_M7: replace(fpu.BACKEND, machine=dsp.CORTEX_M7),
    Core.CORTEX_M33: fpu.BACKEND,
    Core.RISCV32: replace(portable.BACKEND, machine=portable.RISCV32),
    Core.GENERIC: portable.BACKEND,
}


@cache
def backend_for(core: str, flash: FlashTiming | None = None) -> Backend:
    backend = BACKENDS[core]
    return replace(backend, machine=backend.machine.with_flash(flash)) if flash else backend


__all__ = ["BACKENDS", "Backend", "backend_for"]
