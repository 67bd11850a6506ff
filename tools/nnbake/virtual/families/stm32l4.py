"""STM32L4 and L4+, after RM0351, RM0394 and RM0432."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from nnbake.virtual.families.family import (
    CR,
    MHZ,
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
from nnbake.virtual.gpio import ANALOG
from nnbake.virtual.i2c_controller import CountingI2c
from nnbake.virtual.peripheral import Gate, Site, field
from nnbake.virtual.uart import NEW_LAYOUT

if TYPE_CHECKING:
    from nnbake.virtual.board import VirtualBoard

PLLCFGR, AHB2ENR, APB1ENR1, APB1ENR2, APB2ENR, CCIPR = 0x0C, 0x4C, 0x58, 0x5C, 0x60, 0x88
MSION, MSIRGSEL, HSION = 0, 3, 8
MSI_MHZ = (0.1, 0.2, 0.4, 0.8, 1, 2, 4, 8, 16, 24, 32, 48, 0, 0, 0, 0)
MSI_RANGE_AT_RESET = 6
PLLREN = 24  # in PLLCFGR: it enables the output that feeds the system clock
# The positions of the peripherals' choices of clock in CCIPR.
KERNEL_CHOICE = {"USART1": 0, "USART2": 2, "USART3": 4, "UART4": 6, "UART5": 8, "LPUART1": 10}
KERNEL_CHOICE |= {"I2C1": 12, "I2C2": 14, "I2C3": 16}
PWR_CR1, PWR_CR2, PWR_CR5 = 0x00, 0x04, 0x80
VOS, IOSV, R1MODE = 9, 9, 8
VDDIO2_PINS = 0xFFFC  # of port G
ACCELERATOR = Accelerator(word_bytes=8, line_words=4, code_lines=32, data_lines=8)

L4_PLUS = (0x470, 0x471)
# By voltage range: the highest clock for each number of wait states.
L4_FLASH_MHZ = {1: (16, 32, 48, 64, 80), 2: (6, 12, 18, 26)}
L4_PLUS_FLASH_MHZ = {1: (20, 40, 60, 80, 100, 120), 2: (8, 16, 26)}
UNBOOSTED_MHZ = 80
BOOST_STEP_SECONDS = 1e-6


class Power(AffectsClocks):
    RESET_VALUES: ClassVar = {PWR_CR1: 1 << VOS, PWR_CR5: 1 << R1MODE}  # voltage range 1, not boosted

    def write(self, offset: int, value: int) -> None:
        if offset == PWR_CR5 and self.board.board.device_id not in L4_PLUS:
            raise Rejected(f"the {self.board.board.chip} has no PWR_CR5, and no boost mode")
        super().write(offset, value)


class Flash(AffectsClocks):
    RESET_VALUES: ClassVar = {0: 0x600}  # ACR: both caches on


class L4Clocks(Clocks):
    RESET_VALUES: ClassVar = {CR: 0x63, PLLCFGR: 0x1000}
    READY_BITS: ClassVar = {MSION: 1, HSION: 10, PLLON: 25}
    CFGR = 0x08
    PLL_SETTINGS: ClassVar = {PLLCFGR: 0x0662_7FF3}

    def __init__(self, board: VirtualBoard) -> None:
        super().__init__(board, Site("RCC", 0x4002_1000))
        self.power = board.attach(Power(board, Site("PWR", 0x4000_7000, Gate(APB1ENR1, 28))))
        self.flash = board.attach(Flash(board, Site("FLASH", 0x4002_2000)))

    def reset(self) -> None:
        super().reset()
        self._boosted_since: float | None = None  # when the system clock went above 80 MHz

    def isolated_pins(self, port: str) -> int:
        return VDDIO2_PINS if port == "GPIOG" and not field(self.power.registers[PWR_CR2], IOSV) else 0

    @property
    def _hsi(self) -> float:
        return self.oscillator_hz(HSION, 16)

    def checked_tree(self) -> Tree:
        cfgr, acr = self.registers[self.CFGR], self.flash.registers[0]
        voltage_range = 1 if field(self.power.registers[PWR_CR1], VOS, 2) == 1 else 2
        msi_range = field(self.registers[CR], 4, 4) if self.is_on(MSIRGSEL) else MSI_RANGE_AT_RESET
        msi = self.oscillator_hz(MSION, MSI_MHZ[msi_range])
        system = self.system_hz([msi, self._hsi, 0, self._pll_hz(msi, voltage_range)])
        ahb = system / ahb_divider(field(cfgr, 4, 4))
        plus = self.board.board.device_id in L4_PLUS
        limits = (L4_PLUS_FLASH_MHZ if plus else L4_FLASH_MHZ)[voltage_range]
        require_within(f"the system clock in voltage range {voltage_range}", system, 0, limits[-1])
        self._check_boost(system, ahb)
        require_wait_states(ahb, field(acr, 0, 4 if plus else 3), limits)
        ACCELERATOR.configure(self.board.core.state.flash, acr)
        return Tree(system, ahb, ahb, ahb / apb_divider(field(cfgr, 8, 3)), ahb / apb_divider(field(cfgr, 11, 3)))

    def _check_boost(self, system: float, ahb: float) -> None:
        if field(self.power.registers[PWR_CR5], R1MODE):
            require_within("the system clock without boost mode", system, 0, UNBOOSTED_MHZ)
        if system <= UNBOOSTED_MHZ * MHZ:
            self._boosted_since = None
            return
        if self._boosted_since is None:
            self._boosted_since = self.board.now
        if ahb == system and self.board.now - self._boosted_since < BOOST_STEP_SECONDS:
            raise Rejected("the AHB clock must be divided for the first microsecond of a system clock above 80 MHz")

    def _pll_hz(self, msi: float, voltage_range: int) -> float:
        if not self.is_on(PLLON):
            return 0
        pll = self.registers[PLLCFGR]
        reference = (0, msi, self._hsi, 0)[field(pll, 0, 2)] / (field(pll, 4, 4) + 1)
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
        Site("UART4", 0x4000_4C00, Gate(APB1ENR1, 19), irq=52),
        Site("UART5", 0x4000_5000, Gate(APB1ENR1, 20), irq=53),
        Site("LPUART1", 0x4000_8000, Gate(APB1ENR2, 0), irq=70),
    ],
    i2c=CountingI2c,
    i2c_sites=[
        Site("I2C1", 0x4000_5400, Gate(APB1ENR1, 21), irq=31),
        Site("I2C2", 0x4000_5800, Gate(APB1ENR1, 22), irq=33),
        Site("I2C3", 0x4000_5C00, Gate(APB1ENR1, 23), irq=72),
    ],
)
