"""Options of the commands that use a board."""

import click

board = click.option("--board", required=True, metavar="NAME|FILE", help="One of `nnbake boards`, or a board file.")
optional_board = click.option(
    "--board", metavar="NAME|FILE", help="Tune for this board, and keep within its memory. By default, a Cortex-M4."
)
board_or_core = click.option(
    "--board",
    metavar="NAME|FILE",
    help="One of `nnbake boards`, or a board file. Without it, --core runs on a bare emulated core, and a real --port "
    "leads to the runner in your own firmware.",
)
app = click.option("--app", default="runner", show_default=True, help="The firmware: runner, activity or cage.")
port = click.option(
    "--port",
    default="virtual",
    show_default=True,
    help="virtual, auto, or a serial device. A real --board is flashed unless it already runs this build.",
)
baud = click.option("--baud", type=click.IntRange(300), help="The rate of your own firmware's port.  [default: 115200]")
program = click.option(
    "--no-flash", "program", is_flag=True, flag_value=False, default=True, help="Fail instead of flashing the board."
)
