"""The parts that each family fills in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from nnbake.virtual.faults import Rejected
from nnbake.virtual.peripheral import Gate, Peripheral, Site, field, with_field
from nnbake.virtual.uart import UartLayout

if TYPE_CHECKING:
    from nnbake.virtual.board import VirtualBoard

MHZ = 1e6
CR = 0x00
HSEON, PLLON = 16, 24  # in CR, on all families
PRFTEN, ICEN, DCEN = 8, 9, 10  # in FLASH_ACR: prefetch, the instruction cache and the data cache


def ahb_divider(code: int) -> int:
    return (2, 4, 8, 16, 64, 128, 256, 512)[code - 8] if code >= 8 else 1


def apb_divider(code: int) -> int:
    return (2, 4, 8, 16)[code - 4] if code >= 4 else 1


def require_within(what: str, hz: float, lowest_mhz: float, highest_mhz: float) -> None:
    if not lowest_mhz * MHZ <= hz <= highest_mhz * MHZ:
        raise Rejected(f"{what} is {hz / MHZ:g} MHz, and must be {lowest_mhz:g} to {highest_mhz:g} MHz")


def require_wait_states(hz: float, wait_states: int, limits_mhz: Sequence[int]) -> None:
    """`limits_mhz` holds the highest bus clock for 0, 1, 2... wait states."""
    needed = sum(hz > limit * MHZ for limit in limits_mhz)
    if wait_states < needed:
        raise Rejected(f"flash needs {needed} wait states at {hz / MHZ:g} MHz and this voltage, and has {wait_states}")


class Accelerator(NamedTuple):
    """The shape of the flash's caches, for the timing model."""

    word_bytes: int
    line_words: int
    code_lines: int
    data_lines: int

    def configure(self, flash: Any, acr: int) -> None:
        """Follow FLASH_ACR, whose bits are alike on the L4 and the F4."""
        flash.word_shift, flash.line_shift = self.word_bytes.bit_length() - 1, self.line_words.bit_length() - 1
        flash.wait_states, flash.prefetches = field(acr, 0, 4), field(acr, PRFTEN)
        flash.code.lines = self.code_lines if field(acr, ICEN) else 0
        flash.data.lines = self.data_lines if field(acr, DCEN) else 0


class Tree(NamedTuple):
    """The clock tree's frequencies, in hertz."""

    system: float
    core: float
    ahb: float
    apb1: float
    apb2: float


class AffectsClocks(Peripheral):
    def write(self, offset: int, value: int) -> None:
        super().write(offset, value)
        self.board.clocks.update()


class Clocks(AffectsClocks):
    """The RCC. Oscillators are ready as soon as they are on; the whole tree is checked after each write."""

    READY_BITS: ClassVar[dict[int, int]]  # in CR, by the bit that switches the oscillator on
    CFGR: ClassVar[int]
    SWITCH_WIDTH: ClassVar[int] = 2
    PLL_SETTINGS: ClassVar[dict[int, int]]  # the bits that are frozen while the PLL is on, by register
    tree: Tree

    def checked_tree(self) -> Tree:
        raise NotImplementedError

    def kernel_hz(self, peripheral: str) -> float:
        """The clock that a UART or an I2C controller divides."""
        return self.tree.apb2 if peripheral in ("USART1", "USART6") else self.tree.apb1

    def isolated_pins(self, port: str) -> int:
        """Return a bit for each pin of a port, such as "GPIOG", whose supply is not switched through."""
        return 0

    def enabled(self, gate: Gate) -> bool:
        return bool(field(self.registers[gate.offset], gate.bit))

    def update(self) -> None:
        self.tree = self.checked_tree()
        self.board.timeline.set_clock(self.tree.core)
        self.board.console.reconfigure()

    def write(self, offset: int, value: int) -> None:
        if offset == CR:
            if field(value, HSEON):
                raise Rejected("the virtual board has no external oscillator")
            for on, ready in self.READY_BITS.items():
                value = with_field(value, field(value, on), ready)
        elif offset == self.CFGR:
            width = self.SWITCH_WIDTH
            value = with_field(value, field(value, 0, width), width, width)  # The status bits follow the switch's.
        elif (value ^ self.registers[offset]) & self.PLL_SETTINGS.get(offset, 0) and self.is_on(PLLON):
            raise Rejected("the PLL was reconfigured while it was on")
        super().write(offset, value)

    def is_on(self, bit: int) -> bool:
        return bool(field(self.registers[CR], bit))

    def oscillator_hz(self, bit: int, mhz: float) -> float:
        """Return the frequency of the oscillator that this bit of CR switches, which is 0 while it is off."""
        return mhz * MHZ if self.is_on(bit) else 0

    def system_hz(self, sources: Sequence[float]) -> float:
        """Return the frequency of the source that CFGR selects. `sources` has 0 for those that are off."""
        choice = field(self.registers[self.CFGR], 0, self.SWITCH_WIDTH)
        if choice >= len(sources) or not sources[choice]:
            raise Rejected("the system clock was switched to a source that is not running")
        return sources[choice]


@dataclass(frozen=True)
class Family:
    revision: int
    clocks: Callable[[VirtualBoard], Clocks]
    first_gpio: Site
    gpio_ports: str
    pin_mode_at_reset: int
    uart_layout: UartLayout
    uart_sites: Sequence[Site]  # Each chip gets those that it has, here and for I2C.
    i2c: Callable[[VirtualBoard, Site], Peripheral]
    i2c_sites: Sequence[Site]
    further_peripherals: Sequence[Callable[[VirtualBoard], Peripheral]] = ()
    closed_to_dma: Sequence[int] = ()  # origins of RAM blocks
