"""Board files: what nnbake knows about a board, read from TOML and checked."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from nnbake.common import paths
from nnbake.common.errors import BadInput
from nnbake.common.schema import Table, explain, parse_toml
from nnbake.common.targets import parse_core

if TYPE_CHECKING:
    from nnbake.compiler import Target

MAX_FILE_BYTES = 1 << 20
MAX_BAUD_ERROR = 0.02
UART_FRAME_BITS = 10  # A byte on the wire has a start bit, eight of data and a stop bit.

# What the runner firmware keeps for itself, stack included.
RUNNER_RAM = 7 * 1024
RUNNER_FLASH = 10 * 1024


@dataclass(frozen=True)
class Family:
    """What the drivers in firmware/ports/stm32/chips/NAME can do."""

    core: str
    clocks_mhz: range
    uarts: dict[str, int]  # and what divides the core's clock on its way to each
    id_register: int  # the address of DBGMCU's IDCODE, whose low 12 bits are a board file's device_id


FAMILIES = {
    "stm32l4": Family("cortex-m4", range(16, 81, 2), {"USART1": 1, "USART2": 1, "USART3": 1}, 0xE004_2000),
    "stm32f4": Family("cortex-m4", range(48, 85), {"USART1": 1, "USART2": 2, "USART6": 1}, 0xE004_2000),
    "stm32h7": Family(
        "cortex-m7", range(400, 481, 80), {"USART1": 4, "USART2": 4, "USART3": 4, "USART6": 4}, 0x5C00_1000
    ),
}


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
    af: AlternateFunction
    baud: int = Field(921_600, ge=9600)


class Probe(Table):
    openocd: ToolName  # a configuration file that names the adapter and the target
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
    af: AlternateFunction = 4
    signals: dict[Identifier, Signal] = Field(default_factory=dict)


class Board(Table):
    format: Literal[1]
    path: Path
    title: str
    chip: Part
    family: Identifier
    device_id: int = Field(ge=0, le=0xFFF)  # DEV_ID in DBGMCU_IDCODE
    clock_mhz: int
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
        family = FAMILIES[self.family]
        if not self.chip.removeprefix("STM32").startswith(self.family.upper().removeprefix("STM32")):
            raise ValueError(
                f"chip: {self.chip} is not of the family {self.family}, whose chips' names start with "
                f"{self.family.upper()}. Generated C needs no board file: use `nnbake generate` for other chips"
            )
        clocks = family.clocks_mhz
        if self.clock_mhz not in clocks:
            raise ValueError(f"clock_mhz: {self.family} runs at {clocks[0]} to {clocks[-1]} in steps of {clocks.step}")
        if self.uart.peripheral not in family.uarts:
            raise ValueError(f"uart.peripheral: choose from {', '.join(family.uarts)}")
        divisor = self.clock_mhz * 1e6 / family.uarts[self.uart.peripheral] / self.uart.baud
        if divisor < 16 or abs(round(divisor) / divisor - 1) > MAX_BAUD_ERROR:
            raise ValueError(f"uart.baud: {self.clock_mhz} MHz cannot give {self.uart.baud} baud; choose a lower rate")
        for one, other in itertools.combinations((self.flash, *self.ram), 2):
            if one.name == other.name:
                raise ValueError("ram: each block needs a name of its own")
            if one.origin < other.end and other.origin < one.end:
                raise ValueError(f"ram: {one.name} and {other.name} overlap")
        return self

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def core(self) -> str:
        return FAMILIES[self.family].core

    def target(self, reserved_ram: int = RUNNER_RAM, reserved_flash: int = RUNNER_FLASH) -> Target:
        """The core, and the room left for a model once the firmware has taken its own.

        The arena is one array, so it gets one block: all of it, if the firmware fits in another.
        """
        from nnbake.compiler.result import Target  # loads NumPy, which a no-change `scons` does without

        def room(block: Memory) -> int:
            fits_elsewhere = any(other.size >= reserved_ram for other in self.ram if other is not block)
            return block.size if fits_elsewhere else block.size - reserved_ram

        return Target(self.core, max(0, *map(room, self.ram)), max(0, self.flash.size - reserved_flash), self.name)


def board_names() -> list[str]:
    """The boards that ship with nnbake."""
    return sorted(path.stem for path in paths.BOARDS.glob("*.toml"))


def load_board(board: Board | Path | str, core: str | None = None) -> Board:
    """Load a shipped board by its name, or the user's own by the path of its file. A `core` must be the board's."""
    loaded = board if isinstance(board, Board) else _read_board(board)
    if core and parse_core(core) != loaded.core:
        raise BadInput(f"{loaded.name} has a {loaded.core}, not a {core}: give either the board or the core")
    return loaded


def _read_board(board: Path | str) -> Board:
    shipped = str(board).lower()
    path = paths.BOARDS / f"{shipped}.toml" if shipped in board_names() else Path(board).resolve()
    if not path.is_file():
        raise BadInput(f"no board named '{board}': choose from {', '.join(board_names())}, or give a board file's path")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise BadInput(f"{path} is not a board file: it is larger than 1 MiB")
    try:
        return Board.model_validate(parse_toml(path.read_bytes(), str(path)) | {"path": path})
    except ValidationError as error:
        raise BadInput(f"{path} is not a valid board file: {explain(error)}") from None
