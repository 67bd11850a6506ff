"""STM32F4, after RM0368, RM0383, RM0090 and RM0390."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, NamedTuple

from nnbake.virtual.families.family import (
    CR,
    PLLON,
    Accelerator,
    AffectsClocks,
    Clocks,
    Family,
    Tree,
    ahb_divider,
    apb_divider,
    require_wait_states,
    require_within,
)
from nnbake.virtual.faults import Rejected
from nnbake.virtual.gpio import INPUT
from nnbake.virtual.i2c_f4 import F4I2c
from nnbake.virtual.peripheral import Gate, Site, field
from nnbake.virtual.uart import OLD_LAYOUT

if TYPE_CHECKING:
    from nnbake.virtual.board import VirtualBoard

PLLCFGR, AHB1ENR, APB1ENR, APB2ENR = 0x04, 0x30, 0x40, 0x44
HSION = 0
PWR_CR, PWR_CSR, VOS, VOSRDY = 0x00, 0x04, 14, 14
ODEN, ODSWEN = 16, 17  # in PWR_CR. The flags that confirm them have the same places in PWR_CSR.
CFGR, FROM_PLL = 0x08, 2
ACCELERATOR = Accelerator(word_bytes=16, line_words=1, code_lines=64, data_lines=8)


class Limits(NamedTuple):
    """What one kind of F4 allows, in MHz."""

    scales: dict[int, tuple[int, int]]  # by the value of VOS: the scale's number, and the highest core clock
    vos_at_reset: int
    apb1: int  # APB2 may run twice as fast.
    flash: tuple[int, ...]  # the highest clock for each number of wait states, at 2.7 V and more
    lowest_vco: int = 100
    over_drive: dict[int, int] | None = None  # by scale: the highest core clock with it


F401 = Limits({0: (3, 60), 1: (3, 60), 2: (2, 84), 3: (2, 84)}, 2, 42, (30, 60, 84), lowest_vco=192)
F41X = Limits({0: (3, 64), 1: (3, 64), 2: (2, 84), 3: (1, 100)}, 2, 50, (30, 64, 90, 100))
F40X = Limits({0: (2, 144), 1: (1, 168), 2: (2, 144), 3: (1, 168)}, 1, 42, (30, 60, 90, 120, 150, 168))
F42X = Limits(
    {0: (3, 120), 1: (3, 120), 2: (2, 144), 3: (1, 168)},
    vos_at_reset=3,
    apb1=42,
    flash=(30, 60, 90, 120, 150, 180),
    over_drive={3: 120, 2: 168, 1: 180},
)
OVER_DRIVEN_APB1_MHZ = 45
LIMITS = {  # by device id
    **dict.fromkeys((0x423, 0x433), F401),
    **dict.fromkeys((0x458, 0x431, 0x441), F41X),
    0x463: F41X._replace(flash=(25, 50, 75, 100)),
    0x413: F40X,
    **dict.fromkeys((0x419, 0x421), F42X),
    0x434: F42X._replace(lowest_vco=192),
}


class Power(AffectsClocks):
    """The chosen voltage scale takes effect when the PLL starts, and cannot change while it runs."""

    def reset(self) -> None:
        super().reset()
        self.registers[PWR_CR] = LIMITS[self.board.board.device_id].vos_at_reset << VOS

    def read(self, offset: int) -> int:
        if offset == PWR_CSR:
            return self.board.clocks.is_on(PLLON) << VOSRDY | field(self.registers[PWR_CR], ODEN, 2) << ODEN
        return super().read(offset)

    def write(self, offset: int, value: int) -> None:
        if offset == PWR_CR and field(value ^ self.registers[PWR_CR], ODEN, 2):
            self._check_over_drive(value)
        frozen = 3 << VOS if offset == PWR_CR and self.board.clocks.is_on(PLLON) else 0
        super().write(offset, value & ~frozen | self.registers[offset] & frozen)

    def _check_over_drive(self, value: int) -> None:
        if not LIMITS[self.board.board.device_id].over_drive:
            raise Rejected(f"the {self.board.board.chip} has no over-drive")
        if field(self.board.clocks.registers[CFGR], 0, 2) == FROM_PLL:
            raise Rejected("over-drive was changed while the system clock came from the PLL")
        if field(value, ODSWEN) and not field(self.registers[PWR_CR], ODEN):
            raise Rejected("the regulator was switched to over-drive before that was enabled and ready")


class F4Clocks(Clocks):
    RESET_VALUES: ClassVar = {CR: 0x83, PLLCFGR: 0x2400_3010}
    READY_BITS: ClassVar = {HSION: 1, PLLON: 25}
    CFGR = CFGR
    PLL_SETTINGS: ClassVar = {PLLCFGR: 0x0F43_7FFF}

    def __init__(self, board: VirtualBoard) -> None:
        super().__init__(board, Site("RCC", 0x4002_3800))
        self.limits = LIMITS[board.board.device_id]
        self.power = board.attach(Power(board, Site("PWR", 0x4000_7000, Gate(APB1ENR, 28))))
        self.flash = board.attach(AffectsClocks(board, Site("FLASH", 0x4002_3C00)))

    def checked_tree(self) -> Tree:
        cfgr, acr, hsi = self.registers[self.CFGR], self.flash.registers[0], self.oscillator_hz(HSION, 16)
        system = self.system_hz([hsi, 0, self._pll_hz(hsi)])
        ahb = system / ahb_divider(field(cfgr, 4, 4))
        tree = Tree(system, ahb, ahb, ahb / apb_divider(field(cfgr, 10, 3)), ahb / apb_divider(field(cfgr, 13, 3)))
        limits, power = self.limits, self.power.registers[PWR_CR]
        scale, core_mhz = limits.scales[field(power, VOS, 2)]
        mode, apb1_mhz = f"voltage scale {scale}", limits.apb1
        if limits.over_drive and field(power, ODEN) and field(power, ODSWEN):
            core_mhz, apb1_mhz = limits.over_drive[scale], OVER_DRIVEN_APB1_MHZ
        elif limits.over_drive:
            mode += " without over-drive"
        require_within(f"the core clock in {mode}", ahb, 0, core_mhz)
        require_within("APB1", tree.apb1, 0, apb1_mhz)
        require_within("APB2", tree.apb2, 0, 2 * apb1_mhz)
        require_wait_states(ahb, field(acr, 0, 4), limits.flash)
        ACCELERATOR.configure(self.board.core.state.flash, acr)
        return tree

    def _pll_hz(self, hsi: float) -> float:
        if not self.is_on(PLLON):
            return 0
        pll = self.registers[PLLCFGR]
        reference = 0 if field(pll, 22) else hsi / max(1, field(pll, 0, 6))
        require_within("the PLL's input", reference, 0.95, 2.1)
        vco = reference * field(pll, 6, 9)
        require_within("the PLL's VCO", vco, self.limits.lowest_vco, 432)
        return vco / (2 * field(pll, 16, 2) + 2)


FAMILY = Family(
    revision=0x1000,
    clocks=F4Clocks,
    first_gpio=Site("GPIOA", 0x4002_0000, Gate(AHB1ENR, 0)),
    gpio_ports="ABCDEFGHIJK",
    pin_mode_at_reset=INPUT,
    uart_layout=OLD_LAYOUT,
    uart_sites=[
        Site("USART1", 0x4001_1000, Gate(APB2ENR, 4), irq=37),
        Site("USART2", 0x4000_4400, Gate(APB1ENR, 17), irq=38),
        Site("USART3", 0x4000_4800, Gate(APB1ENR, 18), irq=39),
        Site("UART4", 0x4000_4C00, Gate(APB1ENR, 19), irq=52),
        Site("UART5", 0x4000_5000, Gate(APB1ENR, 20), irq=53),
        Site("USART6", 0x4001_1400, Gate(APB2ENR, 5), irq=71),
        Site("UART7", 0x4000_7800, Gate(APB1ENR, 30), irq=82),
        Site("UART8", 0x4000_7C00, Gate(APB1ENR, 31), irq=83),
    ],
    i2c=F4I2c,
    i2c_sites=[
        Site("I2C1", 0x4000_5400, Gate(APB1ENR, 21), irq=31),
        Site("I2C2", 0x4000_5800, Gate(APB1ENR, 22), irq=33),
        Site("I2C3", 0x4000_5C00, Gate(APB1ENR, 23), irq=72),
    ],
    closed_to_dma=[0x1000_0000],
)
