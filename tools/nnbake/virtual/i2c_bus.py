"""An I2C bus on two pins. Controllers call it a byte at a time; bit-banging is decoded from the pins' levels."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Protocol

from nnbake.virtual.faults import Rejected
from nnbake.virtual.peripheral import field

if TYPE_CHECKING:
    from nnbake.virtual.board import VirtualBoard

SHORTEST_BIT = 1.7e-6  # seconds low plus high at 400 kHz, without the edges
BYTE_CLOCKS = 9  # eight bits and the acknowledge


class I2cDevice(Protocol):
    """A simulated target. It sees only the transfers that bear its 7-bit address."""

    address: int

    def start(self, reading: bool) -> None:
        """The device was addressed, after a START or a repeated START."""

    def write(self, byte: int) -> bool:
        """Take a byte, and say whether it is acknowledged."""

    def read(self) -> int: ...

    def stop(self) -> None: ...


def check_speed(bit_seconds: float, driver: str) -> None:
    if bit_seconds < SHORTEST_BIT:
        raise Rejected(f"{driver} gives an I2C bit {bit_seconds * 1e6:.2f} us, which is faster than 400 kHz")


class I2cBus:
    def __init__(self, board: VirtualBoard, scl: str, sda: str) -> None:
        self.devices: dict[int, I2cDevice] = {}
        self._device: I2cDevice | None = None
        self._sending = False  # the device has been asked for a further byte
        BitDecoder(board, self, scl, sda)

    def start(self, address_byte: int) -> bool:
        self._require_released()
        self._device = self.devices.get(address_byte >> 1)
        if self._device:
            self._device.start(bool(address_byte & 1))
        return self._device is not None

    def write(self, byte: int) -> bool:
        return self._device is not None and self._device.write(byte)

    def read(self, acknowledged: bool = False) -> int:
        self._sending = acknowledged and self._device is not None
        return self._device.read() if self._device else 0xFF

    def stop(self) -> None:
        self._require_released()
        if self._device:
            self._device.stop()
        self._device = None

    def _require_released(self) -> None:
        if self._sending:
            self._sending = False
            raise Rejected("the last byte of an I2C read was acknowledged, so the device still drives SDA")


class BitDecoder:
    """The decoder plays the target's side of each bit while the firmware drives the pins itself."""

    def __init__(self, board: VirtualBoard, bus: I2cBus, scl: str, sda: str) -> None:
        self._board, self._bus, self._name = board, bus, f"bit-banging on {scl} and {sda}"
        self._scl, self._sda = board.pins[scl], board.pins[sda]
        for pin in (self._scl, self._sda):
            pin.pull_up()
        for port in {self._scl.port, self._sda.port}:
            port.listeners.append(self._pins_changed)
        self._levels, self._rose_at = (True, True), -math.inf
        self._phase: str | None = None  # "address", "write" or "read"
        self._bits = self._byte = 0  # clock pulses so far in this byte, of nine
        self._acknowledged = self._holding = False

    def _pins_changed(self) -> None:
        (scl_was, sda_was), scl, sda = self._levels, self._scl.high, self._sda.high
        if scl and scl_was and sda != sda_was:
            self._phase, self._bits, self._byte = None if sda else "address", 0, 0
            if sda:
                self._bus.stop()
        elif self._phase and scl and not scl_was:
            self._clock_rose(sda)
        elif self._phase and scl_was and not scl:
            self._clock_fell()
        self._levels = scl, self._sda.high

    def _clock_rose(self, sda: bool) -> None:
        check_speed(self._board.now - self._rose_at, self._name)
        if self._holding and self._sda.driven_high:
            raise Rejected(f"{self._name} drives SDA high while the device holds it low: make it open-drain")
        self._rose_at = self._board.now
        self._bits += 1
        if self._bits == BYTE_CLOCKS:
            self._acknowledged = not sda
        elif self._phase != "read":
            self._byte = self._byte << 1 | sda

    def _clock_fell(self) -> None:
        if self._bits == BYTE_CLOCKS:
            self._next_byte()
        if self._phase == "read":
            self._holding = self._bits < 8 and not field(self._byte, 7 - self._bits)
        elif self._bits == 8:
            self._holding = self._bus.start(self._byte) if self._phase == "address" else self._bus.write(self._byte)
        else:
            self._holding = False
        self._sda.hold_low(self._holding)

    def _next_byte(self) -> None:
        if not self._acknowledged:
            self._phase = None
        elif self._phase == "address":
            self._phase = "read" if self._byte & 1 else "write"
        self._bits, self._byte = 0, self._bus.read() if self._phase == "read" else 0
