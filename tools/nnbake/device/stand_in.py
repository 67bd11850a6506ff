"""What runs a model's code when the user names a core and no board."""

from collections.abc import Sequence
from pathlib import Path

from nnbake.boards import Board, Memory, load_board
from nnbake.common.errors import BadInput
from nnbake.common.targets import Core, parse_core
from nnbake.compiler import Target
from nnbake.device.ports import VIRTUAL

MEMORY_KIB = 16 * 1024  # of RAM, and of flash: no chip's size should change the plan


class StandIn(Board):
    """This is a virtual board with ample memory, which runs the very C that `generate --core` writes.

    Only the Cortex-M4 and M7 are emulated. The C for any other core is built for the Cortex-M4, and runs there.
    """

    code_for: str

    @staticmethod
    def of(core: str) -> "StandIn":
        board = load_board("nucleo_h743" if core == Core.CORTEX_M7 else "cloudjam")
        title = board.core.title() + ("" if board.core == core else f" in place of {core}")
        memories = {
            "flash": Memory(origin=board.flash.origin, kib=MEMORY_KIB),
            "ram": (Memory(name="ram", origin=board.ram[0].origin, kib=MEMORY_KIB),),
        }
        rest: dict[str, object] = {"title": title, "power": None, "sensors": {}, "code_for": core}
        return StandIn.model_validate(dict(board) | memories | rest)

    @property
    def name(self) -> str:
        return f"bare {self.core}"

    def memory_problem(self, used: Sequence[range]) -> None:
        """Its memories are meant to be larger than the chip's."""

    def target(self, reserved_ram: int = 0, reserved_flash: int = 0) -> Target:
        return Target(self.code_for)


def board_to_run_on(
    board: Board | Path | str | None, core: str | None, port: str, baud: int | None = None
) -> Board | None:
    """Return the board that the user named, or else a stand-in for the core.

    A real port with no board gives None: the model is inside the user's own firmware, and nothing will be flashed.
    """
    if not board and port != VIRTUAL:
        return None
    if baud:
        raise BadInput("a baud rate is for your own firmware, with a port and no board: a board's file gives its own")
    if board:
        chosen = load_board(board, core)
    elif core:
        chosen = StandIn.of(parse_core(core))
    else:
        raise BadInput(
            "give a board or a core to run on, or the port of your own firmware: `nnbake boards` lists the boards"
        )
    if isinstance(chosen, StandIn) and port != VIRTUAL:
        raise BadInput(f"a core without a board is only emulated: give the board that is on the port {port!r}")
    return chosen
