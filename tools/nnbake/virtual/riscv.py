"""A 32-bit RISC-V core with no FPU. It counts instructions, and halts on any fault."""

import unicorn
from unicorn import riscv_const as reg
from unicorn.unicorn_py3.unicorn import Uc

from nnbake.virtual.emulator import Emulator


class RiscvCore(Emulator):
    STACK_POINTER = reg.UC_RISCV_REG_SP
    traps_unaligned = True  # The instruction set allows it, so code for any such core must avoid them.

    def __init__(self, flash_origin: int, flash_size: int) -> None:
        cpu = Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        cpu.ctl_set_cpu_model(reg.UC_CPU_RISCV32_SIFIVE_E31)  # RV32IMAC
        super().__init__(cpu, flash_origin, flash_size)
        self.reset()
        self.hooks.add_riscv_hooks(self.machine)

    def _run_to_deadline(self) -> None:
        self.hooks.run_riscv(self.machine)
