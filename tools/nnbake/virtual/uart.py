"""The UART's configuration. While it is sound, native/devices.h moves the bytes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from nnbake.boards import UART_FRAME_BITS
from nnbake.virtual.emulator import NEVER
from nnbake.virtual.faults import Rejected
from nnbake.virtual.hooks import ffi
from nnbake.virtual.peripheral import Peripheral, Site, field

if TYPE_CHECKING:
    from nnbake.virtual.board import VirtualBoard

RE, TE, PCE, M0, OVER8, M1, FIFOEN = 2, 3, 10, 12, 15, 28, 29  # bits of CR1
_INTERRUPTS = 0xE0  # RXNE, TC and TXE have the same places in the status register and in CR1
_IDLE = 0xC0
_DMA = 0xC0  # in CR3
BAUD_TOLERANCE = 0.025  # what a receiver bears, less the drift of the chip's RC oscillator
USB_LATENCY = 0.001  # seconds; a probe hands over bytes in packets


class UartLayout(NamedTuple):
    cr1: int
    cr3: int
    brr: int
    status: int
    clear: int
    receive: int
    transmit: int
    enable_bit: int


OLD_LAYOUT = UartLayout(
    cr1=0x0C, cr3=0x14, brr=0x08, status=0x00, clear=0x00, receive=0x04, transmit=0x04, enable_bit=13
)
NEW_LAYOUT = UartLayout(
    cr1=0x00, cr3=0x08, brr=0x0C, status=0x1C, clear=0x20, receive=0x24, transmit=0x28, enable_bit=0
)


class UnwiredUart(Peripheral):
    def write(self, offset: int, value: int) -> None:
        raise Rejected(f"{self.site.name} leads nowhere: the host is on {self.board.board.uart.peripheral}")


class Console(Peripheral):
    """The UART that is wired to the probe's virtual COM port."""

    def __init__(self, board: VirtualBoard, site: Site) -> None:
        super().__init__(board, site)
        self._uart, self._layout = board.core.state.uart, board.family.uart_layout
        self.host_baud = board.board.uart.baud
        self.output = bytearray()  # has reached the host
        self._input = ffi.from_buffer("uint8_t[]", b"")  # keeps alive what the hooks point to

    @property
    def enabled(self) -> bool:
        assert self.site.gate
        return self.board.clocks.enabled(self.site.gate) and self._set(self._layout.enable_bit)

    @property
    def listening(self) -> bool:
        return bool(self._uart.listening)

    @property
    def on_the_wire(self) -> bytes:
        """What the host has sent and the chip has yet to receive."""
        return bytes(self._uart.input[0 : self._uart.input_left]) if self._uart.input_left else b""

    def send(self, data: bytes) -> None:
        uart, queued = self._uart, self.on_the_wire + data
        self._input = uart.input = ffi.from_buffer("uint8_t[]", queued)
        uart.input_left = len(queued)
        if queued and uart.arrives_at == NEVER:
            uart.arrives_at = self.board.core.state.cycles + uart.frame_cycles

    def expect(self, count: int) -> None:
        """Have the core's next run end soon after it has sent that many bytes."""
        self._uart.wanted = min(count, len(self._uart.output))

    def collect(self) -> None:
        self.output += ffi.buffer(self._uart.output, self._uart.output_count)
        self._uart.wanted = max(0, self._uart.wanted - self._uart.output_count)
        self._uart.output_count = 0

    @contextmanager
    def across_reset(self) -> Iterator[None]:
        """The host goes on sending while the chip restarts."""
        queued = self.on_the_wire
        yield
        self.send(queued)

    def reset(self) -> None:
        super().reset()
        uart, layout, base = self._uart, self._layout, self.site.base
        self.registers[layout.status] = uart.flags = _IDLE
        uart.status_register, uart.clear_register = base + layout.status, base + layout.clear
        uart.receive_register, uart.transmit_register = base + layout.receive, base + layout.transmit
        uart.irq = self.site.irq

    def write(self, offset: int, value: int) -> None:
        layout, name = self._layout, self.site.name
        if offset == layout.transmit:
            raise Rejected(f"{name} cannot send: {self.problem('TX')}")
        if (offset == layout.cr1 and field(value, FIFOEN)) or (offset == layout.cr3 and value & _DMA):
            raise Rejected(f"the virtual board has no model of {name}'s FIFO or DMA")
        if offset == layout.brr and layout is NEW_LAYOUT and self.enabled:
            raise Rejected(f"{name}'s BRR can be written only while it is disabled")
        if offset != layout.status:
            super().write(offset, value)
        self.reconfigure()

    def reconfigure(self) -> None:
        """Work out again whether bytes can pass, after any change to the clocks, the pins or the host's baud rate."""
        uart, hz = self._uart, self.board.timeline.hz
        uart.ready = not self.problem("TX")
        uart.listening = uart.ready and not self.problem("RX")
        uart.interrupt_mask = self.registers[self._layout.cr1] & _INTERRUPTS if uart.ready else 0
        uart.frame_cycles, uart.latency = max(1, round(UART_FRAME_BITS * hz / self.host_baud)), round(USB_LATENCY * hz)

    def problem(self, direction: str) -> str | None:
        """Why bytes cannot pass in that direction, "TX" or "RX"."""
        if not (self.enabled and self._set(TE if direction == "TX" else RE)):
            return "it is not enabled"
        pin = self.board.board.uart.tx if direction == "TX" else self.board.board.uart.rx
        if self.board.pins[pin].isolated:
            return f"{pin} is supplied by VDDIO2, and is cut off until IOSV is set in PWR_CR2"
        if pin not in self.board.pins.carrying(f"{self.site.name}_{direction}"):
            return f"{pin}, which leads to the host, is not set to the alternate function {self.site.name}_{direction}"
        if self._set(PCE) or self._set(M0) or self._set(M1):
            return "the host expects eight data bits and no parity"
        divisor = self._divisor()
        baud = self.board.clocks.kernel_hz(self.site.name) / divisor if divisor else 0
        if abs(baud / self.host_baud - 1) > BAUD_TOLERANCE:
            return f"its divisor gives {baud:.0f} baud, and the host uses {self.host_baud}"
        return None

    def _divisor(self) -> float:
        """Return what BRR divides the clock by, or 0 for a value that is not allowed."""
        brr = self.registers[self._layout.brr]
        if self.site.name == "LPUART1":
            return field(brr, 0, 20) / 256 if field(brr, 0, 20) >= 0x300 else 0
        if field(brr, 0, 16) < 16:
            return 0
        return 8 * field(brr, 4, 12) + field(brr, 0, 3) if self._set(OVER8) else field(brr, 0, 16)

    def _set(self, bit: int) -> bool:
        return bool(field(self.registers[self._layout.cr1], bit))
