"""The Cortex-M's own registers: NVIC, system control block, data cache and DWT. SysTick is in native/devices.h."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from nnbake.virtual.faults import Rejected
from nnbake.virtual.peripheral import Peripheral, Site, field, with_field

if TYPE_CHECKING:
    from nnbake.virtual.board import VirtualBoard

ISER, ISPR, IABR, IPR = 0x100, 0x200, 0x300, 0x400
_CLEARING = 0x80  # ICER and ICPR, which clear bits, lie this far after ISER and ISPR, which set them
CPUID, ICSR, VTOR, AIRCR, SCR, CCR, SHPR, SHCSR = 0xD00, 0xD04, 0xD08, 0xD0C, 0xD10, 0xD14, 0xD18, 0xD24
CFSR, HFSR, BFAR, CCSIDR, CPACR, DEMCR = 0xD28, 0xD2C, 0xD38, 0xD80, 0xD88, 0xDFC
MPU_CTRL, MPU_RASR = 0xD94, 0xDA0
STIR, DCIMVAC, DCISW, DCCIMVAC, DCCISW = 0xF00, 0xF5C, 0xF60, 0xF70, 0xF74
DWT_CTRL, DWT_CYCCNT, DWT_LAR, DWT_LSR = 0x000, 0x004, 0xFB0, 0xFB4

_CPUIDS = {"cortex-m4": 0x410F_C241, "cortex-m7": 0x411F_C271}
_FAULT_REGISTERS = {CFSR: "cfsr", HFSR: "hfsr", BFAR: "bfar", VTOR: "vector_table"}
_PRIORITY_BITS = 0xF0
_LINE = 32
_HAS_LOCK, _LOCKED = 1, 2  # in DWT_LSR
_UNLOCK = 0xC5AC_CE55


def _bits(words: Any) -> int:
    """Read one of the NVIC's arrays of words as a number with a bit for each exception."""
    return sum(word << (32 * position) for position, word in enumerate(words))


def _change(words: Any, bits: int, on: bool) -> None:
    changed = _bits(words) | bits if on else _bits(words) & ~bits
    words[0:8] = [field(changed, 32 * position, 32) for position in range(8)]


def _denies_access(offset: int, value: int) -> bool:
    """Whether this enables the MPU without the default map behind it, or a region without full access."""
    if offset == MPU_CTRL:
        enabled, has_default_map = field(value, 0), field(value, 2)
        return bool(enabled and not has_default_map)
    return offset == MPU_RASR and bool(value & 1) and field(value, 24, 3) != 3


class DataCache:
    """The worst case: while the cache is on, the core sees nothing of what DMA wrote until it invalidates the line."""

    def __init__(self, board: VirtualBoard) -> None:
        self._cpu = board.core.cpu
        self.on = False
        self._unseen: dict[int, dict[int, bytes]] = {}  # by line, then by address

    def write_behind(self, address: int, data: bytes) -> None:
        if not self.on:
            self._cpu.mem_write(address, data)
            return
        for line in range(address // _LINE, (address + len(data) - 1) // _LINE + 1):
            start = max(address, line * _LINE)
            self._unseen.setdefault(line, {})[start] = data[start - address : (line + 1) * _LINE - address]

    def invalidate(self, address: int) -> None:
        for start, data in self._unseen.pop(address // _LINE, {}).items():
            self._cpu.mem_write(start, data)

    def invalidate_all(self) -> None:
        for line in list(self._unseen):
            self.invalidate(line * _LINE)


class SystemControl(Peripheral):
    def __init__(self, board: VirtualBoard) -> None:
        super().__init__(board, Site("SCS", 0xE000_E000, size=0x1000))
        self._nvic, self._hooks = board.core.state.nvic, board.core.hooks

    def reset(self) -> None:
        super().reset()
        self.registers[CPUID] = _CPUIDS[self.board.board.core]
        self.registers[CCR] = 1 << 9
        self.registers[CCSIDR] = 0xF00F_E019  # 16 KiB: 128 sets of 4 ways
        self._nvic.vector_table = self.board.board.flash.origin
        self.data_cache = DataCache(self.board)
        self.reset_requested = False

    def read(self, offset: int) -> int:
        nvic = self._nvic
        if ISER <= offset < IABR + 0x80:
            words = {ISER: nvic.enabled, ISPR: nvic.pending, IABR: nvic.active}[offset & ~0xFF]
            return field(_bits(words), self._first_exception(offset), 32)
        if offset == ICSR:
            pending = nvic.pending[0]
            active = self.board.core.active_exception
            return active | field(pending, self._hooks.SYS_TICK) << 26 | field(pending, self._hooks.PEND_SV) << 28
        if offset in _FAULT_REGISTERS:
            return int(getattr(nvic, _FAULT_REGISTERS[offset]))
        return super().read(offset)

    def write(self, offset: int, value: int) -> None:
        nvic, hooks = self._nvic, self._hooks
        nvic.changed = True
        if ISER <= offset < IABR:
            words = nvic.enabled if offset < ISPR else nvic.pending
            _change(words, value << self._first_exception(offset), on=not offset & _CLEARING)
        elif offset == STIR:
            _change(nvic.pending, 1 << (hooks.FIRST_IRQ + field(value, 0, 8)), True)
        elif offset == ICSR:
            for bit, number in ((26, hooks.SYS_TICK), (28, hooks.PEND_SV)):  # The bit below each of these clears it.
                _change(nvic.pending, field(value, bit - 1) << number, False)
                _change(nvic.pending, field(value, bit) << number, True)
        elif offset in (CFSR, HFSR):
            setattr(nvic, _FAULT_REGISTERS[offset], self.read(offset) & ~value)
        elif offset in (DCIMVAC, DCCIMVAC):
            self.data_cache.invalidate(value)
        elif offset in (DCISW, DCCISW):
            self.data_cache.invalidate_all()
        else:
            self._configure(offset, value)
        # A line that is still asserted stays pending.
        _change(nvic.pending, _bits(nvic.asserted) & ~_bits(nvic.active), True)

    def _first_exception(self, offset: int) -> int:
        """Return the exception that bit 0 stands for, in an NVIC register with a bit for each interrupt."""
        return int(self._hooks.FIRST_IRQ) + 8 * (offset % _CLEARING)

    def _configure(self, offset: int, value: int) -> None:
        nvic, hooks = self._nvic, self._hooks
        if IPR <= offset < IPR + 240 or SHPR <= offset < SHCSR:
            first = offset - IPR + hooks.FIRST_IRQ if offset < SHPR else offset - SHPR + hooks.MEM_MANAGE
            value &= _PRIORITY_BITS * 0x0101_0101
            nvic.priority[first : first + 4] = value.to_bytes(4, "little")
        elif offset == VTOR:
            nvic.vector_table = value & ~0x7F
        elif offset == SHCSR:
            nvic.enabled[0] = with_field(nvic.enabled[0], field(value, 16, 3), hooks.MEM_MANAGE, 3)
        elif offset == CPACR:
            nvic.fpu_enabled = field(value, 20) and field(value, 22)
        elif offset == CCR:
            self.data_cache.on = bool(field(value, 16))
            m7 = self.board.core.state.m7
            m7.data.on, m7.code.on = field(value, 16), field(value, 17)
        elif offset == AIRCR:
            if value >> 16 != 0x05FA:
                return
            nvic.group_mask = 0xFE << field(value, 8, 3)
            self.reset_requested = bool(field(value, 2))
            self.board.core.end_run()
            value = 0xFA05_0000 | value & 0x700
        elif offset == SCR and value & 6:
            raise Rejected("the virtual board has no model of deep sleep or of sleep on exit")
        elif _denies_access(offset, value):
            raise Rejected("the virtual board has no model of an MPU that denies reads or writes")
        super().write(offset, value)
        if offset == DEMCR:
            self.board.watchpoints.update_counter()


class Watchpoints(Peripheral):
    """The DWT, of which only the cycle counter is modelled. The M7 comes out of reset with it locked."""

    def __init__(self, board: VirtualBoard) -> None:
        super().__init__(board, Site("DWT", 0xE000_1000, size=0x1000))

    def reset(self) -> None:
        super().reset()
        self.registers[DWT_LSR] = _HAS_LOCK | _LOCKED if self.board.board.core == "cortex-m7" else 0

    def write(self, offset: int, value: int) -> None:
        if offset == DWT_LAR:
            if self.registers[DWT_LSR] & _HAS_LOCK:
                self.registers[DWT_LSR] = _HAS_LOCK if value == _UNLOCK else _HAS_LOCK | _LOCKED
            return
        if not self._traced:
            raise Rejected("the DWT was written before TRCENA was set in DEMCR")
        if self.registers[DWT_LSR] & _LOCKED:
            raise Rejected("the DWT was written while locked: the Cortex-M7 needs 0xC5ACCE55 in its LAR first")
        super().write(offset, value)
        self.update_counter(value if offset == DWT_CYCCNT else None)

    @property
    def _traced(self) -> int:
        return field(self.board.system.registers[DEMCR], 24)

    def update_counter(self, value: int | None = None) -> None:
        """The cycle counter runs only while both its own enable bit and TRCENA are set."""
        state = self.board.core.state
        counter, awake = state.counter, state.cycles - state.slept
        count = counter.value + (awake - counter.since if counter.running else 0)
        counter.value = (count if value is None else value) & 0xFFFF_FFFF
        counter.since, counter.running = awake, self.registers[DWT_CTRL] & self._traced


class DebugIdentity(Peripheral):
    """DBGMCU, whose first register names the chip and its revision."""

    def reset(self) -> None:
        super().reset()
        self.registers[0] = self.board.revision << 16 | 0x6000 | self.board.board.device_id
