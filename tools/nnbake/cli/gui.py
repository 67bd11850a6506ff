import threading
import webbrowser
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from nnbake.cli import _board_options, _extras, _options, _target_options


@click.command("gui")
@_options.models
@click.option(
    "--board",
    metavar="NAME|FILE",
    help="The board to offer first.  [default: cloudjam, or your own firmware if --port is real]",
)
@_target_options.target
@_options.channels_last
@click.option("--port", default="virtual", show_default=True, help="The board's port to offer first.")
@_board_options.baud
@click.option(
    "--captures",
    type=click.Path(file_okay=False, path_type=Path),
    default="captures",
    show_default=True,
    help="The folder that frames are saved into.",
)
@click.option("--http-port", type=click.IntRange(0, 65535), default=0, help="The page's port. By default, a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
def command(
    models: tuple[Path, ...],
    board: str | None,
    core: str | None,
    port: str,
    captures: Path,
    http_port: int,
    no_browser: bool,
    **settings: Any,
) -> None:
    """Try models from a web page, with files or the webcam.

    Each MODEL is offered besides those that ship with nnbake.
    """
    _extras.need("gui")
    from nnbake.device.stand_in import board_to_run_on
    from nnbake.gui.server import listen
    from nnbake.gui.station import Station

    first = board_to_run_on(board or (None if core or port != "virtual" else "cloudjam"), core, port, settings["baud"])
    with closing(Station(models, first, port, captures, **settings)) as station:
        server, address = listen(station, http_port)
        click.echo(f"The page is at {address} until you press Ctrl-C.")
        if not no_browser:  # a text browser would hold this thread, and wait for the page for ever
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.run()
