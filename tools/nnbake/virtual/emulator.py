"""What every emulated core has: Unicorn, with the hooks of native/ attached."""

import ctypes
from collections.abc import Callable
from types import TracebackType
from typing import Any

import unicorn
from unicorn.unicorn_py3.unicorn import Uc, uclib

from nnbake.virtual.hooks import ffi, load_hooks

NEVER = (1 << 64) - 1
SLICE = 4_000_000  # cycles between returns to Python, where Ctrl-C is noticed


class Emulator:
    """A subclass adds its hooks, and gives the loop that runs them."""

    STACK_POINTER: int  # Unicorn's number for it
    traps_unaligned: bool  # Single loads and stores fault too, unless they are aligned.

    def __init__(self, cpu: Uc, flash_origin: int, flash_size: int) -> None:
        self.hooks, self.cpu = load_hooks(), cpu
        cpu.ctl_set_tcg_buffer_size(64 << 20)
        cpu.ctl_set_tlb_mode(unicorn.UC_TLB_VIRTUAL)
        cpu.ctl_exits_enabled(True)  # with none listed, no address ends a run
        cpu.mem_map(flash_origin, flash_size, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self._flash = {"origin": flash_origin, "size": flash_size}
        self._failure: BaseException | None = None
        self._callbacks: list[Any] = []

        self.machine: Any = ffi.new("Machine *")
        self.state = self.machine.state
        self.machine.decoded = self._decoded = ffi.new("Instruction[]", self.hooks.DECODED_SLOTS)
        self.machine.uc = ffi.cast("void *", cpu._uch.value)
        # The hooks call Unicorn through pointers, so that they need not be linked with it.
        for name in dir(self.machine):
            if name.startswith("uc_"):
                address = ctypes.cast(getattr(uclib, name), ctypes.c_void_p).value
                setattr(self.machine, name, ffi.cast(ffi.typeof(getattr(self.machine, name)), address))

    def map_registers(self, read: Callable[[int, int], int], write: Callable[[int, int, int], None]) -> None:
        """Have read(address, size) and write(address, size, value) serve the peripherals and the system space."""
        self._connect("read", read)
        self._connect("write", write)
        self.hooks.map_registers(self.machine)

    def reset(self) -> None:
        """Clear the hooks' state. Memory stays."""
        state = self.state
        ffi.memmove(ffi.addressof(state), bytes(ffi.sizeof(state)), ffi.sizeof(state))
        state.flash = self._flash
        state.tick.fires_at = state.uart.arrives_at = state.uart.sent_at = NEVER
        state.current = self._decoded
        state.traps_unaligned = self.traps_unaligned

    def jump(self, address: int) -> None:
        self.state.next_pc = address & ~1

    @property
    def pc(self) -> int:
        address: int = self.state.next_pc
        return address

    @property
    def sp(self) -> int:
        address: int = self.cpu.reg_read(self.STACK_POINTER)
        return address

    @sp.setter
    def sp(self, address: int) -> None:
        self.cpu.reg_write(self.STACK_POINTER, address)

    def word(self, address: int) -> int:
        return int.from_bytes(self.cpu.mem_read(address, 4), "little")

    def run(self, cycles: int) -> None:
        """Run for so many cycles, or less: until `state.halt` is set, a hook ends the run early or a slice is over."""
        self.state.deadline = self.state.cycles + min(cycles, SLICE)
        self._run_to_deadline()
        if self._failure:
            failure, self._failure = self._failure, None
            raise failure

    def end_run(self, cycle: int = 0) -> None:
        """Have `run` return by that cycle. This is for callbacks."""
        self.state.deadline = min(self.state.deadline, cycle)
        self.state.next_event = self.state.attention_at = 0

    def _run_to_deadline(self) -> None:
        raise NotImplementedError

    def _connect(self, name: str, function: Callable[..., Any]) -> None:
        callback = ffi.callback(ffi.typeof(getattr(self.machine, name)), function, onerror=self._fail)
        self._callbacks.append(callback)
        setattr(self.machine, name, callback)

    def _fail(self, kind: type, error: BaseException, traceback: TracebackType) -> None:
        """An exception, Ctrl-C included, cannot pass through C: `run` raises it."""
        self._failure = self._failure or error
        self.end_run()
