"""STM32 I2C controllers, as masters with 7-bit addresses and no DMA: what they share, and the L4's and H7's kind."""

from collections.abc import Callable
from typing import ClassVar

from nnbake.virtual.faults import Rejected
from nnbake.virtual.i2c_bus import BYTE_CLOCKS, I2cBus, check_speed
from nnbake.virtual.peripheral import Peripheral, field

CR1, CR2 = 0x00, 0x04
PE = 1


class Controller(Peripheral):
    def reset(self) -> None:
        super().reset()
        self._bus: I2cBus | None = None  # None: nothing is wired to its pins
        self._transfer: object = None  # a token for the bits that are on the wire now, or None while it is idle

    def bit_seconds(self) -> float:
        raise NotImplementedError

    def update_irq(self) -> None:
        raise NotImplementedError

    def _find_bus(self) -> None:
        name, pins = self.site.name, self.board.pins
        scl, sda = pins.carrying(f"{name}_SCL"), pins.carrying(f"{name}_SDA")
        if len(scl) != 1 or len(sda) != 1:
            raise Rejected(f"{name} was started without one pin set to its SCL and one to its SDA")
        if not (pins[scl[0]].open_drain and pins[sda[0]].open_drain):
            raise Rejected(f"{name} was started with {scl[0]} or {sda[0]} not open-drain")
        check_speed(self.bit_seconds(), name)
        self._bus = self.board.i2c_buses.get((scl[0], sda[0]))

    def _after_bits(self, bits: int, action: Callable[[], None]) -> None:
        transfer = self._transfer = object()

        def finish() -> None:
            if self._transfer is transfer:  # or else the controller was disabled meanwhile
                self._transfer = None
                action()
                self.update_irq()

        self.board.after(bits * self.bit_seconds(), finish)


class CountingI2c(Controller):
    """The L4's and H7's controller, which counts the bytes of a transfer itself."""

    TIMINGR, ISR, ICR, RXDR, TXDR = 0x10, 0x18, 0x1C, 0x24, 0x28
    TXE, TXIS, RXNE, NACKF, STOPF, TC, TCR, BUSY = (1 << bit for bit in (0, 1, 2, 4, 5, 6, 7, 15))
    READ, START, STOP, RELOAD, AUTOEND = (1 << bit for bit in (10, 13, 14, 24, 25))
    RESET_VALUES: ClassVar = {ISR: TXE}

    def bit_seconds(self) -> float:
        timing = self.registers[self.TIMINGR]
        ticks = (field(timing, 28, 4) + 1) * (field(timing, 0, 8) + field(timing, 8, 8) + 2)
        return ticks / self.board.clocks.kernel_hz(self.site.name)

    def update_irq(self) -> None:
        # Each flag has the same place as its enable bit in CR1, except for TCR, which shares that of TC.
        flags = self.registers[self.ISR] | (self.TC if self._has(self.TCR) else 0)
        self.board.set_irq(self.site.irq, bool(flags & self.registers[CR1] & 0x7E))

    def read(self, offset: int) -> int:
        if offset == self.RXDR and self._has(self.RXNE):
            self._flags(clear=self.RXNE)
            if self._left and not self._transfer:
                self._go_on()
            self.update_irq()
        return super().read(offset)

    def write(self, offset: int, value: int) -> None:
        if offset == self.TIMINGR and self.registers[CR1] & PE:
            raise Rejected(f"{self.site.name}'s TIMINGR can be written only while it is disabled")
        if offset == self.ICR:
            self._flags(clear=value & (self.NACKF | self.STOPF))
        elif offset == self.ISR:
            self._flags(value & self.TXE)
        else:
            super().write(offset, value)
        if not self.registers[CR1] & PE:
            self._transfer, self.registers[self.ISR] = None, self.TXE
        elif offset == CR2:
            self._command(value)
        elif offset == self.TXDR:
            waited = self._has(self.TXIS)
            self._flags(clear=self.TXE | self.TXIS)
            if waited:
                self._go_on()
        self.update_irq()

    def _has(self, flag: int) -> bool:
        return bool(self.registers[self.ISR] & flag)

    def _flags(self, set_: int = 0, clear: int = 0) -> None:
        self.registers[self.ISR] = self.registers[self.ISR] & ~clear | set_

    def _command(self, cr2: int) -> None:
        if cr2 & self.START:
            self._find_bus()
            self._left = field(cr2, 16, 8)
            self._flags(self.BUSY, clear=self.TC)
            self._after_bits(1 + BYTE_CLOCKS, self._address_sent)  # the START, then the address
        elif cr2 & self.STOP and self._has(self.BUSY):
            self._stop()
        elif self._has(self.TCR) and field(cr2, 16, 8):
            self._left = field(cr2, 16, 8)
            self._flags(clear=self.TCR)
            self._go_on()

    def _address_sent(self) -> None:
        self.registers[CR2] &= ~self.START
        address_byte = (self.registers[CR2] & 0xFE) | (1 if self.registers[CR2] & self.READ else 0)
        self._answered(self._bus is not None and self._bus.start(address_byte))

    def _answered(self, acknowledged: bool) -> None:
        if acknowledged:
            self._go_on()
        else:
            self._flags(self.NACKF)
            self._stop()

    def _go_on(self) -> None:
        cr2, bus = self.registers[CR2], self._bus
        assert bus
        if not self._left:
            if cr2 & (self.RELOAD | self.AUTOEND) == self.AUTOEND:
                self._stop()
            else:
                self._flags(self.TCR if cr2 & self.RELOAD else self.TC)
        elif cr2 & self.READ:
            if not self._has(self.RXNE):
                self._after_bits(BYTE_CLOCKS, lambda: self._received(bus.read()))
        elif self._has(self.TXE):
            self._flags(self.TXIS)
        else:
            byte = self.registers[self.TXDR] & 0xFF
            self._left -= 1
            self._flags(self.TXE)
            self._after_bits(BYTE_CLOCKS, lambda: self._answered(bus.write(byte)))

    def _received(self, byte: int) -> None:
        self.registers[self.RXDR] = byte
        self._left -= 1
        self._flags(self.RXNE)
        self._go_on()

    def _stop(self) -> None:
        self._left = 0
        self._flags(clear=self.TC | self.TCR | self.TXIS)
        self._after_bits(1, self._stopped)

    def _stopped(self) -> None:
        if self._bus:
            self._bus.stop()
        self.registers[CR2] &= ~self.STOP
        self._flags(self.STOPF, clear=self.BUSY)
