"""A Cortex-M core: Unicorn with the hooks of native/ attached."""

import ctypes
from collections.abc import Callable
from types import TracebackType
from typing import Any

import unicorn
from unicorn import arm_const as reg
from unicorn.unicorn_py3.unicorn import Uc, uclib

from nnbake.virtual.decode import describe, it_length, size_of
from nnbake.virtual.decode_m7 import describe_issue
from nnbake.virtual.hooks import ffi, load_hooks

NEVER = (1 << 64) - 1
SLICE = 4_000_000  # cycles between returns to Python, where Ctrl-C is noticed
_MODELS = {"cortex-m4": reg.UC_CPU_ARM_CORTEX_M4, "cortex-m7": reg.UC_CPU_ARM_CORTEX_M7}


class Core:
    def __init__(self, model: str, flash_origin: int, flash_size: int) -> None:
        self.hooks = load_hooks()
        self._timing = self.hooks.CORTEX_M7 if model == "cortex-m7" else self.hooks.CORTEX_M4
        self.cpu = Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)  # UC_MODE_MCLASS would force a Cortex-M33
        self.cpu.ctl_set_cpu_model(_MODELS[model])
        self.cpu.ctl_set_tcg_buffer_size(64 << 20)
        self.cpu.ctl_set_tlb_mode(unicorn.UC_TLB_VIRTUAL)
        self.cpu.ctl_exits_enabled(True)  # with none listed, no address ends a run
        self.cpu.mem_map(flash_origin, flash_size, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self._flash = {"origin": flash_origin, "size": flash_size}
        self._at_reset = self.cpu.context_save()
        self._failure: BaseException | None = None
        self._callbacks: list[Any] = []
        self._decoded = ffi.new("Instruction[]", self.hooks.DECODED_SLOTS)
        self.executed: dict[int, Any] = {}  # each decoded Instruction, by its address

        self.machine: Any = ffi.new("Machine *")
        self.state = self.machine.state
        self.machine.decoded = self._decoded
        self.machine.uc = ffi.cast("void *", self.cpu._uch.value)
        for name in dir(self.machine):
            if name.startswith("uc_"):
                address = ctypes.cast(getattr(uclib, name), ctypes.c_void_p).value
                setattr(self.machine, name, ffi.cast(ffi.typeof(getattr(self.machine, name)), address))
        self._connect("decode", self._decode)
        self.reset()
        self.hooks.add_hooks(self.machine)

    def map_registers(self, read: Callable[[int, int], int], write: Callable[[int, int, int], None]) -> None:
        """Have read(address, size) and write(address, size, value) serve the peripherals and the system space."""
        self._connect("read", read)
        self._connect("write", write)
        self.hooks.map_registers(self.machine)

    def reset(self) -> None:
        """Clear the registers, the NVIC and the caches. Memory stays."""
        hooks, state = self.hooks, self.state
        self.cpu.context_restore(self._at_reset)
        self.cpu.reg_write(reg.UC_ARM_REG_APSR_NZCV, 0)  # makes Unicorn notice the change of mode
        ffi.memmove(ffi.addressof(state), bytes(ffi.sizeof(state)), ffi.sizeof(state))
        state.timing = self._timing
        state.flash = self._flash
        state.tick.fires_at = state.uart.arrives_at = state.uart.sent_at = NEVER
        always_enabled = (hooks.NMI, hooks.HARD_FAULT, hooks.SV_CALL, hooks.PEND_SV, hooks.SYS_TICK)
        state.nvic.enabled[0] = sum(1 << number for number in always_enabled)
        state.nvic.group_mask = 0xFE
        state.current = self._decoded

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
        self.state.next_pc = address & ~1

    @property
    def pc(self) -> int:
        address: int = self.cpu.reg_read(reg.UC_ARM_REG_PC)
        return address

    @property
    def active_exception(self) -> int:
        number: int = self.cpu.reg_read(reg.UC_ARM_REG_IPSR)
        return number

    def word(self, address: int) -> int:
        return int.from_bytes(self.cpu.mem_read(address, 4), "little")

    def run(self, cycles: int) -> None:
        """Run for so many cycles, or less: until `state.halt` is set, a hook ends the run early or a slice is over."""
        self.state.deadline = self.state.cycles + min(cycles, SLICE)
        self.hooks.run(self.machine)
        if self._failure:
            failure, self._failure = self._failure, None
            raise failure

    def end_run(self, cycle: int = 0) -> None:
        """Have `run` return by that cycle. This is for callbacks."""
        self.state.deadline = min(self.state.deadline, cycle)
        self.state.next_event = self.state.attention_at = 0

    def _connect(self, name: str, function: Callable[..., Any]) -> None:
        callback = ffi.callback(ffi.typeof(getattr(self.machine, name)), function, onerror=self._fail)
        self._callbacks.append(callback)
        setattr(self.machine, name, callback)

    def _fail(self, kind: type, error: BaseException, traceback: TracebackType) -> None:
        """An exception, Ctrl-C included, cannot pass through C: `run` raises it."""
        self._failure = self._failure or error
        self.end_run()

    def _code_at(self, address: int) -> bytes:
        return bytes(self.cpu.mem_read(address, size_of(bytes(self.cpu.mem_read(address, 2)))))

    def _decode(self, address: int, slot: Any) -> None:
        slot.size = 2  # the hooks go on to the end of an IT block even if the rest is interrupted
        code = self._code_at(address)
        fields: dict[str, Any] = describe(code) | {"address": address | 1}
        if self._timing == self.hooks.CORTEX_M7:
            fields["issue"] = describe_issue(code)
        if fields["base"] == reg.UC_ARM_REG_PC:
            pc = address + 4 if fields["index"] else (address + 4) & ~3  # only a table branch leaves it unaligned
            fields |= {"base": 0, "offset": pc + fields["offset"]}
        for _ in range(it_length(code)):
            fields["offset"] += len(self._code_at(address + 2 + fields["offset"]))
        slot[0] = ffi.new("Instruction *", fields)[0]
        self.executed[address] = slot
