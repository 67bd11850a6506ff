"""The tables of a board file, with every key filled in."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from nnbake.boards.chips import Chip, find_chip
from nnbake.boards.families import FAMILIES, OVER_DRIVEN_APB_MHZ, Die, UartSite
from nnbake.common.schema import Table
from nnbake.common.targets import STM32L4_FLASH, Core, FlashTiming

if TYPE_CHECKING:
    from nnbake.compiler import Target

MAX_BAUD_ERROR = 0.02
MIN_UART_DIVISOR = 16
MAX_LPUART_DIVISOR = 4095
UART_FRAME_BITS = 10  # A byte on the wire has a start bit, eight of data and a stop bit.

# What the runner firmware keeps for itself, stack included.
RUNNER_RAM = 7 * 1024
RUNNER_FLASH = 10 * 1024


def _matching(pattern: str, kind: str, case: Callable[[str], str] = str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, case(text), re.ASCII):
            raise ValueError(f"{case(text)!r} is not {kind}")
        return case(text)

    return AfterValidator(check)


# These end up in C, linker scripts and commands, so they are confined to harmless characters.
Pin = Annotated[str, _matching(r"P[A-K](\d|1[0-5])", "a pin, such as PA2", str.upper)]
Part = Annotated[str, _matching(r"[A-Z][A-Z\d]*", "a name of letters and digits", str.upper)]
Identifier = Annotated[str, _matching(r"[a-z]\w*", "a name of letters, digits and underscores", str.lower)]
ToolName = Annotated[str, _matching(r"[\w/][\w./:-]*", "a name or a path without spaces")]
Bus = Annotated[str, _matching(r"I2C[1-3]|GPIO", "I2C1, I2C2, I2C3 or GPIO", str.upper)]  # GPIO: bit-banged
AlternateFunction = Annotated[int, Field(ge=0, le=15)]
DeviceId = Annotated[int, Field(ge=0, le=0xFFF)]  # DEV_ID in DBGMCU_IDCODE


class Memory(Table):
    name: Identifier = "flash"
    origin: int = Field(ge=0, lt=1 << 32, multiple_of=1024)
    kib: int = Field(gt=0, le=1 << 16)

    @property
    def size(self) -> int:
        return self.kib * 1024

    @property
    def end(self) -> int:
        return self.origin + self.size


class Uart(Table):
    peripheral: Part
    tx: Pin
    rx: Pin
    af: AlternateFunction | None = None  # only checked: each pin gets the function that the chip has for it
    baud: int = Field(921_600, ge=9600)


class Probe(Table):
    openocd: ToolName  # a configuration file that names the adapter and the target, or only the target
    pyocd: ToolName | None = None


class Power(Table):
    ua_per_mhz: float = Field(gt=0)
    volts: float = Field(3.3, gt=0)
    source: str


class Signal(Table):
    pin: Pin
    af: AlternateFunction


class Sensor(Table):
    part: Part
    address: int = Field(ge=0x08, le=0x77)
    bus: Bus
    scl: Pin
    sda: Pin
    af: AlternateFunction = 4  # not used: each pin gets the function that the chip has for it
    signals: dict[Identifier, Signal] = Field(default_factory=dict)


class Board(Table):
    format: Literal[1]
    path: Path
    title: str
    chip: Part
    family: Identifier
    device_id: DeviceId
    clock_mhz: int = Field(gt=0, le=1000)
    platformio: ToolName | None = None
    flash: Memory
    ram: tuple[Memory, ...] = Field(min_length=1)  # best first
    uart: Uart
    probe: Probe
    power: Power | None = None
    sensors: dict[Identifier, Sensor] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _suits_the_drivers(self) -> Self:
        if self.family not in FAMILIES:
            raise ValueError(f"family: there are drivers for {', '.join(FAMILIES)}, not for {self.family}")
        if self.silicon.die:
            self._check_clock_and_baud()
        for one, other in itertools.combinations((self.flash, *self.ram), 2):
            if one.name == other.name:
                raise ValueError("ram: each block needs a name of its own")
            if one.origin < other.end and other.origin < one.end:
                raise ValueError(f"ram: {one.name} and {other.name} overlap")
        return self

    def _check_clock_and_baud(self) -> None:
        clocks, uart = self.die.clocks_mhz, self.uart
        if self.clock_mhz not in clocks:
            raise ValueError(
                f"clock_mhz: the {self.chip} runs at {clocks[0]} to {clocks[-1]} in steps of {clocks.step}"
            )
        if uart.peripheral not in FAMILIES[self.family].uarts:
            raise ValueError(f"uart.peripheral: choose from {', '.join(self.silicon.uarts)}")
        divisor = self.clock_mhz * 1e6 / self.apb_divider(self.uart_site.apb) / uart.baud
        fractional = uart.peripheral == "LPUART1"  # It divides in steps of 1/256.
        if divisor < MIN_UART_DIVISOR or (not fractional and abs(round(divisor) / divisor - 1) > MAX_BAUD_ERROR):
            raise ValueError(f"uart.baud: {self.clock_mhz} MHz cannot give {uart.baud} baud; choose a lower rate")
        if fractional and divisor > MAX_LPUART_DIVISOR:
            raise ValueError(f"uart.baud: LPUART1 cannot give {uart.baud} baud at this clock; choose a higher rate")

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def core(self) -> str:
        return FAMILIES[self.family].core

    @property
    def silicon(self) -> Chip:
        return find_chip(self.chip, self.device_id)

    @property
    def die(self) -> Die:
        """The limits of the chip's silicon, which are known only if nnbake has drivers for it."""
        assert self.silicon.die
        return self.silicon.die

    @property
    def regulator_modes(self) -> list[str]:
        """The modes of the voltage regulator that the firmware has to switch on to reach the board's clock."""
        return [mode for mode, above_mhz in self.die.modes.items() if self.clock_mhz > above_mhz]

    @property
    def wait_states(self) -> int:
        """The number of wait states that flash needs at the board's clock."""
        ahb_mhz = self.clock_mhz / FAMILIES[self.family].ahb_divider
        return sum(ahb_mhz > limit for limit in self.die.flash_mhz)

    @property
    def flash_timing(self) -> FlashTiming | None:
        """The flash's timing, or None where the cost model's own holds: on an L4 at 80 MHz, and on the M7."""
        if self.core != Core.CORTEX_M4:
            return None
        timing = FlashTiming(self.wait_states, FAMILIES[self.family].flash_word_bytes)
        return None if timing == STM32L4_FLASH else timing

    @property
    def uart_site(self) -> UartSite:
        return FAMILIES[self.family].uarts[self.uart.peripheral]

    def apb_divider(self, apb: int) -> int:
        """Return the least divider of the core's clock that keeps that bus within its limit."""
        apb1_mhz, apb2_mhz = OVER_DRIVEN_APB_MHZ if "OVER_DRIVE" in self.regulator_modes else self.die.apb_mhz
        limit = apb1_mhz if apb == 1 else apb2_mhz
        return next(divider for divider in (1, 2, 4) if self.clock_mhz / divider <= limit)

    def memory_problem(self, used: Sequence[range]) -> str | None:
        """Say why the chip could not hold an image at these addresses. The file may claim more memory than it has."""
        problems = [memories.problem(used) for memories in self.silicon.memories]
        return f"the {self.chip} {problems[0]}" if all(problems) else None

    def target(self, reserved_ram: int = RUNNER_RAM, reserved_flash: int = RUNNER_FLASH) -> Target:
        """The core, and the room left for a model once the firmware has taken its own.

        The arena is one array, so it gets one block: all of it, if the firmware fits in another.
        """
        from nnbake.compiler.result import Target  # loads NumPy, which a no-change `scons` does without

        def room(block: Memory) -> int:
            fits_elsewhere = any(other.size >= reserved_ram for other in self.ram if other is not block)
            return block.size if fits_elsewhere else block.size - reserved_ram

        ram, flash = max(0, *map(room, self.ram)), max(0, self.flash.size - reserved_flash)
        return Target(self.core, ram, flash, self.name, self.flash_timing)
