"""Reading a board file, and filling in from its chip what it leaves out."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from nnbake.boards.board import Board, DeviceId, Identifier, Part, Pin
from nnbake.boards.chips import USE_THE_RUNNER, Bank, Chip, family_of, find_chip, no_drivers_for
from nnbake.boards.families import FAMILIES
from nnbake.common import paths
from nnbake.common.errors import BadInput
from nnbake.common.schema import explain, parse_toml
from nnbake.common.targets import parse_core

MAX_FILE_BYTES = 1 << 20
_EXAMPLE = """\
  format = 1
  chip = "STM32F429ZI"
  uart = { tx = "PD8", rx = "PD9" }"""

# pyOCD has these targets built in, by device id and KiB of flash. For any other chip it needs a pack.
_PYOCD_TARGETS = {
    (0x415, 256): "stm32l475xc",
    (0x415, 512): "stm32l475xe",
    (0x415, 1024): "stm32l475xg",
    (0x435, 256): "stm32l432kc",
    (0x441, 512): "stm32f412xe",
    (0x441, 1024): "stm32f412xg",
    (0x419, 1024): "stm32f429xg",
    (0x419, 2048): "stm32f429xi",
    (0x450, 128): "stm32h750xx",
    (0x450, 2048): "stm32h743xx",
    (0x483, 1024): "stm32h723xx",
}
_TWO_BANKS = (0x450, 2048)  # OpenOCD reaches this chip's second MiB only with a configuration that names it.


class _UartPins(BaseModel):
    tx: Pin
    rx: Pin
    peripheral: Part | None = None


class _Essentials(BaseModel):
    """The other keys of a board file follow from these."""

    chip: Part
    family: Identifier | None = None
    device_id: DeviceId | None = None
    uart: _UartPins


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
        raise BadInput(
            f"no board named '{board}': choose from {', '.join(board_names())}, or give a board file's path. "
            f"For an STM32L4, F4 or H7 that file is three lines, such as:\n{_EXAMPLE}\n{USE_THE_RUNNER}"
        )
    if path.stat().st_size > MAX_FILE_BYTES:
        raise BadInput(f"{path} is not a board file: it is larger than 1 MiB")
    given = parse_toml(path.read_bytes(), str(path))
    try:
        return Board.model_validate(_completed(given, path.stem) | {"path": path})
    except ValidationError as error:
        raise BadInput(f"{path} is not a valid board file: {explain(error)}") from None
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None


def _completed(given: dict[str, Any], title: str) -> dict[str, Any]:
    _require_family(given.get("chip"), given.get("family"))
    essentials = _Essentials.model_validate(given)
    chip = find_chip(essentials.chip, essentials.device_id)
    if not chip.die:  # A file that says everything still serves to analyze and generate.
        if not given.keys() >= {"family", "device_id", "clock_mhz", "flash", "ram", "probe"}:
            raise ValueError(no_drivers_for(essentials.chip))
        return given

    defaults = {
        "title": title,
        "family": chip.family,
        "device_id": chip.device_id,
        "clock_mhz": chip.die.clocks_mhz[-1],
    }
    complete = defaults | _memories(essentials.chip, chip, given) | given
    complete["uart"] = _uart(essentials.chip, chip, essentials.uart) | given["uart"]
    if isinstance(probe := given.get("probe", {}), dict):
        complete["probe"] = _probe(chip) | probe
    return complete


def _require_family(chip: object, family: object) -> None:
    """This comes before any other check, since for another kind of chip no change to the file would help."""
    if not isinstance(chip, str):
        return
    name, own = chip.upper()[:40], family_of(chip)
    if isinstance(family, str) and family.lower() in FAMILIES and family.lower() != own:
        advice = "Leave `family` out" if own else USE_THE_RUNNER
        raise ValueError(f"chip: {name} is not of the family {family.lower()}. {advice}")
    if not own:
        raise ValueError(no_drivers_for(name))


def _memories(name: str, chip: Chip, given: dict[str, Any]) -> dict[str, Any]:
    def table(bank: Bank) -> dict[str, Any]:
        return {"name": bank.name, "origin": bank.origin, "kib": bank.size // 1024}

    flashes, rams = {each.flash for each in chip.memories}, {each.ram for each in chip.memories}
    for key, choices in (("flash", flashes), ("ram", rams)):
        if key not in given and len(choices) > 1:
            raise ValueError(
                f"chip: {name} leaves the size of {key} open. Give more of its part number, as in STM32F446RE"
            )
    return {"flash": table(flashes.pop()), "ram": list(map(table, rams.pop()))}


def _uart(name: str, chip: Chip, uart: _UartPins) -> dict[str, Any]:
    """Where two UARTs can use the same pins, the host cannot tell them apart, so either will do."""
    suitable = (
        each
        for each in chip.uarts
        if uart.tx in chip.functions[f"{each}_TX"] and uart.rx in chip.functions[f"{each}_RX"]
    )
    peripheral = uart.peripheral or next(suitable, None)
    if not peripheral:
        raise ValueError(
            f"uart: no UART of the {name} sends on {uart.tx} and receives on {uart.rx}. "
            f"{' '.join(map(chip.pins_of, chip.uarts))}"
        )
    return {"peripheral": peripheral, "af": chip.function(f"{peripheral}_TX", uart.tx)}


def _probe(chip: Chip) -> dict[str, Any]:
    flash_kib = {each.flash.size // 1024 for each in chip.memories}
    kind = chip.device_id, max(flash_kib)
    built_in = _PYOCD_TARGETS.get(kind) if len(flash_kib) == 1 else None
    return {
        "openocd": "board/st_nucleo_h743zi.cfg" if kind == _TWO_BANKS else FAMILIES[chip.family].openocd,
        "pyocd": built_in or (chip.part and f"{chip.part}x"),
    }
