from pathlib import Path
from typing import Any

import click

from nnbake.cli import _board_options, _options, _target_options


@click.command()
@_options.models
@_options.folder
@_board_options.board
@_target_options.target
@_board_options.app
@_options.optimize
@_options.state
@_options.hop
@_options.channels_last
def command(models: tuple[Path, ...], folder: Path, board: str, core: str | None, app: str, **settings: Any) -> None:
    """Write a whole firmware's sources, for another build system."""
    from nnbake.apps import plan_app
    from nnbake.boards import load_board
    from nnbake.packaging import firmware_files, write_package

    chosen = load_board(board, core)
    write_package(folder, firmware_files(chosen, plan_app(chosen, models, app, **settings)))
    click.echo(f"{folder}: {app} for {chosen.name}; build.json has the flags")
