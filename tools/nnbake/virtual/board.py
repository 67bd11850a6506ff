"""A board's virtual twin: its core, memories and peripherals, with an image in its flash."""

import random
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from unicorn import arm_const as reg

from nnbake import boards
from nnbake.boards import Board, load_board
from nnbake.boards.drivers import require_drivers
from nnbake.common.elf import flash_contents, memory_used
from nnbake.virtual.core import Core
from nnbake.virtual.families import FAMILIES
from nnbake.virtual.faults import Rejected, describe_fault
from nnbake.virtual.gpio import Pins
from nnbake.virtual.i2c_bus import I2cBus, I2cDevice
from nnbake.virtual.peripheral import Peripheral, Site, field, with_field
from nnbake.virtual.port import VirtualSerial
from nnbake.virtual.system import DebugIdentity, SystemControl, Watchpoints
from nnbake.virtual.timeline import Timeline
from nnbake.virtual.uart import Console, UnwiredUart

Attached = TypeVar("Attached", bound=Peripheral)
_PAGE = 0x400


class VirtualBoard:
    """The board runs only inside `run` and its serial port's `read`, so it needs no thread and always does the same.

    `image` is an ELF file (None: erased flash). `revision` is the silicon's REV_ID, by default a current one.
    """

    counts = "cycles"  # Every board's core has a timing model.

    def __init__(self, board: Board | Path | str, image: Path | None, revision: int | None = None) -> None:
        self.board = load_board(board)
        require_drivers(self.board)
        self.family = FAMILIES[self.board.family]
        self.revision = revision or self.family.revision
        flash = self.board.flash
        self.core = Core(self.board.core, flash.origin, flash.size)
        self.core.map_registers(self.read_register, self.write_register)
        self.core.cpu.mem_write(flash.origin, b"\xff" * flash.size)
        for block in self.board.ram:
            self.core.cpu.mem_map(block.origin, block.size)
            self.core.cpu.mem_write(block.origin, random.Random(block.origin).randbytes(block.size))
        if image:
            self._load(image)

        self.timeline = Timeline(self.core)
        self.peripherals: list[Peripheral] = []
        self.i2c_buses: dict[tuple[str, str], I2cBus] = {}  # by SCL and SDA
        self._pages: dict[int, Peripheral] = {}
        self.system = self.attach(SystemControl(self))
        self.watchpoints = self.attach(Watchpoints(self))
        self.attach(DebugIdentity(self, Site("DBGMCU", boards.FAMILIES[self.board.family].id_register)))
        self.clocks = self.attach(self.family.clocks(self))
        self.pins = Pins(self)
        for peripheral in self.family.further_peripherals:
            self.attach(peripheral(self))
        interrupts = self.board.silicon.interrupts  # They tell which peripherals this chip has.
        for site in self.family.i2c_sites:
            if f"{site.name}_EV" in interrupts:
                self.attach(self.family.i2c(self, site))
        for site in self.family.uart_sites:
            if site.name == self.board.uart.peripheral:
                self.console = self.attach(Console(self, site))
            elif site.name in interrupts:
                self.attach(UnwiredUart(self, site))
        self.reset()

    @property
    def now(self) -> float:
        """Virtual seconds since power came on."""
        return self.timeline.now

    @property
    def overruns(self) -> int:
        """Bytes lost since the last reset because the firmware read the UART too late."""
        return int(self.core.state.uart.overruns)

    def serial(self, baudrate: int | None = None, timeout: float | None = 1.0) -> VirtualSerial:
        """The board's virtual COM port. Its timeout counts virtual seconds."""
        return VirtualSerial(self, baudrate or self.board.uart.baud, timeout)

    def reset(self) -> None:
        """Press the reset button."""
        self.timeline.restart()
        with self.console.across_reset():
            self.core.reset()
            self.core.forget_code()
            for peripheral in self.peripherals:
                peripheral.reset()
            self.clocks.update()
        self.core.cpu.reg_write(reg.UC_ARM_REG_SP, self.core.word(self.board.flash.origin) & ~3)
        self.core.jump(self.core.word(self.board.flash.origin + 4))

    def run(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        """Let virtual time pass. `until` is asked between steps, and ends the run early."""
        end = self.now + seconds
        while self.now < end and not until():
            self.timeline.step(end)
            self.console.collect()
            if self.system.reset_requested:
                self.reset()
            elif self.core.state.halt:
                raise Rejected(self._why_halted())

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        """Call `action` when that much virtual time has passed, unless the chip is reset first."""
        self.timeline.after(seconds, action)

    def set_irq(self, irq: int, asserted: bool) -> None:
        self.core.hooks.set_irq(self.core.machine, irq, asserted)

    def dma_write(self, address: int, data: bytes) -> None:
        """Store as a DMA controller would: not in tightly coupled memory, and behind the data cache's back."""
        block = next((ram for ram in self.board.ram if ram.origin <= address <= ram.end - len(data)), None)
        if block is None or block.origin in self.family.closed_to_dma:
            raise Rejected(f"DMA cannot reach {len(data)} bytes at {address:#010x}")
        self.system.data_cache.write_behind(address, data)

    def attach(self, peripheral: Attached) -> Attached:
        site = peripheral.site
        self._pages |= dict.fromkeys(range(site.base // _PAGE, (site.base + site.size - 1) // _PAGE + 1), peripheral)
        self.peripherals.append(peripheral)
        peripheral.reset()
        return peripheral

    def attach_i2c(self, device: I2cDevice, scl: str, sda: str) -> None:
        """Wire a device, with pull-ups, to two pins. An I2C controller or bit-banging may drive them."""
        if (scl, sda) not in self.i2c_buses:
            self.i2c_buses[scl, sda] = I2cBus(self, scl, sda)
        self.i2c_buses[scl, sda].devices[device.address] = device

    def read_register(self, address: int, size: int) -> int:
        peripheral = self._peripheral_at(address)
        return field(peripheral.read((address - peripheral.site.base) & ~3), address % 4 * 8, size * 8)

    def write_register(self, address: int, size: int, value: int) -> None:
        peripheral = self._peripheral_at(address)
        offset, shift = (address - peripheral.site.base) & ~3, address % 4 * 8
        if size < 4:
            value = with_field(peripheral.registers[offset], value, shift, 8 * size)
        peripheral.write(offset, value)

    def _peripheral_at(self, address: int) -> Peripheral:
        peripheral = self._pages.get(address // _PAGE)
        if peripheral is None:
            raise Rejected(f"the virtual {self.board.chip} has no model of the register at {address:#010x}")
        gate = peripheral.site.gate
        if gate and not self.clocks.enabled(gate):
            where = f"bit {gate.bit} at RCC + {gate.offset:#x}"
            raise Rejected(f"{peripheral.site.name} was used without its clock ({where}), at {self.core.pc:#010x}")
        return peripheral

    def _why_halted(self) -> str:
        state = self.core.state
        if state.halt == self.core.hooks.WROTE_FLASH:
            return f"the instruction at {self.core.pc:#010x} stores to flash, at {state.nvic.bfar:#010x}"
        return f"the core locked up at {self.core.pc:#010x} on {describe_fault(state.nvic.cfsr)}"

    def _load(self, image: Path) -> None:
        flash = self.board.flash
        for address, data in flash_contents(image):
            if not flash.origin <= address <= flash.end - len(data):
                raise Rejected(
                    f"{image} has {len(data)} bytes for {address:#010x}, outside the {self.board.chip}'s flash"
                )
            self.core.cpu.mem_write(address, data)
        if problem := self.board.memory_problem(memory_used(image)):
            raise Rejected(f"{problem}. Correct the memories in {self.board.path}, or leave them out")
