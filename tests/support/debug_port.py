"""An STM32L476 as a debug probe sees it: debug port, core debug registers and flash controller, on the virtual twin."""

from collections import defaultdict

import unicorn
from unicorn import arm_const as reg

from nnbake.virtual import Rejected, VirtualBoard, field
from nnbake.virtual.families.stm32l4 import Flash
from nnbake.virtual.faults import describe_fault

DPIDR, AHB_AP_IDR, ROM_TABLE = 0x2BA0_1477, 0x2477_0011, 0xE00F_F000
AIRCR, DFSR, DHCSR, DCRSR, DCRDR, DEMCR = 0xE000_ED0C, 0xE000_ED30, 0xE000_EDF0, 0xE000_EDF4, 0xE000_EDF8, 0xE000_EDFC
FP_CTRL, FLASH_SIZE = 0xE000_2000, 0x1FFF_75E0
CORE_REGISTERS = {number: reg.UC_ARM_REG_R0 + number for number in range(13)} | {
    13: reg.UC_ARM_REG_SP,
    14: reg.UC_ARM_REG_LR,
    15: reg.UC_ARM_REG_PC,
    16: reg.UC_ARM_REG_XPSR,
    17: reg.UC_ARM_REG_MSP,
    18: reg.UC_ARM_REG_PSP,
}


def coresight_ids(base, part, kind):
    """The identification registers of a component made by Arm."""
    values = [4, 0, 0, 0, part & 0xFF, 0xB0 | part >> 8, 0x0B, 0, 0x0D, kind << 4, 0x05, 0xB1]
    return {base + 0xFD0 + 4 * index: value for index, value in enumerate(values)}


CONSTANTS = {
    0xE000_EF40: 0x1011_0021,  # MVFR0 and MVFR1: a single-precision FPU
    0xE000_EF44: 0x1100_0011,
    ROM_TABLE: 0xFFF0_F003,  # lists the system control space alone
    ROM_TABLE + 4: 0,
    **coresight_ids(ROM_TABLE, 0x4C4, kind=1),
    **coresight_ids(0xE000_E000, 0x00C, kind=14),
}


class FlashController(Flash):
    KEYR, SR, CR, OPTR = 0x08, 0x10, 0x14, 0x20
    PG, PER, BKER, STRT, LOCK = 0, 1, 11, 16, 31
    RESET_VALUES = Flash.RESET_VALUES | {CR: 0xC000_0000, OPTR: 0xFFEF_F8AA}
    stuck_byte = None  # an address that keeps reading zero once programmed, as worn flash might
    erased = False  # whether any page has been

    def write(self, offset, value):
        if offset == self.KEYR and (self.registers[offset], value) == (0x4567_0123, 0xCDEF_89AB):
            self.registers[self.CR] &= ~(1 << self.LOCK)
        if offset == self.CR and not field(self.registers[self.CR], self.LOCK):
            self._control(value)
        elif offset not in (self.SR, self.CR):
            super().write(offset, value)

    def _control(self, value):
        flash, core = self.board.board.flash, self.board.core
        if field(value, self.PER) and field(value, self.STRT):
            self.erased = True
            page = field(value, self.BKER) * 256 + field(value, 3, 8)
            core.cpu.mem_write(flash.origin + 2048 * page, b"\xff" * 2048)
        was_programming, programming = field(self.registers[self.CR], self.PG), field(value, self.PG)
        if programming != was_programming:
            now = int.from_bytes(core.cpu.mem_read(flash.origin, flash.size))
            if programming:
                self._before = now
            else:  # programming can only clear bits, so a page that was not erased fails to verify
                core.cpu.mem_write(flash.origin, (now & self._before).to_bytes(flash.size))
                if self.stuck_byte:
                    core.cpu.mem_write(self.stuck_byte, b"\0")
            core.cpu.mem_protect(
                flash.origin, flash.size, unicorn.UC_PROT_ALL - unicorn.UC_PROT_WRITE * was_programming
            )
        self.registers[self.CR] = value & ~(1 << self.STRT)


class DebuggedChip:
    """The bus behind the access port. The core gets a few cycles at each access, unless it is halted."""

    def __init__(self, board, elf):
        self.twin = twin = VirtualBoard(board, elf)
        twin.clocks.flash = self.flash = twin.attach(FlashController(twin, twin.clocks.flash.site))
        twin.core.cpu.mem_map(0, twin.board.flash.size)
        twin.core.cpu.mem_map(FLASH_SIZE & ~0xFFF, 0x1000)
        twin.core.cpu.mem_write(FLASH_SIZE, twin.board.flash.kib.to_bytes(2, "little"))
        self.stored = defaultdict(int)
        self.halted = self.was_reset = self.in_reset = False
        self.resets = 0  # through the reset pin
        self.sleep = (
            None  # how the first firmware sleeps: "light" makes the bus read zeros, "deep" stops the debug port
        )

    @property
    def asleep(self):
        """The value of `sleep` while the first firmware runs, and otherwise None."""
        runs_firmware = not (self.in_reset or self.halted or self.twin.core.state.debugged)
        return self.sleep if runs_firmware and not self.flash.erased else None

    def drive_reset(self, asserted):
        if asserted and not self.in_reset:
            self.resets += 1
            self.twin.reset()
            self.halted = False
        elif self.in_reset and not asserted:
            self._restart()
        self.in_reset = asserted

    def _restart(self):
        self.twin.reset()
        self.was_reset, self.halted = True, bool(self.stored[DEMCR] & 1)
        self.stored[DFSR] |= 8 * self.halted

    def run(self, seconds):
        core, end = self.twin.core, self.twin.now + seconds
        while not (self.halted or self.in_reset) and self.twin.now < end:
            try:
                self.twin.timeline.step(end)
            except Rejected:  # a real chip would just stay silent
                self.halted = True
            self.twin.console.collect()
            if core.state.halt:
                assert core.state.halt == core.hooks.AT_BREAKPOINT, describe_fault(core.state.nvic.cfsr)
                self.halted, core.state.halt = True, 0
                self.stored[DFSR] |= 2

    def read(self, address):
        """The whole word. A fault raises Rejected or UcError."""
        address &= ~3
        self.run(1000 / self.twin.timeline.hz)
        if address == DHCSR:
            status, self.was_reset = 1 << 16 | self.halted << 17 | (self.was_reset or self.in_reset) << 25, False
            return status | self.stored[DHCSR] & 0xD | self.halted << 1
        if address in CONSTANTS:
            return CONSTANTS[address]
        if self._is_debug_register(address):
            return self.stored[address]
        in_core = 0xE000_E000 <= address < 0xE000_F000
        if not in_core and (self.asleep or (self.in_reset and address < 0xE000_0000)):
            return 0
        if address >= 0x4000_0000:
            return self.twin.read_register(address, 4)
        return self.twin.core.word(address)

    def write(self, address, size, value):
        if address == DHCSR:
            self._halt_or_resume(value)
        elif address == DCRSR:
            self._transfer_register(field(value, 0, 7), writing=field(value, 16))
        elif address == AIRCR and field(value, 2):
            self._restart()
        elif address == DFSR:
            self.stored[DFSR] &= ~value
        elif address == DEMCR:  # which the firmware shares, for its cycle counter
            self.stored[DEMCR] = value
            self.twin.write_register(DEMCR, size, value)
        elif self._is_debug_register(address):
            self.stored[address] = value & 1 if address == FP_CTRL else value
        elif address >= 0x4000_0000:
            self.twin.write_register(address, size, value)
        elif self.twin.board.flash.origin <= address < self.twin.board.flash.end:
            raise Rejected("flash is written by a loader that runs on the core")
        else:
            self.twin.core.cpu.mem_write(address, value.to_bytes(size, "little"))

    @staticmethod
    def _is_debug_register(address):
        in_trace_units = 0xE000_0000 <= address < 0xE000_3000 or 0xE004_0000 <= address < 0xE004_1000
        return in_trace_units or address in (DFSR, DCRDR, DEMCR) or address >= ROM_TABLE

    def _halt_or_resume(self, value):
        halt = value & 3 == 3
        if self.halted and not halt:
            core, flash = self.twin.core, self.twin.board.flash
            core.cpu.mem_write(0, bytes(core.cpu.mem_read(flash.origin, flash.size)))  # pyOCD's loader reads this alias
            core.forget_code()
            core.state.debugged = core.pc >= 0x2000_0000  # a loader, which ends in a breakpoint
        self.stored[DFSR] |= halt and not self.halted
        self.stored[DHCSR], self.halted = value, halt

    def _transfer_register(self, number, writing):
        core = self.twin.core
        if not writing:
            self.stored[DCRDR] = core.cpu.reg_read(CORE_REGISTERS[number]) if number in CORE_REGISTERS else 0
        elif number == 15:
            core.jump(self.stored[DCRDR])
        elif number in CORE_REGISTERS:
            core.cpu.reg_write(CORE_REGISTERS[number], self.stored[DCRDR])


class DebugPort:
    """The registers of an ADIv5 debug port with one memory access port."""

    STICKY_ERROR = 1 << 5

    def __init__(self, chip):
        self.chip = chip
        self.control = self.select = self.csw = self.address = 0

    def read_dp(self, register):
        acknowledged = (self.control & 0x5000_0000) << 1  # both power-up requests
        return {0: DPIDR, 4: self.control | acknowledged, 8: self.select}.get(register, 0)

    def write_dp(self, register, value):
        if register == 0:
            self.control &= ~self.STICKY_ERROR
        elif register == 4:
            self.control = value & 0x5000_0F00 | self.control & self.STICKY_ERROR & ~value
        elif register == 8:
            self.select = value

    def access_ap(self, register, value=None):
        """Read if `value` is None. The top byte of `register` numbers the access port."""
        if register == 0x00 and value is not None:
            self.csw = value & ~0x20  # no packed transfers
        elif register == 0x04 and value is not None:
            self.address = value
        elif register == 0x0C:
            address, size = self.address, 1 << field(self.csw, 0, 2)
            self.address += size * field(self.csw, 4)
            return self._access_bus(address, size, value)
        elif 0x10 <= register <= 0x1C:
            return self._access_bus(self.address & ~0xF | register & 0xC, 4, value)
        return {0x00: self.csw | 0x40, 0x04: self.address, 0xF8: ROM_TABLE | 3, 0xFC: AHB_AP_IDR}.get(register, 0)

    def _access_bus(self, address, size, value):
        try:
            if value is None:
                return self.chip.read(address)
            self.chip.write(address, size, field(value, address % 4 * 8, size * 8))
        except (Rejected, unicorn.UcError):
            self.control |= self.STICKY_ERROR
        return 0
