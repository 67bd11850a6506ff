"""The F4's I2C controller, whose driver must time the last acknowledge and the STOP itself."""

from nnbake.virtual.faults import Rejected
from nnbake.virtual.i2c_bus import BYTE_CLOCKS
from nnbake.virtual.i2c_controller import CR1, CR2, PE, Controller
from nnbake.virtual.peripheral import field

DR, SR1, SR2, CCR = 0x10, 0x14, 0x18, 0x1C
START, STOP, ACK, POS, SWRST = (1 << bit for bit in (8, 9, 10, 11, 15))  # CR1
ITERREN, ITEVTEN, ITBUFEN = (1 << bit for bit in (8, 9, 10))  # CR2
SB, ADDR, BTF, RXNE, TXE, AF = (1 << bit for bit in (0, 1, 2, 6, 7, 10))  # SR1
MASTER_AND_BUSY, TRA = 3, 4  # SR2


class F4I2c(Controller):
    def reset(self) -> None:
        super().reset()
        self._shifted: int | None = None  # a received byte that waits for DR to be read
        self._receiving = self._earlier_ack = False

    def bit_seconds(self) -> float:
        ccr, hz = self.registers[CCR], self.board.clocks.kernel_hz(self.site.name)
        if field(self.registers[CR2], 0, 6) != round(hz / 1e6):
            raise Rejected(f"FREQ in {self.site.name}'s CR2 is not its bus clock of {hz / 1e6:g} MHz")
        return field(ccr, 0, 12) * (2, 2, 3, 25)[field(ccr, 14, 2)] / hz

    def update_irq(self) -> None:
        flags, cr2 = self.registers[SR1], self.registers[CR2]
        events = SB | ADDR | BTF | (TXE | RXNE if cr2 & ITBUFEN else 0)
        self.board.set_irq(self.site.irq, bool(cr2 & ITEVTEN and flags & events))
        self.board.set_irq(self.site.irq + 1, bool(cr2 & ITERREN and flags & AF))

    def read(self, offset: int) -> int:
        registers, value = self.registers, self.registers[offset]
        if offset == SR2 and registers[SR1] & ADDR:
            registers[SR1] = registers[SR1] & ~ADDR | (TXE if value & TRA else 0)
            self._receiving = not value & TRA
            if self._receiving:
                self._after_bits(BYTE_CLOCKS, self._received)
        elif offset == DR and self._shifted is None:
            registers[SR1] &= ~RXNE
        elif offset == DR and self._shifted is not None:
            registers[DR], self._shifted = self._shifted, None
            registers[SR1] &= ~BTF
            self._go_on()
        self.update_irq()
        return value

    def write(self, offset: int, value: int) -> None:
        registers = self.registers
        if offset == CCR and registers[CR1] & PE:
            raise Rejected(f"{self.site.name}'s CCR can be written only while it is disabled")
        if offset == CR1 and value & SWRST:
            self.reset()
        elif offset == SR1:
            registers[SR1] &= value | ~AF
        elif offset == DR and registers[SR1] & SB:
            registers[SR1] &= ~SB
            self._after_bits(BYTE_CLOCKS, lambda: self._address_sent(value & 0xFF))
        elif offset == DR and registers[SR1] & TXE:
            registers[DR] = value & 0xFF
            registers[SR1] &= ~(TXE | BTF)
            self._go_on()
        elif offset == CR1 and not value & PE:
            registers[CR1], registers[SR1], registers[SR2] = value & POS, 0, 0
            self._transfer, self._receiving = None, False
        elif offset not in (DR, SR2):
            super().write(offset, value)
            self._go_on()
        self.update_irq()

    def _address_sent(self, byte: int) -> None:
        self._earlier_ack = bool(self.registers[CR1] & ACK)
        if self._bus and self._bus.start(byte):
            self.registers[SR1] |= ADDR
            self.registers[SR2] |= 0 if byte & 1 else TRA
        else:
            self.registers[SR1] |= AF
        self._go_on()

    def _go_on(self) -> None:
        """Start whatever comes next on the wire, unless it is in use or the clock is being stretched."""
        registers, bus = self.registers, self._bus
        if self._transfer or registers[SR1] & ADDR:
            return
        if registers[CR1] & (STOP | START):
            if registers[SR2] & TRA:
                registers[SR1] &= ~(TXE | BTF)
            registers[SR2] &= ~TRA
            self._receiving = False
            self._after_bits(1, self._stopped if registers[CR1] & STOP else self._started)
        elif self._receiving and self._shifted is None:
            self._after_bits(BYTE_CLOCKS, self._received)
        elif bus and registers[SR2] & TRA and not registers[SR1] & (TXE | AF):
            byte = registers[DR]
            registers[SR1] |= TXE
            self._after_bits(BYTE_CLOCKS, lambda: self._sent(bus.write(byte)))

    def _started(self) -> None:
        self._find_bus()
        self.registers[CR1] &= ~START
        self.registers[SR1] |= SB
        self.registers[SR2] = MASTER_AND_BUSY

    def _stopped(self) -> None:
        if self._bus:
            self._bus.stop()
        self.registers[CR1] &= ~STOP
        self.registers[SR1] &= ~SB
        self.registers[SR2] = 0
        self._go_on()

    def _sent(self, acknowledged: bool) -> None:
        if not acknowledged:
            self.registers[SR1] |= AF
        elif self.registers[SR1] & TXE:
            self.registers[SR1] |= BTF
        self._go_on()

    def _received(self) -> None:
        assert self._bus
        ack = bool(self.registers[CR1] & ACK)
        byte = self._bus.read(self._earlier_ack if self.registers[CR1] & POS else ack)  # POS delays ACK by a byte
        self._earlier_ack = ack
        if self.registers[SR1] & RXNE:
            self._shifted = byte
            self.registers[SR1] |= BTF
        else:
            self.registers[DR] = byte
            self.registers[SR1] |= RXNE
        self._go_on()
