"""Which RAM block holds the arena, and which the stack and static data."""

from dataclasses import dataclass

from nnbake.boards import Hardware, Memory
from nnbake.build.app import App
from nnbake.common.errors import CheckFailed


@dataclass(frozen=True)
class Layout:
    arena: Memory
    system: Memory


def lay_out(board: Hardware, app: App) -> Layout:
    """The arena gets the best block that it fits, and the rest the best that still has room."""
    for arena in board.ram:
        for system in board.ram:
            if app.arena <= arena.size and app.ram + (app.arena if system is arena else 0) <= system.size:
                return Layout(arena, system)
    blocks = ", ".join(f"{block.size:,} in {block.name}" for block in board.ram)
    raise CheckFailed(
        f"{app.name} does not fit {board.name}: it needs an arena of {app.arena:,} bytes in one block and "
        f"{app.ram:,} more for its stack and data, and the board has {blocks}"
    )
