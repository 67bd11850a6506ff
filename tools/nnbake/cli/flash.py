import dataclasses
import json
from pathlib import Path
from typing import Any

import click

from nnbake.cli import _board_options, _options, _target_options


@click.command()
@_options.models
@_board_options.board
@_target_options.target
@click.option("--port", default="auto", show_default=True, help="auto, a serial device or probe number, or virtual.")
@_board_options.app
@click.option(
    "--tool", type=click.Choice(["openocd", "pyocd"], case_sensitive=False), help="[default: the first found]"
)
@click.option("--probe", metavar="SERIAL", help="The probe to use, when the port is not a probe's own.")
@_options.optimize
@_options.state
@_options.hop
@_options.channels_last
@_options.as_json
def command(
    models: tuple[Path, ...],
    board: str,
    core: str | None,
    port: str,
    app: str,
    tool: str | None,
    probe: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Build a firmware with the models, program it and verify it."""
    from nnbake.apps import build_firmware
    from nnbake.boards import load_board
    from nnbake.device.flash import flash

    flashed = flash(build_firmware(load_board(board, core), models, app, **settings), port, tool, probe)
    click.echo(json.dumps(dataclasses.asdict(flashed), indent=2) if as_json else flashed)
