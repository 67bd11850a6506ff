"""GPIO ports, which are alike on all STM32 families here, and the pins as the outside sees them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from nnbake.virtual.peripheral import Gate, Peripheral, Site, field, with_field

if TYPE_CHECKING:
    from nnbake.virtual.board import VirtualBoard

MODER, OTYPER, PUPDR, IDR, ODR, BSRR, AFRL, BRR = 0x00, 0x04, 0x0C, 0x10, 0x14, 0x18, 0x20, 0x28
INPUT, OUTPUT, ALTERNATE, ANALOG = range(4)
PULL_UP = 1
_DEBUG_PIN_MODES = {"A": (0xFC00_0000, 0xA800_0000), "B": (0x3C0, 0x280)}  # which bits of MODER, and their values


@functools.cache
def _pins_with(register: int, setting: int) -> int:
    """A bit for each pin whose two bits in the register hold that setting."""
    return sum(1 << pin for pin in range(16) if field(register, 2 * pin, 2) == setting)


class Port(Peripheral):
    def __init__(self, board: VirtualBoard, site: Site) -> None:
        super().__init__(board, site)
        self.pulled_up = self.held_low = 0  # from outside
        self.listeners: list[Callable[[], None]] = []

    def reset(self) -> None:
        super().reset()
        all_pins = self.board.family.pin_mode_at_reset * 0x5555_5555  # the same two bits, sixteen times
        mask, modes = _DEBUG_PIN_MODES.get(self.site.name[-1], (0, 0))
        self.registers[MODER] = (all_pins & ~mask) | modes

    @property
    def isolated(self) -> int:
        return self.board.clocks.isolated_pins(self.site.name)

    @property
    def _outputs(self) -> int:
        return _pins_with(self.registers[MODER], OUTPUT) & ~self.isolated

    @property
    def driven_high(self) -> int:
        return self._outputs & self.registers[ODR] & ~self.registers[OTYPER]

    @property
    def levels(self) -> int:
        driven_low = self._outputs & ~self.registers[ODR]
        high = self.driven_high | self.pulled_up | _pins_with(self.registers[PUPDR], PULL_UP)
        return high & ~(driven_low | self.held_low)

    def read(self, offset: int) -> int:
        if offset == IDR:
            return self.levels & ~(_pins_with(self.registers[MODER], ANALOG) | self.isolated)
        return super().read(offset)

    def write(self, offset: int, value: int) -> None:
        if offset == BSRR:
            self.registers[ODR] = (self.registers[ODR] & ~field(value, 16, 16)) | field(value, 0, 16)
        elif offset == BRR:
            self.registers[ODR] &= ~value
        else:
            super().write(offset, value)
            if offset != ODR:
                self.board.console.reconfigure()
        for listener in self.listeners:
            listener()


class Pin:
    def __init__(self, port: Port, number: int) -> None:
        self.port, self.number, self._bit = port, number, 1 << number

    @property
    def function(self) -> int | None:
        """The number of its alternate function, or None when it is in another mode or isolated."""
        registers, number = self.port.registers, self.number
        alternate = field(registers[MODER], 2 * number, 2) == ALTERNATE and not self.isolated
        return field(registers[AFRL + number // 8 * 4], number % 8 * 4, 4) if alternate else None

    @property
    def isolated(self) -> bool:
        return bool(self.port.isolated & self._bit)

    @property
    def open_drain(self) -> bool:
        return bool(self.port.registers[OTYPER] & self._bit)

    @property
    def high(self) -> bool:
        return bool(self.port.levels & self._bit)

    @property
    def driven_high(self) -> bool:
        return bool(self.port.driven_high & self._bit)

    def pull_up(self) -> None:
        self.port.pulled_up |= self._bit

    def hold_low(self, held: bool) -> None:
        self.port.held_low = with_field(self.port.held_low, held, self.number)


class Pins(dict[str, Pin]):
    """Every pin by its name, such as "PB8"."""

    def __init__(self, board: VirtualBoard) -> None:
        self._functions = board.board.silicon.functions
        first = board.family.first_gpio
        assert first.gate
        for index, letter in enumerate(board.family.gpio_ports):
            site = Site(f"GPIO{letter}", first.base + 0x400 * index, Gate(first.gate.offset, index))
            port = board.attach(Port(board, site))
            self.update({f"P{letter}{number}": Pin(port, number) for number in range(16)})

    def carrying(self, signal: str) -> list[str]:
        """The pins that are now connected to a signal such as "USART2_TX"."""
        return [name for name, function in self._functions.get(signal, {}).items() if self[name].function == function]
