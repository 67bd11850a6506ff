import json
from pathlib import Path
from typing import Any

import click

from nnbake.cli import _board_options, _options, _target_options


@click.command("cage")
@click.argument("models", nargs=-1, type=_options.MODEL)
@_board_options.board
@_target_options.target
@_board_options.port
@_board_options.program
@_options.optimize
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="Whole frames.  [default: synthetic ones]")
@click.option("--capture", type=click.IntRange(1, 10_000), metavar="N", help="Take N frames with the board's camera.")
@click.option("--save", type=click.Path(file_okay=False, path_type=Path), help="Add captured frames to this folder.")
@_options.as_json
def command(
    models: tuple[Path, ...],
    board: str,
    core: str | None,
    port: str,
    program: bool,
    data: Path | None,
    capture: int | None,
    save: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Run the cage monitor on a board, and compare it with the host.

    MODELS run in order, the others only if the first finds something. The default is the three shipped networks.
    """
    if (capture and data) or (save and not capture):
        raise click.UsageError("give either --data, or --capture with or without --save")
    from nnbake.apps.cage.host.report import print_summary, print_verdict
    from nnbake.apps.cage.host.run import run_cage
    from nnbake.boards import load_board
    from nnbake.report.on_board import announce

    chosen = load_board(board, core)
    announce(chosen, port, to_stderr=as_json)
    result = run_cage(
        chosen,
        models,
        port,
        data=data,
        capture=capture or 0,
        save=save,
        program=program,
        on_verdict=None if as_json else print_verdict,
        **settings,
    )
    if as_json:
        click.echo(json.dumps(result.as_dict(), indent=2))
    else:
        print_summary(result)
    result.check()
