"""What `nnbake flash` and `scons flash` do with a built image."""

from dataclasses import dataclass

from nnbake.build import Image
from nnbake.device.failures import Garbled, Silent
from nnbake.device.ports import VIRTUAL, confirm, open_serial
from nnbake.device.programming import boards_with, program


@dataclass(frozen=True)
class Flashed:
    board: str
    port: str
    tool: str | None  # None on the virtual board
    app: str
    build_id: str  # as the board itself gave it
    clock_hz: int
    flash: int  # bytes
    ram: int
    warnings: tuple[str, ...]

    def __str__(self) -> str:
        how = (
            f"Programmed and verified with {self.tool}" if self.tool else "Loaded into a virtual board, not a real one"
        )
        return (
            f"{how}: {self.app}, {self.flash:,} bytes of flash and {self.ram:,} of RAM.\n"
            f"{self.board} ({self.port}) answers with build {self.build_id}, at {self.clock_hz / 1e6:g} MHz."
        ) + "".join(f"\nWarning: {warning}." for warning in self.warnings)


def flash(image: Image, port: str = "auto", tool: str | None = None, probe: str | None = None) -> Flashed:
    """Program and verify the image, and confirm its build id over the UART. Print the result to tell the user."""
    board, used = image.board, None
    if port != VIRTUAL:
        with open_serial(board, port) as line:  # a port that is missing or busy shows before the chip is erased
            port = str(line.name)
            used = program(image, port, tool, probe)
    try:
        identity = confirm(image, port)
    except (Silent, Garbled) as error:
        alike = [other.name for other in boards_with(board.device_id) if other.uart != board.uart]
        hint = f" The chip's id also suits {' and '.join(alike)}, whose UART is on other pins." if alike else ""
        raise type(error)(f"the image is in flash, but does not answer on {port}.{hint}") from error
    app = image.app
    return Flashed(
        board.name, port, used, app.name, identity.build_id, identity.clock_hz, image.flash, image.ram, app.warnings
    )
