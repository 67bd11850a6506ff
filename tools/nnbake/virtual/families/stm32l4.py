"""STM32L4, after RM0351."""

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
from nnbake.virtual.gpio import ANALOG
from nnbake.virtual.i2c_controller import CountingI2c
from nnbake.virtual.peripheral import Gate, Site, field
from nnbake.virtual.uart import NEW_LAYOUT

if TYPE_CHECKING:
    from nnbake.virtual.board import VirtualBoard

PLLCFGR, AHB2ENR, APB1ENR1, APB2ENR, CCIPR = 0x0C, 0x4C, 0x58, 0x60, 0x88
MSION, MSIRGSEL, HSION = 0, 3, 8
MSI_MHZ = (0.1, 0.2, 0.4, 0.8, 1, 2, 4, 8, 16, 24, 32, 48, 0, 0, 0, 0)
MSI_RANGE_AT_RESET = 6
PLLREN = 24  # in PLLCFGR: it enables the output that feeds the system clock
KERNEL_CHOICE = {"USART1": 0, "USART2": 2, "USART3": 4, "I2C1": 12, "I2C2": 14, "I2C3": 16}  # positions in CCIPR
ACCELERATOR = Accelerator(word_bytes=8, line_words=4, code_lines=32, data_lines=8)


class Power(AffectsClocks):
    RESET_VALUES: ClassVar = {0: 1 << 9}  # CR1: voltage range 1


class Flash(AffectsClocks):
    RESET_VALUES: ClassVar = {0: 0x600}  # ACR: both caches on


class L4Clocks(Clocks):
    RESET_VALUES: ClassVar = {CR: 0x63, PLLCFGR: 0x1000}
    READY_BITS: ClassVar = {MSION: 1, HSION: 10, PLLON: 25}
    CFGR = 0x08
    PLL_SETTINGS: ClassVar = {PLLCFGR: 0x0662_7F73}

    def __init__(self, board: VirtualBoard) -> None:
        super().__init__(board, Site("RCC", 0x4002_1000))
        self.power = board.attach(Power(board, Site("PWR", 0x4000_7000, Gate(APB1ENR1, 28))))
        self.flash = board.attach(Flash(board, Site("FLASH", 0x4002_2000)))

    @property
    def _hsi(self) -> float:
        return self.oscillator_hz(HSION, 16)

    def checked_tree(self) -> Tree:
        cfgr, acr = self.registers[self.CFGR], self.flash.registers[0]
        voltage_range = 1 if field(self.power.registers[0], 9, 2) == 1 else 2
        msi_range = field(self.registers[CR], 4, 4) if self.is_on(MSIRGSEL) else MSI_RANGE_AT_RESET
        msi = self.oscillator_hz(MSION, MSI_MHZ[msi_range])
        system = self.system_hz([msi, self._hsi, 0, self._pll_hz(msi, voltage_range)])
        ahb = system / ahb_divider(field(cfgr, 4, 4))
        limits = (16, 32, 48, 64, 80) if voltage_range == 1 else (6, 12, 18, 26)
        require_within(f"the system clock in voltage range {voltage_range}", system, 0, limits[-1])
        require_wait_states(ahb, field(acr, 0, 3), limits)
        ACCELERATOR.configure(self.board.core.state.flash, acr)
        return Tree(system, ahb, ahb, ahb / apb_divider(field(cfgr, 8, 3)), ahb / apb_divider(field(cfgr, 11, 3)))

    def _pll_hz(self, msi: float, voltage_range: int) -> float:
        if not self.is_on(PLLON):
            return 0
        pll = self.registers[PLLCFGR]
        reference = (0, msi, self._hsi, 0)[field(pll, 0, 2)] / (field(pll, 4, 3) + 1)
        require_within("the PLL's input", reference, 4, 16)
        vco = reference * field(pll, 8, 7)
        require_within("the PLL's VCO", vco, 64, 344 if voltage_range == 1 else 128)
        return vco / (2 * field(pll, 25, 2) + 2) if field(pll, PLLREN) else 0

    def kernel_hz(self, peripheral: str) -> float:
        choice = field(self.registers[CCIPR], KERNEL_CHOICE[peripheral], 2)
        return (super().kernel_hz(peripheral), self.tree.system, self._hsi, 0)[choice]


FAMILY = Family(
    revision=0x1007,
    clocks=L4Clocks,
    first_gpio=Site("GPIOA", 0x4800_0000, Gate(AHB2ENR, 0)),
    gpio_ports="ABCDEFGHI",
    pin_mode_at_reset=ANALOG,
    uart_layout=NEW_LAYOUT,
    uart_sites=[
        Site("USART1", 0x4001_3800, Gate(APB2ENR, 14), irq=37),
        Site("USART2", 0x4000_4400, Gate(APB1ENR1, 17), irq=38),
        Site("USART3", 0x4000_4800, Gate(APB1ENR1, 18), irq=39),
    ],
    i2c=CountingI2c,
    i2c_sites=[
        Site("I2C1", 0x4000_5400, Gate(APB1ENR1, 21), irq=31),
        Site("I2C2", 0x4000_5800, Gate(APB1ENR1, 22), irq=33),
        Site("I2C3", 0x4000_5C00, Gate(APB1ENR1, 23), irq=72),
    ],
    signals={
        "I2C1_SCL": {4: "PA9 PB6 PB8 PG14"},
        "I2C1_SDA": {4: "PA10 PB7 PB9 PG13"},
        "I2C2_SCL": {4: "PB10 PB13 PF1 PH4"},
        "I2C2_SDA": {4: "PB11 PB14 PF0 PH5"},
        "I2C3_SCL": {4: "PA7 PC0 PG7 PH7"},
        "I2C3_SDA": {4: "PB4 PC1 PG8 PH8", 6: "PC9"},
        "USART1_RX": {7: "PA10 PB7 PG10"},
        "USART1_TX": {7: "PA9 PB6 PG9"},
        "USART2_RX": {3: "PA15", 7: "PA3 PD6"},
        "USART2_TX": {7: "PA2 PD5"},
        "USART3_RX": {7: "PB11 PC5 PC11 PD9"},
        "USART3_TX": {7: "PB10 PC4 PC10 PD8"},
    },
)
