"""What the port in firmware/ports/stm32 can drive.

These values and the port's registers were compared on paper with ST's SVD files, CMSIS device headers and HAL. The
F413's wait states are ChibiOS's stricter ones, and the H723's 520 MHz is that of ST's template for its Nucleo. The
H743's register fields were compared with libopencm3 and stm32-data, and its limits with stm32h7xx-hal.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class UartSite(NamedTuple):
    base: int
    apb: int  # the number of its bus
    clock_register: str  # as the family's registers.h names it
    clock_bit: int


@dataclass(frozen=True)
class Family:
    """The chips of a family share their registers, and so a folder of drivers."""

    core: str
    id_register: int  # the address of DBGMCU's IDCODE, whose low 12 bits are a board file's device_id
    flash_word_bytes: int  # what one read of flash gives
    uarts: Mapping[str, UartSite]  # by preference; a chip may lack some
    openocd: str  # a configuration that suits an ST-LINK and any of the chips
    ahb_divider: int = 1  # from the core's clock to that of flash


_ON_APB1 = {
    "USART2": UartSite(0x4000_4400, 1, "RCC_APB1ENR", 17),
    "USART3": UartSite(0x4000_4800, 1, "RCC_APB1ENR", 18),
    "UART4": UartSite(0x4000_4C00, 1, "RCC_APB1ENR", 19),
    "UART5": UartSite(0x4000_5000, 1, "RCC_APB1ENR", 20),
}
_L4_UARTS = {
    "USART1": UartSite(0x4001_3800, 2, "RCC_APB2ENR", 14),
    **_ON_APB1,
    "LPUART1": UartSite(0x4000_8000, 1, "RCC_APB1ENR2", 0),
}
_F4_UARTS = {
    "USART1": UartSite(0x4001_1000, 2, "RCC_APB2ENR", 4),
    **_ON_APB1,
    "USART6": UartSite(0x4001_1400, 2, "RCC_APB2ENR", 5),
    "UART7": UartSite(0x4000_7800, 1, "RCC_APB1ENR", 30),
    "UART8": UartSite(0x4000_7C00, 1, "RCC_APB1ENR", 31),
}
_H7_UARTS = {**_F4_UARTS, "LPUART1": UartSite(0x5800_0C00, 4, "RCC_APB4ENR", 3)}

FAMILIES = {
    "stm32l4": Family("cortex-m4", 0xE004_2000, 8, _L4_UARTS, "board/st_nucleo_l4.cfg"),
    "stm32f4": Family("cortex-m4", 0xE004_2000, 16, _F4_UARTS, "board/st_nucleo_f4.cfg"),
    "stm32h7": Family("cortex-m7", 0x5C00_1000, 32, _H7_UARTS, "target/stm32h7x.cfg", ahb_divider=2),
}


@dataclass(frozen=True)
class Die:
    """The chips with one device id are one piece of silicon, in several packages and with more or less flash."""

    lines: str  # the chips, for messages
    clocks_mhz: range  # that the drivers can set up
    flash_mhz: tuple[int, ...]  # the highest AHB clock for 0, 1, 2... wait states, with a supply of 2.7 V or more
    apb_mhz: tuple[float, float]  # the limits of APB1 and APB2; the H7's APB3 and APB4 run as APB2 does
    modes: Mapping[str, int] = field(default_factory=dict)  # of the regulator, each with the clock above which it is on


OVER_DRIVEN_APB_MHZ = (45, 90)


def _l4(lines: str) -> Die:
    return Die(lines, range(16, 81, 2), (16, 32, 48, 64, 80), (80, 80))


def _l4_plus(lines: str) -> Die:
    return Die(lines, range(16, 121, 2), (20, 40, 60, 80, 100, 120), (120, 120), {"BOOST": 80})


def _f401(lines: str) -> Die:
    return Die(lines, range(48, 85), (30, 60, 84), (42, 84))


def _f41x(lines: str, flash_mhz: tuple[int, ...] = (30, 64, 90, 100)) -> Die:
    return Die(lines, range(48, 101), flash_mhz, (50, 100), {"SCALE_1": 84})


def _f42x(lines: str) -> Die:
    return Die(lines, range(48, 181), (30, 60, 90, 120, 150, 180), (42, 84), {"OVER_DRIVE": 168})


DIES = {  # by device id
    0x464: _l4("STM32L412, L422"),
    0x435: _l4("STM32L43x, L44x"),
    0x462: _l4("STM32L45x, L46x"),
    0x415: _l4("STM32L47x, L48x"),
    0x461: _l4("STM32L496, L4A6"),
    0x471: _l4_plus("STM32L4P5, L4Q5"),
    0x470: _l4_plus("STM32L4Rx, L4Sx"),
    0x423: _f401("STM32F401xB, F401xC"),
    0x433: _f401("STM32F401xD, F401xE"),
    0x458: _f41x("STM32F410"),
    0x431: _f41x("STM32F411"),
    0x441: _f41x("STM32F412"),
    0x463: _f41x("STM32F413, F423", flash_mhz=(25, 50, 75, 100)),
    0x413: Die("STM32F405, F407, F415, F417", range(48, 169), (30, 60, 90, 120, 150, 168), (42, 84)),
    0x419: _f42x("STM32F427, F429, F437, F439"),
    0x421: _f42x("STM32F446"),
    0x434: _f42x("STM32F469, F479"),
    0x450: Die("STM32H742, H743, H750, H753", range(400, 481, 80), (70, 140, 210, 225, 240), (120, 120)),
    # Its 550 MHz needs a change of the option bytes, which nnbake leaves alone.
    0x483: Die("STM32H723, H730, H733", range(400, 521, 40), (70, 140, 210, 275), (137.5, 137.5)),
}
