"""Board files: what nnbake knows about a board, from its TOML file and from the data on its chip."""

from nnbake.boards.bare import BareCore, Hardware
from nnbake.boards.board import RUNNER_FLASH, RUNNER_RAM, UART_FRAME_BITS, Board, Memory, Power
from nnbake.boards.families import DIES, FAMILIES
from nnbake.boards.files import board_names, load_board

__all__ = [
    "DIES",
    "FAMILIES",
    "RUNNER_FLASH",
    "RUNNER_RAM",
    "UART_FRAME_BITS",
    "BareCore",
    "Board",
    "Hardware",
    "Memory",
    "Power",
    "board_names",
    "load_board",
]
