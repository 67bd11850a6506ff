import json
from itertools import chain
from pathlib import Path
from typing import Any

import click

from nnbake.cli import _board_options, _options, _target_options
from nnbake.common.errors import BadInput, CheckFailed


@click.command("replay")
@_options.model
@click.argument("recording", type=click.Path(dir_okay=False, path_type=Path))
@_board_options.board
@_target_options.target
@_board_options.port
@_board_options.program
@_options.optimize
@click.option(
    "--sensors", is_flag=True, help="Play it into the virtual board's sensors, and show what the board prints."
)
@_options.as_json
def command(
    model: Path,
    recording: Path,
    board: str,
    core: str | None,
    port: str,
    program: bool,
    sensors: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Send a recording through the activity firmware, and check it.

    Every window must equal the host's.
    RECORDING is a WFDB record or a CSV file, with the channels that MODEL was trained on.
    """
    from nnbake.apps import build_firmware
    from nnbake.apps.activity.front_end import window_starts
    from nnbake.apps.activity.host.replay import Wearable
    from nnbake.apps.activity.host.report import print_replay, replay_figures
    from nnbake.boards import load_board
    from nnbake.common.progress import track
    from nnbake.report.on_board import announce

    if sensors and (port != "virtual" or as_json):
        raise BadInput("--sensors shows the text that the virtual board prints, so it takes no --port or --json")
    chosen, wearable = load_board(board, core), Wearable(model)
    timed, stretches = wearable.read(recording)
    for note in timed.notes(recording.name):
        click.echo(f"Note: {note}", err=True)
    announce(chosen, port, to_stderr=as_json)
    if sensors:
        image = build_firmware(chosen, [model], "activity", **settings)
        for each in stretches:
            if each.start:
                click.echo(f"The board starts again, at {timed.seconds[each.start]:.1f} s of the recording.")
            for line in wearable.through_sensors(image, timed.counts[each]):
                click.echo(line)
        return
    windows = sum(len(window_starts(wearable.layout, each.stop - each.start)) for each in stretches)
    with wearable.deployed(chosen, port, program, **settings) as (image, connection):
        parts = (
            wearable.replay(image, connection.link, timed.counts[each], timed.seconds[each.start]) for each in stretches
        )
        verdicts = list(track(chain.from_iterable(parts), "Replaying", windows))
    figures = replay_figures(wearable, image, connection, verdicts)
    if as_json:
        click.echo(json.dumps(figures, indent=2))
    else:
        print_replay(figures)
    if figures["matching"] < windows:
        raise CheckFailed(f"only {figures['matching']} of {windows} windows equal the host's")
