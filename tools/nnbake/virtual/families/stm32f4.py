"""STM32F4, after RM0368 and with the F401's limits."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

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
from nnbake.virtual.gpio import INPUT
from nnbake.virtual.i2c_f4 import F4I2c
from nnbake.virtual.peripheral import Gate, Site, field
from nnbake.virtual.uart import OLD_LAYOUT

if TYPE_CHECKING:
    from nnbake.virtual.board import VirtualBoard

PLLCFGR, AHB1ENR, APB1ENR, APB2ENR = 0x04, 0x30, 0x40, 0x44
HSION = 0
PWR_CR, PWR_CSR, VOS, VOSRDY = 0x00, 0x04, 14, 14
ACCELERATOR = Accelerator(word_bytes=16, line_words=1, code_lines=64, data_lines=8)


class Power(AffectsClocks):
    """The chosen voltage scale takes effect when the PLL starts, and cannot change while it runs."""

    RESET_VALUES: ClassVar = {PWR_CR: 2 << VOS}

    def read(self, offset: int) -> int:
        return self.board.clocks.is_on(PLLON) << VOSRDY if offset == PWR_CSR else super().read(offset)

    def write(self, offset: int, value: int) -> None:
        frozen = 3 << VOS if offset == PWR_CR and self.board.clocks.is_on(PLLON) else 0
        super().write(offset, value & ~frozen | self.registers[offset] & frozen)


class F4Clocks(Clocks):
    RESET_VALUES: ClassVar = {CR: 0x83, PLLCFGR: 0x2400_3010}
    READY_BITS: ClassVar = {HSION: 1, PLLON: 25}
    CFGR = 0x08
    PLL_SETTINGS: ClassVar = {PLLCFGR: 0x0F43_7FFF}

    def __init__(self, board: VirtualBoard) -> None:
        super().__init__(board, Site("RCC", 0x4002_3800))
        self.power = board.attach(Power(board, Site("PWR", 0x4000_7000, Gate(APB1ENR, 28))))
        self.flash = board.attach(AffectsClocks(board, Site("FLASH", 0x4002_3C00)))

    def checked_tree(self) -> Tree:
        cfgr, acr, hsi = self.registers[self.CFGR], self.flash.registers[0], self.oscillator_hz(HSION, 16)
        system = self.system_hz([hsi, 0, self._pll_hz(hsi)])
        ahb = system / ahb_divider(field(cfgr, 4, 4))
        tree = Tree(system, ahb, ahb, ahb / apb_divider(field(cfgr, 10, 3)), ahb / apb_divider(field(cfgr, 13, 3)))
        scale = 2 if field(self.power.registers[PWR_CR], VOS, 2) >= 2 else 3
        require_within(f"the core clock in voltage scale {scale}", ahb, 0, 84 if scale == 2 else 60)
        require_within("APB1", tree.apb1, 0, 42)
        require_wait_states(ahb, field(acr, 0, 4), (30, 60, 84))  # at 2.7 V and more
        ACCELERATOR.configure(self.board.core.state.flash, acr)
        return tree

    def _pll_hz(self, hsi: float) -> float:
        if not self.is_on(PLLON):
            return 0
        pll = self.registers[PLLCFGR]
        reference = 0 if field(pll, 22) else hsi / max(1, field(pll, 0, 6))
        require_within("the PLL's input", reference, 0.95, 2.1)
        vco = reference * field(pll, 6, 9)
        require_within("the PLL's VCO", vco, 192, 432)
        return vco / (2 * field(pll, 16, 2) + 2)


FAMILY = Family(
    revision=0x1000,
    clocks=F4Clocks,
    first_gpio=Site("GPIOA", 0x4002_0000, Gate(AHB1ENR, 0)),
    gpio_ports="ABCDEFGHI",
    pin_mode_at_reset=INPUT,
    uart_layout=OLD_LAYOUT,
    uart_sites=[
        Site("USART1", 0x4001_1000, Gate(APB2ENR, 4), irq=37),
        Site("USART2", 0x4000_4400, Gate(APB1ENR, 17), irq=38),
        Site("USART6", 0x4001_1400, Gate(APB2ENR, 5), irq=71),
    ],
    i2c=F4I2c,
    i2c_sites=[
        Site("I2C1", 0x4000_5400, Gate(APB1ENR, 21), irq=31),
        Site("I2C2", 0x4000_5800, Gate(APB1ENR, 22), irq=33),
        Site("I2C3", 0x4000_5C00, Gate(APB1ENR, 23), irq=72),
    ],
    signals={
        "I2C1_SCL": {4: "PB6 PB8"},
        "I2C1_SDA": {4: "PB7 PB9"},
        "I2C2_SCL": {4: "PB10 PF1 PH4"},
        "I2C2_SDA": {4: "PB3 PB11 PC12 PF0 PH5", 9: "PB3 PB9"},
        "I2C3_SCL": {4: "PA8 PH7"},
        "I2C3_SDA": {4: "PB4 PC9 PH8", 9: "PB4 PB8"},
        "USART1_RX": {7: "PA10 PB3 PB7"},
        "USART1_TX": {7: "PA9 PA15 PB6"},
        "USART2_RX": {7: "PA3 PD6"},
        "USART2_TX": {7: "PA2 PD5"},
        "USART6_RX": {8: "PA12 PC7 PG9"},
        "USART6_TX": {8: "PA11 PC6 PG14"},
    },
    closed_to_dma=[0x1000_0000],
)
