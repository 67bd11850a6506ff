"""What runs a model's code: the board that the user named, a bare core, or the user's own firmware."""

from pathlib import Path

from nnbake.boards import BareCore, Hardware, load_board
from nnbake.common.errors import BadInput
from nnbake.common.targets import parse_core
from nnbake.device.ports import VIRTUAL


def board_to_run_on(
    board: Hardware | Path | str | None, core: str | None, port: str, baud: int | None = None
) -> Hardware | None:
    """Return the board that the user named, or else a bare core.

    A real port with no board gives None: the model is inside the user's own firmware, and nothing will be flashed.
    """
    if not board and port != VIRTUAL:
        return None
    if baud:
        raise BadInput("a baud rate is for your own firmware, with a port and no board: a board's file gives its own")
    if isinstance(board, BareCore):
        if port != VIRTUAL:
            raise BadInput(f"a core without a board is only emulated: give the board that is on the port {port!r}")
        return BareCore(parse_core(core)) if core else board
    if board:
        return load_board(board, core)
    if core:
        return BareCore(parse_core(core))
    raise BadInput(
        "give a board or a core to run on, or the port of your own firmware: `nnbake boards` lists the boards"
    )
