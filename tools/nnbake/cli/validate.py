import json
from pathlib import Path
from typing import Any

import click

from nnbake.cli import _board_options, _data_options, _options, _report_options, _target_options


@click.command()
@_options.model
@_board_options.board_or_core
@_target_options.target
@_board_options.port
@_board_options.baud
@_board_options.program
@_options.optimize
@_options.state
@_options.hop
@_options.channels_last
@click.option("--runs", type=click.IntRange(1, 10_000), help="Generated inputs to try.  [default: 5 to 40, by cost]")
@click.option("--seed", type=click.IntRange(0), default=0, help="The seed of the generated inputs.")
@click.option(
    "--data", type=click.Path(exists=True, path_type=Path), help="Samples to run too, with or without labels."
)
@_data_options.values
@_data_options.labels
@click.option("--save", type=_options.OutputFile(".npz"), help="Keep the inputs and the board's outputs.")
@_report_options.report
@_options.as_json
def command(
    model: Path, board: str | None, core: str | None, port: str, report: Path | None, as_json: bool, **settings: Any
) -> None:
    """Check every layer on a board against the interpreter."""
    from nnbake.device import validate
    from nnbake.device.stand_in import board_to_run_on
    from nnbake.report.on_board import announce, print_validation

    chosen = board_to_run_on(board, core, port, settings["baud"])
    announce(chosen, port, to_stderr=as_json)
    result = validate(model, board, port, core=core, **settings)
    if report:
        from nnbake.report.analysis import analyze
        from nnbake.report.page import write_report

        planning = result.setting.generated_with or {"core": core} | _target_options.planning(settings)
        analysis = analyze(model, board, planned=result.compiled, **planning)
        write_report(report, model.name, analysis, validation=result)
    if as_json:
        click.echo(json.dumps(result.as_dict(), indent=2))
    else:
        print_validation(result)
    result.check()
