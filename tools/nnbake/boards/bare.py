"""What stands in for a board when the user names only a core."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from nnbake.boards.board import Board, Memory
from nnbake.common.targets import Core

if TYPE_CHECKING:
    from nnbake.compiler import Target

MEMORY_MIB = 16  # of RAM and of flash, so ample that neither limits the plan

_INSTRUCTIONS, _DATA, _PREFETCH = 1, 2, 4
_FLASH = Memory(origin=0x0800_0000, kib=MEMORY_MIB * 1024)
_RAM = (Memory(name="ram", origin=0x2000_0000, kib=MEMORY_MIB * 1024),)
_H743_RAM = (
    Memory(name="dtcm", origin=0x2000_0000, kib=128),
    Memory(name="axi", origin=0x2400_0000, kib=MEMORY_MIB * 1024),
)


class Timing(NamedTuple):
    """The chip whose memories a core's timing model has."""

    chip: str
    clock_mhz: int
    caches: int  # as in nnbake_chip, of firmware/link/port.h


_TIMINGS: dict[str, Timing] = {
    Core.CORTEX_M4: Timing("STM32L4", 80, caches=_INSTRUCTIONS | _DATA | _PREFETCH),
    Core.CORTEX_M7: Timing("STM32H743", 480, caches=_INSTRUCTIONS | _DATA),
}


@dataclass(frozen=True)
class BareCore:
    """An emulated core with ample memory and no chip, which runs the very C that `generate --core` writes."""

    code_for: str

    flash = _FLASH
    power = None

    @property
    def core(self) -> str:
        """Generic C runs on RISC-V, where it can lean on nothing of Arm's, nor on an FPU or unaligned accesses."""
        return Core.RISCV32.value if self.code_for == Core.GENERIC else self.code_for

    @property
    def name(self) -> str:
        return f"bare {self.core}"

    @property
    def chip(self) -> str:
        return "RV32IMC" if self.core == Core.RISCV32 else self.core.title()

    @property
    def title(self) -> str:
        return f"{self.chip} core"

    @property
    def timing(self) -> Timing | None:
        """The chip that the core is timed as, or None if the core has no timing model."""
        return _TIMINGS.get(self.core)

    @property
    def counts(self) -> str:
        return "cycles" if self.timing else "instructions"

    @property
    def ram(self) -> tuple[Memory, ...]:
        return _H743_RAM if self.core == Core.CORTEX_M7 else _RAM

    def target(self, reserved_ram: int = 0, reserved_flash: int = 0) -> Target:
        from nnbake.compiler.result import Target  # loads NumPy, which a no-change `scons` does without

        return Target(self.code_for)


Hardware = Board | BareCore
