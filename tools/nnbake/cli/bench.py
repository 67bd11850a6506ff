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
@click.option("--runs", type=click.IntRange(1, 10_000), default=3, show_default=True, help="Inputs to time.")
@_report_options.report
@_report_options.data
@_data_options.values
@_data_options.labels
@_options.as_json
def command(
    model: Path,
    board: str | None,
    core: str | None,
    port: str,
    report: Path | None,
    data: Path | None,
    values: str,
    labels: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Time each layer on a board, and measure RAM, stack and flash."""
    from nnbake.device import bench
    from nnbake.device.stand_in import board_to_run_on
    from nnbake.report.analysis import analyze
    from nnbake.report.metrics import score_by_interpreter
    from nnbake.report.on_board import announce, print_bench
    from nnbake.report.page import write_report

    if data and not report:
        raise click.UsageError("--data is scored for --report; `nnbake validate --data` runs it on the board")
    chosen = board_to_run_on(board, core, port, settings["baud"])
    announce(chosen, port, to_stderr=as_json)
    result = bench(model, board, port, core=core, **settings)
    if report:
        planning = result.setting.generated_with or {"core": core} | _target_options.planning(settings)
        analysis = analyze(model, board, planned=result.compiled, **planning)
        metrics = score_by_interpreter(analysis, data, values, labels) if data else None
        write_report(report, model.name, analysis, bench=result, metrics=metrics)
    if as_json:
        click.echo(json.dumps(result.as_dict(), indent=2))
    else:
        print_bench(result)
