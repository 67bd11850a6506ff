"""Calling single functions of an ELF file under the timing model, with no start-up code and no peripherals."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from unicorn import arm_const as reg

from nnbake.common.elf import Symbols
from nnbake.virtual.axi import configure_axi
from nnbake.virtual.core import Core
from nnbake.virtual.emulator import Emulator
from nnbake.virtual.families.stm32l4 import ACCELERATOR
from nnbake.virtual.faults import Rejected, describe_halt

FLASH, RAM, SPAN = 0x0800_0000, 0x2000_0000, 1 << 24
STACK_TOP, RETURN = RAM + SPAN, FLASH + SPAN - 8
STACK_BYTES = 1 << 20
DTCM_FOR_DATA = 124 << 10  # of the STM32H743's 128 KiB; the rest is the stack's
MAX_CYCLES = 10_000_000_000
BKPT = b"\x00\xbe"
ACR_AT_80_MHZ = 0x704  # four wait states, prefetch and both caches


@dataclass(frozen=True)
class Call:
    cycles: int  # modelled for an STM32L4 at 80 MHz or an STM32H743 at 480 MHz, with cold caches
    cycles_0ws: int  # the same without flash stalls and cache misses
    instructions: int
    stack: int  # bytes
    profile: dict[str, int]  # cycles by function, costliest first


def start_bare(core: Emulator) -> None:
    """Reset the core, and leave it as start-up code would on an STM32L4 or an STM32H743. A fault halts it."""
    core.reset()
    state = core.state
    state.debugged = state.nvic.fpu_enabled = True
    ACCELERATOR.configure(state.flash, ACR_AT_80_MHZ)
    configure_axi(state.m7, bus_divider=2, wait_states=4)
    state.m7.code.on = state.m7.data.on = True


class BareMachine:
    """A Cortex-M4 or M7 with 16 MiB of flash at 0x08000000, 16 MiB of RAM at 0x20000000, and the ELF's data in place.

    On the M7 the stack is timed as DTCM. So is static data if it would fit there, and otherwise as AXI SRAM.
    Without `preloads`, `pld` takes its issue slot and does nothing.
    """

    def __init__(self, elf: Path, core: str = "cortex-m4", *, preloads: bool = True) -> None:
        self.core = Core(core, FLASH, SPAN)
        self._preloads = preloads
        self.core.cpu.mem_map(RAM, SPAN)
        self.core.cpu.mem_write(RETURN, BKPT)
        self.flash = self.static_ram = 0  # bytes
        with elf.open("rb") as stream:
            for section in ELFFile(stream).iter_sections():
                if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_type"] != "SHT_NOBITS":
                    self.core.cpu.mem_write(section["sh_addr"], section.data())
                    self.flash += section["sh_size"]
                if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_addr"] >= RAM:
                    self.static_ram += section["sh_size"]
        self._symbols = Symbols(elf)

    def symbol(self, name: str) -> tuple[int, int]:
        """Return the symbol's address and size."""
        return self._symbols.find(name)

    def poke(self, name: str, data: bytes) -> None:
        self.core.cpu.mem_write(self.symbol(name)[0], data)

    def peek(self, name: str) -> bytes:
        return bytes(self.core.cpu.mem_read(*self.symbol(name)))

    def call(self, name: str, *arguments: int, max_cycles: int = MAX_CYCLES) -> Call:
        """Run a function of at most four integer arguments; a fault raises Rejected."""
        core, state = self.core, self.core.state
        start_bare(core)
        state.m7.sram_origin = RAM
        state.m7.sram_size = 0 if self.static_ram <= DTCM_FOR_DATA else SPAN - STACK_BYTES
        state.m7.ignores_preloads = not self._preloads
        state.lowest_sp = STACK_TOP
        for instruction in core.executed.values():
            instruction.spent = 0
        for number, value in enumerate(arguments):
            core.cpu.reg_write(reg.UC_ARM_REG_R0 + number, value)
        core.sp = STACK_TOP
        core.cpu.reg_write(reg.UC_ARM_REG_LR, RETURN | 1)
        core.jump(self.symbol(name)[0])
        while not state.halt:
            if state.cycles >= max_cycles:
                raise Rejected(f"{name} did not return within {max_cycles:,} cycles")
            core.run(max_cycles - state.cycles)
        if core.pc != RETURN:
            raise Rejected(f"{name} stopped at {state.fault_pc or core.pc:#010x} on {describe_halt(core)}")
        stack = STACK_TOP - state.lowest_sp
        return Call(state.cycles, state.cycles - state.stalls, state.instructions, stack, self._profile())

    def _profile(self) -> dict[str, int]:
        spent: Counter[str] = Counter()
        for address, instruction in self.core.executed.items():
            if instruction.spent:
                spent[self._symbols.function_at(address)] += instruction.spent
        return dict(spent.most_common())
