"""Putting an image in a real chip, once that is known to be the right one."""

import os

from nnbake.boards import DIES, FAMILIES, Board, board_names, load_board
from nnbake.boards.chips import USE_THE_RUNNER
from nnbake.build import Image
from nnbake.common.errors import BadInput
from nnbake.common.progress import waiting
from nnbake.device.openocd import OpenOcd
from nnbake.device.probes import V3PWR, FlashFailed, NoAnswer, kind_of, serial_behind
from nnbake.device.pyocd_tool import PyOcd

TOOLS: dict[str, type[OpenOcd] | type[PyOcd]] = {"openocd": OpenOcd, "pyocd": PyOcd}  # by preference


def program(image: Image, device: str, tool: str | None = None, probe: str | None = None) -> str:
    """Check the chip's id, then program, verify and restart the board on that serial device. Returns the tool's name.

    `tool` and `probe`, a serial number, default to the variables NNBAKE_FLASH_TOOL and NNBAKE_PROBE.
    """
    serial = probe or os.environ.get("NNBAKE_PROBE") or serial_behind(device)
    chosen = _choose(tool or os.environ.get("NNBAKE_FLASH_TOOL"), kind_of(serial))
    with waiting(f"Programming with {chosen.name}"):
        try:
            _check_and_program(image, chosen(image.board, serial))
        except NoAnswer as first:
            # A firmware that sleeps, or that takes over the debug pins, cannot do so while the chip is held in reset.
            # This is not the first try, because it restarts a wrong chip too, and needs the reset line to be wired.
            try:
                _check_and_program(image, chosen(image.board, serial, under_reset=True))
            except NoAnswer as second:
                outcome = "ended the same way." if str(second) == str(first) else f"failed too: {second}"
                raise NoAnswer(f"{first}\nA second try, with the chip held in reset, {outcome}") from None
    return chosen.name


def boards_with(device_id: int) -> list[Board]:
    """The shipped boards whose chip has that id."""
    return [board for board in map(load_board, board_names()) if board.device_id == device_id]


def _choose(name: str | None, probe_kind: str | None) -> type[OpenOcd] | type[PyOcd]:
    if name and name.lower() not in TOOLS:
        raise BadInput(f"no flashing tool named '{name}': choose from {', '.join(TOOLS)}")
    candidates = [TOOLS[name.lower()]] if name else list(TOOLS.values())
    if probe_kind == V3PWR:  # OpenOCD learnt of this probe only after 0.12
        candidates.sort(key=lambda tool: tool is OpenOcd)
    for tool in candidates:
        if tool.installed():
            return tool
    raise FlashFailed(f"nothing to flash with: {', or '.join(tool.how_to_install for tool in candidates)}")


def _check_and_program(image: Image, programmer: OpenOcd | PyOcd) -> None:
    _require_chip(image.board, programmer)
    programmer.program(image.elf)


def _require_chip(board: Board, programmer: OpenOcd | PyOcd) -> None:
    own = FAMILIES[board.family].id_register
    device_ids = [word & 0xFFF for word in programmer.read_words([own]).values() if word]
    if device_ids == [board.device_id]:
        return
    if not device_ids:  # other families keep theirs elsewhere
        elsewhere = sorted({family.id_register for family in FAMILIES.values()} - {own})
        device_ids = [word & 0xFFF for word in programmer.read_words(elsewhere).values() if word]
    die = DIES.get(device_ids[0]) if device_ids else None
    found = f"has id {device_ids[0]:#05x}" if device_ids else "gives no STM32 id"
    problem = f"the chip {found}, and {board.name}'s {board.chip} has {board.device_id:#05x}, so nothing was written."
    if not die:  # What is read from a chip that sleeps may mean nothing.
        raise NoAnswer(f"{problem} nnbake has no drivers for a chip with that id. {USE_THE_RUNNER}")
    right = " or ".join(f"{other.name} ({other.title})" for other in boards_with(device_ids[0]))
    advice = f"The right board is {right}, or a board file" if right else "It needs a board file"
    raise FlashFailed(f"{problem} {advice} for the {die.lines}.")
