"""A Cortex-M core, with its exceptions and, where there is one, its timing model."""

from typing import Any

import unicorn
from unicorn import arm_const as reg
from unicorn.unicorn_py3.unicorn import Uc

from nnbake.virtual.decode import describe, it_length, needs_dsp, size_of
from nnbake.virtual.decode_m7 import describe_issue
from nnbake.virtual.emulator import Emulator
from nnbake.virtual.hooks import ffi

_MODELS = {
    "cortex-m0": reg.UC_CPU_ARM_CORTEX_M0,
    "cortex-m3": reg.UC_CPU_ARM_CORTEX_M3,
    "cortex-m4": reg.UC_CPU_ARM_CORTEX_M4,
    "cortex-m7": reg.UC_CPU_ARM_CORTEX_M7,
    "cortex-m33": reg.UC_CPU_ARM_CORTEX_M33,
}


class Core(Emulator):
    """The Cortex-M4 and the Cortex-M7 have timing models. On the others, each instruction counts as one cycle."""

    STACK_POINTER = reg.UC_ARM_REG_SP

    def __init__(self, model: str, flash_origin: int, flash_size: int) -> None:
        cpu = Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)  # UC_MODE_MCLASS would force a Cortex-M33
        cpu.ctl_set_cpu_model(_MODELS[model])
        super().__init__(cpu, flash_origin, flash_size)
        hooks = self.hooks
        self._timing = {"cortex-m4": hooks.CORTEX_M4, "cortex-m7": hooks.CORTEX_M7}.get(model, hooks.COUNTED)
        self.traps_unaligned = model == "cortex-m0"
        self._lacks_dsp = model == "cortex-m3"  # Unicorn refuses what the other cores lack, but only part of this.
        self._at_reset = cpu.context_save()
        self.executed: dict[int, Any] = {}  # each decoded Instruction, by its address
        self._connect("decode", self._decode)
        self.reset()
        hooks.add_hooks(self.machine)

    def reset(self) -> None:
        """Clear the registers, the NVIC and the caches. Memory stays."""
        hooks, state = self.hooks, self.state
        super().reset()
        self.cpu.context_restore(self._at_reset)
        self.cpu.reg_write(reg.UC_ARM_REG_APSR_NZCV, 0)  # makes Unicorn notice the change of mode
        state.timing = self._timing
        always_enabled = (hooks.NMI, hooks.HARD_FAULT, hooks.SV_CALL, hooks.PEND_SV, hooks.SYS_TICK)
        state.nvic.enabled[0] = sum(1 << number for number in always_enabled)
        state.nvic.group_mask = 0xFE

    def set_reachable(self, origin: int, size: int, reachable: bool) -> None:
        """An access to RAM that is not reachable is a bus fault."""
        self.cpu.mem_protect(origin, size, unicorn.UC_PROT_ALL if reachable else unicorn.UC_PROT_NONE)

    def forget_code(self) -> None:
        """Drop the translated and decoded instructions, after code was overwritten."""
        self.cpu.ctl_flush_tb()
        for slot in self.executed.values():
            slot.address = 0
        self.executed.clear()

    def jump(self, address: int) -> None:
        self.cpu.reg_write(reg.UC_ARM_REG_PC, address | 1)
        super().jump(address)

    @property
    def pc(self) -> int:
        address: int = self.cpu.reg_read(reg.UC_ARM_REG_PC)
        return address

    @property
    def active_exception(self) -> int:
        number: int = self.cpu.reg_read(reg.UC_ARM_REG_IPSR)
        return number

    def _run_to_deadline(self) -> None:
        self.hooks.run(self.machine)

    def _code_at(self, address: int) -> bytes:
        return bytes(self.cpu.mem_read(address, size_of(bytes(self.cpu.mem_read(address, 2)))))

    def _decode(self, address: int, slot: Any) -> None:
        slot.size = 2  # the hooks go on to the end of an IT block even if the rest is interrupted
        code = self._code_at(address)
        fields: dict[str, Any] = describe(code) | {"address": address | 1}
        if self._timing == self.hooks.CORTEX_M7:
            fields["issue"] = describe_issue(code)
        if self._lacks_dsp and needs_dsp(code):
            fields["traits"] = self.hooks.UNDEFINED
        if fields["base"] == reg.UC_ARM_REG_PC:
            pc = address + 4 if fields["index"] else (address + 4) & ~3  # only a table branch leaves it unaligned
            fields |= {"base": 0, "offset": pc + fields["offset"]}
        for _ in range(it_length(code)):  # An `it` keeps the length of its block in `offset`.
            fields["offset"] += len(self._code_at(address + 2 + fields["offset"]))
        slot[0] = ffi.new("Instruction *", fields)[0]
        self.executed[address] = slot
