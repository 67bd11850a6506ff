"""What a runner says of the firmware around it: its timer, its core and its compiler."""

from __future__ import annotations

import struct
from dataclasses import dataclass

_FACTS = struct.Struct("<III")
_HAS_TIMER, _NOT_OPTIMIZED, _OPTIMIZED_FOR_SIZE = 1, 2, 4
_MEGAHERTZ = 1_000_000

_ARM = 0x41  # CPUID's implementer
_CORES = {  # by CPUID's part number
    0xC20: "cortex-m0",
    0xC60: "cortex-m0+",
    0xC21: "cortex-m1",
    0xC23: "cortex-m3",
    0xC24: "cortex-m4",
    0xC27: "cortex-m7",
    0xD20: "cortex-m23",
    0xD21: "cortex-m33",
    0xD22: "cortex-m55",
    0xD23: "cortex-m85",
}


@dataclass(frozen=True)
class Platform:
    core: str  # or only the architecture, as "riscv32"
    compiler: str
    optimized: bool
    has_timer: bool
    ticks_per_second: int  # 0 if unknown
    clock_hz: int  # 0 if unknown

    @staticmethod
    def of(reply: bytes, clock_hz: int) -> Platform:
        """`clock_hz` is from the answer to HELLO. Without it, a timer above 1 MHz is taken to count cycles."""
        ticks_per_second, flags, cpuid = _FACTS.unpack_from(reply)
        first, _, second = reply[_FACTS.size :].decode("ascii", errors="replace").partition("\n")
        architecture, compiler = ("".join(filter(str.isprintable, line)) for line in (first, second))
        implementer, part = cpuid >> 24, (cpuid >> 4) & 0xFFF
        core = _CORES.get(part, architecture) if implementer == _ARM else architecture
        if flags & _OPTIMIZED_FOR_SIZE:
            compiler += ", optimizing for size"
        if not clock_hz and ticks_per_second > _MEGAHERTZ:
            clock_hz = ticks_per_second
        return Platform(
            core, compiler, not flags & _NOT_OPTIMIZED, bool(flags & _HAS_TIMER), ticks_per_second, clock_hz
        )

    @property
    def counts(self) -> str:
        if not self.has_timer:
            return "nothing"
        if self.ticks_per_second and self.ticks_per_second == self.clock_hz:
            return "cycles"
        return "microseconds" if self.ticks_per_second == _MEGAHERTZ else "ticks"
