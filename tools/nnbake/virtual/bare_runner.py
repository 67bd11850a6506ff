"""The runner on a core with no chip around it, as a pyserial port. Its other half is firmware/ports/bare/main.c."""

import random
import struct
from enum import IntEnum
from pathlib import Path
from typing import Any

import serial

from nnbake.boards import BareCore
from nnbake.common.elf import Symbols, flash_contents
from nnbake.common.targets import Core as CoreName
from nnbake.virtual.bare import MAX_CYCLES, start_bare
from nnbake.virtual.core import Core
from nnbake.virtual.emulator import Emulator
from nnbake.virtual.faults import Rejected, describe_halt
from nnbake.virtual.riscv import RiscvCore

_CPUID = 0xE000_ED00
_NOMINAL_BAUD = 921_600  # `validate` works out from this how many inputs it can afford.
_GARBAGE = random.Random(0).randbytes(1024)  # RAM starts with this, so that reading it before writing it shows.
_STACK_GUARD = 1 << 16  # An address less than this far below the stack means an overflow, and not a wild pointer.


class Register(IntEnum):
    BUFFER = 0x4000_0000
    RECEIVE = 0x4000_0004
    SEND = 0x4000_0008
    WAIT = 0x4000_000C
    TICKS = 0x4000_0010
    START = 0x4000_0014
    STOP = 0x4000_0018


class BareRunner(serial.SerialBase):
    """Bytes take no time on this line. The core runs inside `read`, until the runner has nothing left to do.

    A fault, or a request that takes more than `max_cycles`, raises Rejected.
    """

    def __init__(self, bare: BareCore, elf: Path, max_cycles: int = MAX_CYCLES) -> None:
        self.counts = bare.counts
        self.bare, self._elf, self._max_cycles = bare, elf, max_cycles
        flash = (bare.flash.origin, bare.flash.size)
        self.core: Emulator = RiscvCore(*flash) if bare.core == CoreName.RISCV32 else Core(bare.core, *flash)
        self.core.map_registers(self._read_register, self._write_register)
        for block in bare.ram:
            self.core.cpu.mem_map(block.origin, block.size)
            self.core.cpu.mem_write(block.origin, _GARBAGE * block.kib)
        for address, data in flash_contents(elf):
            self.core.cpu.mem_write(address, data)
        start_bare(self.core)
        self.core.sp = self.core.word(bare.flash.origin)
        self.core.jump(self.core.word(bare.flash.origin + 4))

        self._input, self._output = bytearray(), bytearray()
        self._buffer = self._started_at = self._sp_at_start = 0
        self._waiting, self._seconds = False, 0.0
        super().__init__("virtual", _NOMINAL_BAUD, timeout=1.0)

    def open(self) -> None:
        self.is_open = True

    def close(self) -> None:
        self.is_open = False

    def _reconfigure_port(self) -> None:
        """The line has no settings."""

    def clock(self) -> float:
        """Only reads that time out take time, so no run is too long for the link."""
        return self._seconds

    def read(self, size: int = 1, /) -> bytes:
        self._serve()
        data = bytes(self._output[:size])
        del self._output[:size]
        if not data:
            self._seconds += self.timeout or 0
        return data

    def write(self, data: Any, /) -> int:
        if not self.is_open:
            raise serial.PortNotOpenError()
        self._input += data
        self._waiting = False
        return len(data)

    def _serve(self) -> None:
        state = self.core.state
        end = state.cycles + self._max_cycles
        while not self._waiting:
            if state.halt:
                raise self._stopped(describe_halt(self.core))
            if state.cycles >= end:
                raise Rejected(f"the bare {self.bare.core} has not answered within {self._max_cycles:,} {self.counts}")
            self.core.run(end - state.cycles)

    def _stopped(self, cause: str) -> Rejected:
        symbols, pc = Symbols(self._elf), self.core.state.fault_pc or self.core.pc
        bottom, _ = symbols.find("stack_bottom")
        if any(0 < bottom - address < _STACK_GUARD for address in (self.core.sp, self.core.state.nvic.bfar)):
            cause = "an overflow of the stack"
        where = f" in {symbols.function_at(pc)}" if self.bare.flash.origin <= pc < self.bare.flash.end else ""
        return Rejected(f"the bare {self.bare.core} stopped at {pc:#010x}{where}, on {cause}")

    def _read_register(self, address: int, size: int) -> int:
        if address == Register.TICKS:
            ticks: int = self.core.state.cycles & 0xFFFF_FFFF
            return ticks
        if address == _CPUID:
            return 0  # The host knows the core already.
        raise self._stopped(f"a read of {address:#010x}, where there is no memory")

    def _write_register(self, address: int, size: int, value: int) -> None:
        core, state = self.core, self.core.state
        match address:
            case Register.BUFFER:
                self._buffer = value
            case Register.RECEIVE:
                data = self._input[:value]
                del self._input[:value]
                core.cpu.mem_write(self._buffer, struct.pack("<I", len(data)) + data)
            case Register.SEND:
                self._output += core.cpu.mem_read(self._buffer, value)
            case Register.WAIT:
                self._waiting = not self._input
                core.end_run()
            case Register.START:
                self._started_at = state.cycles
                self._sp_at_start = state.lowest_sp = core.sp
            case Register.STOP:
                measured = (state.cycles - self._started_at, self._sp_at_start - state.lowest_sp)
                core.cpu.mem_write(value, struct.pack("<QI", *measured))
            case _:
                raise self._stopped(f"a write to {address:#010x}, where there is no memory")
