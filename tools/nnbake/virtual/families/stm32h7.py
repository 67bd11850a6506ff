"""STM32H742, H743, H750 and H753, after RM0433; STM32H723, H730 and H733, after RM0468."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from nnbake.virtual.axi import configure_axi
from nnbake.virtual.families.family import (
    CR,
    PLLON,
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
from nnbake.virtual.parts.dcmi import Dcmi
from nnbake.virtual.peripheral import Gate, Peripheral, Site, field, with_field
from nnbake.virtual.uart import NEW_LAYOUT

if TYPE_CHECKING:
    from nnbake.virtual.board import VirtualBoard

D1CFGR, D2CFGR, D3CFGR, PLLCKSELR, PLLCFGR, PLL1DIVR, D2CCIP2R = 0x18, 0x1C, 0x20, 0x28, 0x2C, 0x30, 0x54
D3CCIPR = 0x58
AHB2ENR, AHB4ENR, APB1LENR, APB2ENR, APB4ENR = 0xDC, 0xE0, 0xE8, 0xF0, 0xF4
HSION, CSION, HSI48ON = 0, 7, 12
PWR_CSR1, PWR_CR3, PWR_D3CR, SYSCFG_PWRCR = 0x04, 0x0C, 0x18, 0x2C
LDOEN, SCUEN, VOS_READY, VOS = 1, 2, 13, 14
DIVP1EN = 16  # in PLLCFGR: it enables the output that feeds the system clock
REVISION_V = 0x2003

# By voltage scale: the highest core clock, and the highest AXI clock for each number of wait states.
CORE_MHZ = (480, 400, 300, 200)
FLASH_MHZ = ((70, 140, 210, 225, 240), (70, 140, 210, 225), (55, 110, 165, 225), (45, 90, 135, 180, 225))
H72X = 0x483
H72X_CORE_MHZ = (520, 400, 300, 170)  # 550 needs the option byte CPUFREQ_BOOST.
H72X_FLASH_MHZ = ((70, 140, 210, 275), (67, 133, 200), (50, 100, 150), (35, 70, 85))
H72X_D2_RAM = {29: (0x3000_0000, 16 << 10), 30: (0x3000_4000, 16 << 10)}
H742_D2_RAM = {29: (0x3000_0000, 32 << 10), 30: (0x3002_0000, 16 << 10)}
D2_RAM = {29: (0x3000_0000, 128 << 10), 30: (0x3002_0000, 128 << 10), 31: (0x3004_0000, 32 << 10)}  # by AHB2ENR bit


class Power(AffectsClocks):
    """The regulator reports no voltage as ready until the supply has been chosen in CR3."""

    RESET_VALUES: ClassVar = {PWR_CR3: 1 << LDOEN | 1 << SCUEN, PWR_D3CR: 1 << VOS}

    def read(self, offset: int) -> int:
        if offset in (PWR_CSR1, PWR_D3CR):
            return with_field(self.registers[PWR_D3CR] & (3 << VOS), self._supply_chosen, VOS_READY)
        return super().read(offset)

    def write(self, offset: int, value: int) -> None:
        if offset == PWR_CR3 and not self._supply_chosen and field(value, 0, 2) != 1 << LDOEN:
            raise Rejected("the core is supplied by the LDO on this board, and PWR_CR3 chose otherwise")
        if offset == PWR_D3CR and not self._supply_chosen:
            raise Rejected("the voltage scale was set before the supply was chosen in PWR_CR3")
        super().write(offset, value & ~(1 << SCUEN) if offset == PWR_CR3 else value)

    @property
    def _supply_chosen(self) -> bool:
        return not field(self.registers[PWR_CR3], SCUEN)


class Flash(AffectsClocks):
    RESET_VALUES: ClassVar = {0: 0x37}


class H7Clocks(Clocks):
    RESET_VALUES: ClassVar = {CR: 0xC025, PLLCKSELR: 0x0202_0200, PLLCFGR: 0x01FF_0000, PLL1DIVR: 0x0101_0280}
    READY_BITS: ClassVar = {HSION: 2, CSION: 8, HSI48ON: 13, PLLON: 25}
    CFGR = 0x10
    SWITCH_WIDTH = 3
    PLL_SETTINGS: ClassVar = {PLLCKSELR: 0x3F3, PLLCFGR: 0x7_000E, PLL1DIVR: 0x7F7F_FFFF}

    def __init__(self, board: VirtualBoard) -> None:
        super().__init__(board, Site("RCC", 0x5802_4400))
        self.power = board.attach(Power(board, Site("PWR", 0x5802_4800)))
        self.flash = board.attach(Flash(board, Site("FLASH", 0x5200_2000)))
        self.syscfg = board.attach(AffectsClocks(board, Site("SYSCFG", 0x5800_0400, Gate(APB4ENR, 1))))

    def reset(self) -> None:
        super().reset()
        self._gate_d2_ram()

    def write(self, offset: int, value: int) -> None:
        super().write(offset, value)
        if offset == AHB2ENR:
            self._gate_d2_ram()

    def update(self) -> None:
        super().update()
        wait_states = field(self.flash.registers[0], 0, 4)
        configure_axi(self.board.core.state.m7, round(self.tree.core / self.tree.ahb), wait_states)

    def _gate_d2_ram(self) -> None:
        banks = H72X_D2_RAM if self._is_h72x else H742_D2_RAM if "H742" in self.board.board.chip else D2_RAM
        for bit, (origin, size) in banks.items():
            if any(block.origin <= origin <= block.end - size for block in self.board.board.ram):
                self.board.core.set_reachable(origin, size, self.enabled(Gate(AHB2ENR, bit)))

    @property
    def _is_h72x(self) -> bool:
        return self.board.board.device_id == H72X

    @property
    def _hsi(self) -> float:
        return self.oscillator_hz(HSION, 64) / (1 << field(self.registers[CR], 3, 2))

    @property
    def _csi(self) -> float:
        return self.oscillator_hz(CSION, 4)

    @property
    def _voltage_scale(self) -> int:
        choice = field(self.power.registers[PWR_D3CR], VOS, 2)
        if self._is_h72x:
            return (0, 3, 2, 1)[choice]
        scale = (3, 3, 2, 1)[choice]
        overdriven = self.syscfg.registers[SYSCFG_PWRCR] & 1 and self.board.revision >= REVISION_V
        return 0 if scale == 1 and overdriven else scale

    def checked_tree(self) -> Tree:
        d1, d2, d3 = (self.registers[offset] for offset in (D1CFGR, D2CFGR, D3CFGR))
        scale, system = self._voltage_scale, self.system_hz([self._hsi, self._csi, 0, self._pll_hz()])
        core = system / ahb_divider(field(d1, 8, 4))
        ahb = core / ahb_divider(field(d1, 0, 4))
        apbs = [
            ahb / apb_divider(code) for code in (field(d2, 4, 3), field(d2, 8, 3), field(d1, 4, 3), field(d3, 4, 3))
        ]
        cores, flashes = (H72X_CORE_MHZ, H72X_FLASH_MHZ) if self._is_h72x else (CORE_MHZ, FLASH_MHZ)
        require_within(f"the core clock in voltage scale {scale}", core, 0, cores[scale])
        require_within(f"the AHB in voltage scale {scale}", ahb, 0, cores[scale] / 2)
        for number, hz in enumerate(apbs, 1):
            require_within(f"APB{number}", hz, 0, max(cores[scale] / 4, 64))  # all run at 64 MHz after a reset
        require_wait_states(ahb, field(self.flash.registers[0], 0, 4), flashes[scale])
        self._apb4 = apbs[3]
        return Tree(system, core, ahb, apbs[0], apbs[1])

    def _pll_hz(self) -> float:
        if not self.is_on(PLLON):
            return 0
        source, config, dividers = (self.registers[offset] for offset in (PLLCKSELR, PLLCFGR, PLL1DIVR))
        prescaler, input_range, medium = field(source, 4, 6), field(config, 2, 2), field(config, 1)
        reference = (self._hsi, self._csi, 0, 0)[field(source, 0, 2)] / prescaler if prescaler else 0
        require_within("the PLL's input, by PLL1RGE,", reference, 1 << input_range, 2 << input_range)
        require_within("the PLL's input, by PLL1VCOSEL,", reference, *((1, 2) if medium else (2, 16)))
        vco, divider = reference * (field(dividers, 0, 9) + 1), field(dividers, 9, 7) + 1
        widest = 960 if self.board.revision >= REVISION_V and not self._is_h72x else 836
        require_within("the PLL's VCO", vco, *((150, 420) if medium else (192, widest)))
        if divider % 2 and not (divider == 1 and self._is_h72x):
            raise Rejected(f"PLL1 cannot divide its P output by {divider}, an odd number")
        return vco / divider if field(config, DIVP1EN) else 0

    def kernel_hz(self, peripheral: str) -> float:
        bus, choices = super().kernel_hz(peripheral), self.registers[D2CCIP2R]
        if peripheral.startswith("I2C"):
            return (bus, 0, self._hsi, self._csi)[field(choices, 12, 2)]
        if peripheral == "LPUART1":
            return {0: self._apb4, 3: self._hsi, 4: self._csi}.get(field(self.registers[D3CCIPR], 0, 3), 0)
        choice = field(choices, 3 if peripheral in ("USART1", "USART6") else 0, 3)
        return {0: bus, 3: self._hsi, 4: self._csi}.get(choice, 0)


FAMILY = Family(
    revision=REVISION_V,
    clocks=H7Clocks,
    first_gpio=Site("GPIOA", 0x5802_0000, Gate(AHB4ENR, 0)),
    gpio_ports="ABCDEFGHIJK",
    pin_mode_at_reset=ANALOG,
    uart_layout=NEW_LAYOUT,
    uart_sites=[
        Site("USART1", 0x4001_1000, Gate(APB2ENR, 4), irq=37),
        Site("USART2", 0x4000_4400, Gate(APB1LENR, 17), irq=38),
        Site("USART3", 0x4000_4800, Gate(APB1LENR, 18), irq=39),
        Site("UART4", 0x4000_4C00, Gate(APB1LENR, 19), irq=52),
        Site("UART5", 0x4000_5000, Gate(APB1LENR, 20), irq=53),
        Site("USART6", 0x4001_1400, Gate(APB2ENR, 5), irq=71),
        Site("UART7", 0x4000_7800, Gate(APB1LENR, 30), irq=82),
        Site("UART8", 0x4000_7C00, Gate(APB1LENR, 31), irq=83),
        Site("LPUART1", 0x5800_0C00, Gate(APB4ENR, 3), irq=142),
    ],
    i2c=CountingI2c,
    i2c_sites=[
        Site("I2C1", 0x4000_5400, Gate(APB1LENR, 21), irq=31),
        Site("I2C2", 0x4000_5800, Gate(APB1LENR, 22), irq=33),
        Site("I2C3", 0x4000_5C00, Gate(APB1LENR, 23), irq=72),
    ],
    further_peripherals=[Dcmi, lambda board: Peripheral(board, Site("AXI target 7", 0x5100_8000))],
    closed_to_dma=[0x0000_0000, 0x2000_0000],
)
